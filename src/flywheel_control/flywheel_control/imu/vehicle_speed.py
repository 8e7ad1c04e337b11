"""From readings of the vehicle's speed, at any rate, to a speed for each sample of the resampled IMU stream.

A speed is in m/s and positive forward. NaN means that there is none.
"""

from typing import NamedTuple

import numpy as np

from flywheel_control.records import Array

FASTEST = 150.0  # m/s; beyond any vehicle, so a bus's code for an invalid signal

# A reading is stale after a few of its source's periods, so a fast source is soon missed, and one of 1 Hz will do.
_PERIODS_UNTIL_STALE = 2.5
SHORTEST_HOLD_NS, LONGEST_HOLD_NS = 250_000_000, 1_500_000_000


class SpeedReadings(NamedTuple):
    stamps_ns: Array  # in order, on the IMU's clock
    speeds: Array

    def at(self, stamps_ns: Array) -> Array:
        """The newest reading from before each stamp, or NaN if that is stale or impossible."""
        if len(self.stamps_ns) == 0:
            return np.full(len(stamps_ns), np.nan)
        periods_ns = np.diff(self.stamps_ns, prepend=self.stamps_ns[0] - LONGEST_HOLD_NS)
        holds_ns = np.clip(_PERIODS_UNTIL_STALE * periods_ns, SHORTEST_HOLD_NS, LONGEST_HOLD_NS)
        newest = np.searchsorted(self.stamps_ns, stamps_ns) - 1
        is_fresh = (newest >= 0) & (stamps_ns - self.stamps_ns[newest] <= holds_ns[newest])
        return np.where(is_fresh & (np.abs(self.speeds[newest]) <= FASTEST), self.speeds[newest], np.nan)


NO_SPEED = SpeedReadings(np.empty(0, np.int64), np.empty(0))
