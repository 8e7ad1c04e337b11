"""What the three trainings share: the job, runs to draw windows from, and an LSTM that carries its memory on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_health.model import Card, HealthModel
from flywheel_tools.training.networks import export

_RARE = 0.02  # per cent at either end of an input's range, which are glitches


@dataclass(frozen=True)
class Job:
    kind: str
    rig: Rig
    training: list[Path]
    held_out: list[Path]
    machine: str
    credit: str
    licence: str
    seed: int
    effort: float

    def start(self) -> np.random.Generator:
        torch.manual_seed(self.seed)
        torch.set_num_threads(1)  # as quick as more, for so small a network
        return np.random.default_rng(self.seed)

    def steps(self, at_full_effort: int) -> int:
        return max(round(at_full_effort * self.effort), 30)

    def card(self, names: tuple[str, ...], runs: list[Array], rare: float = _RARE, **others: Any) -> Card:
        bounds = np.percentile(np.concatenate(runs), [rare, 100 - rare], axis=0).T.tolist()
        ranges = {
            name: (float(f"{low:.4g}"), float(f"{high:.4g}")) for name, (low, high) in zip(names, bounds, strict=True)
        }
        return Card(machine=self.machine, data=self.credit, licence=self.licence, ranges=ranges, **others)

    def ship(
        self, network: nn.Module, example: dict[str, Tensor], outputs: list[str], card: Card, folder: Path
    ) -> HealthModel:
        export(network, example, folder / f"{self.kind}.onnx", outputs, kind=self.kind, card=card.model_dump_json())
        return HealthModel(folder, self.kind)


class Windows:
    def __init__(self, runs: list[Array], length: int, rng: np.random.Generator, *, by_length: bool = True) -> None:
        """A run is drawn by its length, or else as often as any other."""
        self._runs = [run.astype(np.float32) for run in runs if len(run) >= length]
        if not self._runs:
            raise InputError(f"training needs a run of at least {length} samples")
        weights = np.array([len(run) if by_length else 1 for run in self._runs])
        self._length, self._rng, self._chances = length, rng, weights / weights.sum()

    def draw(self, count: int) -> Tensor:
        """[step, window, column]"""
        runs = [self._runs[index] for index in self._rng.choice(len(self._runs), count, p=self._chances)]
        starts = self._rng.integers([len(run) - self._length + 1 for run in runs])
        return torch.from_numpy(
            np.stack([run[at : at + self._length] for run, at in zip(runs, starts, strict=True)], axis=1)
        )


class Recurrent(nn.Module):
    """Standardised inputs, an LSTM and a linear layer."""

    mean: Tensor
    spread: Tensor

    def __init__(self, inputs: Array, memory: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(inputs.mean(axis=0), dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(inputs.std(axis=0) + 1e-3, dtype=torch.float32))
        self.lstm, self.head = nn.LSTM(inputs.shape[1], memory), nn.Linear(memory, outputs)

    def over(self, windows: Tensor) -> Tensor:
        """From an empty memory."""
        return self.head(self.lstm((windows - self.mean) / self.spread)[0])

    def carry_on(self, inputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Through one sequence [step, input], from and to a memory [2, cell]."""
        states, (hidden, cells) = self.lstm(
            ((inputs - self.mean) / self.spread)[:, None], (memory[:1, None], memory[1:, None])
        )
        return self.head(states[:, 0]), torch.cat([hidden[0], cells[0]])
