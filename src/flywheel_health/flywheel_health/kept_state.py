"""The file in which the motor's or the battery's estimator outlives a restart."""

import hashlib
from pathlib import Path

import numpy as np

from flywheel_control.files.config import Document, InputError, Number, load, save
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_health.downtime import Moment
from flywheel_health.model import HealthModel


class EstimatorState(Document):
    owner: dict[str, str]  # what the values mean nothing without
    moment: Moment  # of the last estimate
    values: dict[str, tuple[Number, ...]]
    checksum: str = ""

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"checksum"}).encode()).hexdigest()[:16]


class StateFile:
    def __init__(self, path: Path, rig: Rig, model: HealthModel) -> None:
        self.path, self._kind, fitted = path, model.kind, getattr(rig.health, model.kind)
        self._owner = {"estimator": model.kind, "rig": rig.name, "model": model.digest}
        if model.kind == "battery":
            self._owner["cell"] = f"{fitted.cell_capacity_ah:g} Ah, {fitted.full_cell_voltage_v:g} V"

    def read(self) -> tuple[dict[str, Array], Moment] | None:
        if not self.path.exists():
            return None
        state = load(self.path, EstimatorState)
        if state.checksum != state.digest():
            raise InputError(f"{self.path}: damaged, by its checksum")
        for key, ours in self._owner.items():
            if (theirs := state.owner.get(key)) != ours:
                raise InputError(f"{self.path}: kept for the {key} '{theirs}', and not for '{ours}'")
        return {name: np.array(values) for name, values in state.values.items()}, state.moment

    def write(self, arrays: dict[str, Array], moment: Moment) -> None:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            return  # the last sound state is worth more
        values = {name: tuple(array.ravel().tolist()) for name, array in arrays.items()}
        state = EstimatorState(format_version=1, owner=self._owner, moment=moment, values=values)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        comment = f"The {self._kind} estimator's state. Move this file away when the {self._kind} is replaced."
        save(self.path, state.model_copy(update={"checksum": state.digest()}), comment)
