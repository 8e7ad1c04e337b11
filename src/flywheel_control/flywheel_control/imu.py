"""From raw IMU samples to the even stream that the networks read.

A sample is six numbers: specific force (m/s²), then angular rate (rad/s), each along x forward, y left and z up.
"""

from collections import Counter

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.units import NS_PER_S

IMU_PERIOD_NS = 5_000_000
IMU_PERIOD = IMU_PERIOD_NS / NS_PER_S

# A longer silence, or a step back in time as from a looping bag, starts the stream afresh.
LONGEST_GAP_NS = 250_000_000

SAME_CLOCK = 3600.0  # s; stamps further from now are on a clock of their own, such as a bench's or a bag's

FROZEN_SAMPLES = 20  # exactly alike in a row, which noise never allows a working sensor
_LARGEST = np.repeat([500.0, 100.0], 3)  # beyond any IMU's range


class Resampler:
    """Puts samples on the multiples of IMU_PERIOD_NS, by linear interpolation. Bad ones are dropped and counted."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._last: tuple[int, Array] | None = None

    def add(self, stamp_ns: int, sample: Array) -> list[tuple[int, Array]]:
        """The even samples that this raw one completes."""
        if not (np.abs(sample) < _LARGEST).all():
            return self._drop("not finite or out of range")
        if stamp_ns == 0:
            return self._drop("without a stamp")
        if self._last is not None and -LONGEST_GAP_NS <= stamp_ns - self._last[0] <= 0:
            return self._drop("repeated or out of order")
        if self._last is not None and abs(stamp_ns - self._last[0]) > LONGEST_GAP_NS:
            self.counts["restarts"] += 1
            self._last = None
        last_ns, last = self._last or (stamp_ns - 1, sample)
        self._last = stamp_ns, sample
        ticks = range((last_ns // IMU_PERIOD_NS + 1) * IMU_PERIOD_NS, stamp_ns + 1, IMU_PERIOD_NS)
        return [(tick, sample + (last - sample) * ((stamp_ns - tick) / (stamp_ns - last_ns))) for tick in ticks]

    def _drop(self, reason: str) -> list[tuple[int, Array]]:
        self.counts[f"dropped, {reason}"] += 1
        return []


def resample(stamps_ns: Array, samples: Array) -> tuple[Array, Array]:
    """What a Resampler gives for a whole stream that has no faults."""
    ticks = np.arange(-(-stamps_ns[0] // IMU_PERIOD_NS) * IMU_PERIOD_NS, stamps_ns[-1] + 1, IMU_PERIOD_NS)
    first = stamps_ns[0]  # floats hold differences of stamps exactly, but not stamps
    return ticks, np.stack([np.interp(ticks - first, stamps_ns - first, channel) for channel in samples.T], axis=1)
