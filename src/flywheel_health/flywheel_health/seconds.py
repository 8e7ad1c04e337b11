"""The motor's and the battery's models step once a second, whatever the rate of their inputs."""

import math
from typing import NamedTuple

import numpy as np

from flywheel_control.records import Array

LONGEST_STEP = 120.0  # s for which a sample may stand for the time before it

_LARGEST = 1e6


class Steps(NamedTuple):
    """What one more sample leads to."""

    means: Array  # [second, input]; often none
    jump: float = 0.0  # s that are unaccounted for, before those; negative if the clock has gone back


class Seconds:
    def __init__(self, inputs: int) -> None:
        self._time: float | None = None
        self._jumped_to = math.nan
        self._sums, self._weight, self._due = np.zeros(inputs), 0.0, 0.0

    def add(self, time: float, values: Array) -> Steps:
        """A sample with any input missing or absurd counts for nothing."""
        nothing = Steps(np.empty((0, len(values))))
        if not math.isfinite(time) or not (np.abs(values) < _LARGEST).all():
            return nothing
        if self._time is None:
            self._time = time
            return Steps(values[None])
        if 0 < (step := time - self._time) <= LONGEST_STEP:
            self._time, self._jumped_to = time, math.nan
            return Steps(self._take(values, step))
        if -1 < step <= 0:
            return nothing
        # One wild stamp is no jump. The next sample has to validate it.
        is_validated, self._jumped_to = 0 < time - self._jumped_to <= LONGEST_STEP, time
        if not is_validated:
            return nothing
        self._time, self._jumped_to = time, math.nan
        self._sums[:], self._weight, self._due = 0.0, 0.0, 0.0
        return Steps(values[None], step)

    def _take(self, values: Array, step: float) -> Array:
        self._sums, self._weight, self._due = self._sums + values * step, self._weight + step, self._due + step
        count = math.floor(self._due + 0.5)
        means = np.tile(self._sums / self._weight, (count, 1))
        if count:
            self._sums[:], self._weight, self._due = 0.0, 0.0, self._due - count
        return means
