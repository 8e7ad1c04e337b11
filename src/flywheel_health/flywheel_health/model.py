"""A health model: its network, and the card that says what it was made from and for."""

import hashlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from flywheel_control.files.config import InputError
from flywheel_control.inference.network import Network
from flywheel_control.machine.health_settings import Monitored
from flywheel_control.records import Array

KINDS = ("motor", "battery", "fatigue")
SHIPPED_HEALTH_MODELS = Path(__file__).parent / "models"

_MARGIN = 0.05  # of an input's range, by which it may be exceeded unremarked


class Card(BaseModel):
    machine: str
    data: str  # with its credit
    licence: str
    caveat: str = "Another motor, cell or mount needs retraining: `flywheel train --health`."
    ranges: dict[str, tuple[float, float]]  # of each input, in training
    outputs: list[str] = []
    constants: dict[str, list[float]] = {}


def input_scales(lows: Array, highs: Array) -> Array:
    return np.maximum(np.maximum(np.abs(lows), np.abs(highs)), 1e-6)


class HealthModel:
    def __init__(self, folder: Path | None, kind: str) -> None:
        """The shipped model stands in for one that the folder lacks."""
        if folder and not any((folder / f"{each}.onnx").exists() for each in KINDS):
            raise InputError(f"{folder}: expected a folder with models from `flywheel train --health`")
        path = folder / f"{kind}.onnx" if folder else None
        path = path if path and path.exists() else SHIPPED_HEALTH_MODELS / f"{kind}.onnx"
        self.network = Network(path, kind)
        self.kind, self.digest = kind, hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        try:
            self.card = Card.model_validate_json(self.network.metadata.get("card", ""))
        except ValidationError as error:
            raise InputError(f"{path}: it does not say what it was trained on") from error
        self._names = np.array(list(self.card.ranges))
        self.lows, self.highs = np.array(list(self.card.ranges.values())).T
        self.scales = input_scales(self.lows, self.highs)

    def only_advises(self, settings: Monitored) -> bool:
        return (settings.machine or "").casefold() != self.card.machine.casefold()

    def outside(self, values: Array) -> Array:
        """Which inputs are beyond those of its training, or missing."""
        margin = _MARGIN * (self.highs - self.lows)
        return ~((values >= self.lows - margin) & (values <= self.highs + margin))

    def names(self, chosen: Array) -> list[str]:
        return self._names[chosen].tolist()
