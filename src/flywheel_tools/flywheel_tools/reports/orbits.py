"""The stretches of consecutive samples that a report draws as orbits: round the peak, and at the end of the run."""

from typing import NamedTuple

import numpy as np

from flywheel_control.records import Array

LENGTH = 0.2  # s, of each


class Orbit(NamedTuple):
    times: Array  # s
    displacement: Array  # m, [channel, sample]

    def around(self, time: float, reach: float) -> "Orbit":
        near = np.abs(self.times - time) <= reach
        return Orbit(self.times[near], self.displacement[:, near])


class Orbits:
    def __init__(self) -> None:
        self.at_peak: Orbit | None = None
        self.last: Orbit | None = None
        self.peak, self.peak_time = -1.0, 0.0

    def add(self, times: Array, displacement: Array, distance: Array) -> None:
        """`distance` is from the centre, at the radial bearing where it is larger."""
        if (peak := float(distance.max(initial=-1, where=np.isfinite(distance)))) > self.peak:
            self.peak, self.peak_time = peak, float(times[(distance == peak).argmax()])
        joined = Orbit(times, displacement)
        if self.last:
            joined = Orbit(np.append(self.last.times, times), np.hstack([self.last.displacement, displacement]))
        if times.min() <= self.peak_time + LENGTH / 2 and self.peak_time <= times.max():
            self.at_peak = joined.around(self.peak_time, LENGTH / 2)
        self.last = joined.around(times[-1], LENGTH)
