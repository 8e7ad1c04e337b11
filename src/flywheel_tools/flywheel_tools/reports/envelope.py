"""A signal of any length, thinned as it is gathered, and keeping every peak."""

import numpy as np

from flywheel_control.records import Array
from flywheel_sim.plant.trace import ROW

_MOST_BINS = 4000
_GAP = 0.25  # s, beyond a bin's width, at which a line is broken


class Envelope:
    """The least and the most of each column in bins of time, which widen as the run goes on. NaN is left out."""

    def __init__(self, columns: int) -> None:
        self._width, self.times = ROW, np.empty(0)
        self.lows = self.highs = np.empty((0, columns))

    def add(self, times: Array, lows: Array, highs: Array) -> None:
        if not len(times):
            return
        times = np.concatenate([self.times, times])
        while len(starts := bin_starts(times, self._width)) > _MOST_BINS:
            self._width *= 2
        self.times = times[starts]
        self.lows = np.fmin.reduceat(np.concatenate([self.lows, lows]), starts)
        self.highs = np.fmax.reduceat(np.concatenate([self.highs, highs]), starts)

    def lines(self) -> tuple[Array, Array]:
        """Times and values that pass through the least and the most of each bin."""
        falls = np.diff(self.lows, axis=0, prepend=self.lows[:1]) < 0  # or a falling signal would look like a saw
        ends = np.where(falls, self.highs, self.lows), np.where(falls, self.lows, self.highs)
        values = np.stack(ends, axis=1).reshape(-1, self.lows.shape[1])
        return self._broken(np.repeat(self.times, 2), values)

    def peaks(self) -> tuple[Array, Array]:
        """Times and the largest magnitudes."""
        return self._broken(self.times, np.fmax(self.highs, -self.lows))

    def _broken(self, times: Array, values: Array) -> tuple[Array, Array]:
        gaps = np.flatnonzero(np.abs(np.diff(times)) > 2 * self._width + _GAP) + 1
        return np.insert(times, gaps, np.nan), np.insert(values, gaps, np.nan, axis=0)


def bin_starts(times: Array, width: float) -> Array:
    """The index of the first time in each bin. Time that jumps back, as when a bench restarts, stays in its bin."""
    bins = np.maximum.accumulate((times * (1 / width) + 1e-6).astype(np.int64))
    return np.append(0, np.flatnonzero(bins[1:] != bins[:-1]) + 1)
