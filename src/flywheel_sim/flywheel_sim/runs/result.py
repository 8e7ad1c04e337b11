"""What a live run hands to whoever started it."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from flywheel_control.records import Array


@dataclass(frozen=True)
class RunResult:
    trace: Array
    wall_time: float  # s, from the first sample to the last
    mode_times: Array  # s
    modes: Array  # as detected
    status_times: Array  # s
    statuses: Array

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "RunResult":
        with np.load(path) as stored:
            return cls(**{field.name: stored[field.name][()] for field in fields(cls)})
