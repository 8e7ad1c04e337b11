"""The motor's and the battery's models step once a second, whatever the rate of their inputs."""

import math
from typing import NamedTuple

import numpy as np

from flywheel_control.compiled import Array

_LONGEST_HOLD = 120.0  # s for which a sample may stand for the time before it


class Steps(NamedTuple):
    """What one more sample leads to."""

    means: Array  # [second, input]; often none
    gap: float = 0.0  # s that are unaccounted for, before those
    rewound: bool = False


class Seconds:
    def __init__(self, inputs: int) -> None:
        self._time = -math.inf
        self._sums, self._weight, self._due = np.zeros(inputs), 0.0, 0.0

    def add(self, time: float, values: Array) -> Steps:
        """A sample with anything missing or absurd counts for nothing."""
        step = time - self._time
        if not math.isfinite(time) or not (np.abs(values) < 1e7).all() or -1 < step <= 0:
            return Steps(np.empty((0, len(values))))
        is_first, self._time = self._time == -math.inf, time
        if not 0 < step <= _LONGEST_HOLD:
            self._sums[:], self._weight, self._due = 0.0, 0.0, 0.0
            return Steps(values[None], 0.0 if is_first else max(step, 0.0), step < 0)
        self._sums, self._weight, self._due = self._sums + values * step, self._weight + step, self._due + step
        count = math.floor(self._due + 0.5)
        means = np.tile(self._sums / self._weight, (count, 1))
        if count:
            self._sums[:], self._weight, self._due = 0.0, 0.0, self._due - count
        return Steps(means)
