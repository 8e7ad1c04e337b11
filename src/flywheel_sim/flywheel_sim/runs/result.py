"""What a run hands to whoever started it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from flywheel_control.records import Array


@dataclass(frozen=True)
class _Stored:
    def save(self, path: Path) -> None:
        """The file appears only once it is whole."""
        unfinished = path.with_name(f"{path.name}.part")
        with unfinished.open("wb") as file:
            np.savez(file, **vars(self))
        unfinished.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(**{field.name: stored[field.name][()] for field in fields(cls)})


@dataclass(frozen=True)
class RunResult(_Stored):
    """Of a live run, at its end."""

    trace: Array
    wall_time: float  # s, from the first sample to the last
    mode_times: Array  # s
    modes: Array  # as detected
    status_times: Array  # s
    statuses: Array


@dataclass(frozen=True)
class RunPiece(_Stored):
    """Some seconds of a run at the sample rate. Each status and mode holds from its time until the next."""

    times: Array  # s, of the samples
    samples: Array  # of BenchSample
    status_times: Array  # s
    statuses: Array  # of ControlStatus
    mode_times: Array  # s
    modes: Array  # as detected
