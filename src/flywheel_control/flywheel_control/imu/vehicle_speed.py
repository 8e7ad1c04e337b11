"""From readings of the vehicle's speed, at any rate, to a speed for each sample of the IMU.

A sample gets the newest reading from before it, until that is stale. A speed is in m/s and positive forward. NaN means
that there is none.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from flywheel_control.imu.resampling import SAME_CLOCK
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

FASTEST = 150.0  # m/s; beyond any vehicle, so a CAN bus's code for an invalid signal

# A reading is stale after a few of its source's periods, so a fast source is soon missed, and one of 1 Hz will do.
_PERIODS_UNTIL_STALE = 2.5
_SHORTEST_HOLD_NS, _LONGEST_HOLD_NS = 250_000_000, 1_500_000_000
_IN_STEP_NS = NS_PER_S  # how far a stamp may be from the IMU's newest
_MOST_WAITING = 2000  # readings, while the IMU is silent


class SpeedReadings(NamedTuple):
    """All of a drive's readings at once."""

    stamps_ns: Array  # in order, on the IMU's clock
    speeds: Array

    def at(self, stamps_ns: Array) -> Array:
        if len(self.stamps_ns) == 0:
            return np.full(len(stamps_ns), np.nan)
        steps_ns = np.append([math.inf] * 2, np.diff(self.stamps_ns))
        periods_ns = np.maximum(steps_ns[:-1], steps_ns[1:])  # readings may come in pairs
        holds_ns = np.clip(_PERIODS_UNTIL_STALE * periods_ns, _SHORTEST_HOLD_NS, _LONGEST_HOLD_NS)
        newest = np.searchsorted(self.stamps_ns, stamps_ns) - 1
        is_fresh = (newest >= 0) & (stamps_ns - self.stamps_ns[newest] <= holds_ns[newest])
        return np.where(is_fresh & (np.abs(self.speeds[newest]) <= FASTEST), self.speeds[newest], np.nan)


NO_SPEED = SpeedReadings(np.empty(0, np.int64), np.empty(0))


class SpeedIntake:
    """The same for readings and IMU samples in the order of their arrival, whatever clock stamps the readings.

    A reading without a stamp, or with one on another clock, counts from its arrival.
    """

    def __init__(self, fastest: float = FASTEST) -> None:
        self.readings = 0
        self._fastest = fastest
        self._imu_ns: int | None = None
        self._last: tuple[int, float] | None = None
        self._refusal = ""  # of the newest reading
        self._waiting = deque[tuple[int, float]](maxlen=_MOST_WAITING)
        self._taken_ns = deque[int](maxlen=3)
        self._speed, self._fresh_until_ns = math.nan, -1

    def add(self, stamp_ns: int, speed: float) -> None:
        is_repeated, self._last = stamp_ns != 0 and (stamp_ns, speed) == self._last, (stamp_ns, speed)
        imu_ns = stamp_ns if self._imu_ns is None else self._imu_ns
        age_ns = imu_ns - stamp_ns if stamp_ns else 0
        self.readings, self._refusal = self.readings + 1, ""
        if is_repeated:
            self._refusal = "its stamp does not advance"
        elif _IN_STEP_NS < age_ns < SAME_CLOCK * NS_PER_S:
            self._refusal = f"its stamps are {age_ns / NS_PER_S:.1f} s older than the IMU's"
        else:
            self._waiting.append((stamp_ns if -_IN_STEP_NS <= age_ns < 0 else imu_ns, speed))

    def at(self, imu_ns: int) -> float:
        """For the IMU's next sample."""
        if self._imu_ns is None or imu_ns < self._imu_ns:  # as from a looping bag
            self._forget_after(imu_ns + _IN_STEP_NS)
        self._imu_ns = imu_ns
        while self._waiting and self._waiting[0][0] < imu_ns:
            self._take(*self._waiting.popleft())
        return self._speed if imu_ns <= self._fresh_until_ns else math.nan

    @property
    def problem(self) -> str | None:
        """Why the newest sample has no speed."""
        if (self._imu_ns or 0) > self._fresh_until_ns:
            return self._refusal or ("its readings have stopped" if self.readings else "no reading has arrived")
        return "its readings are not finite, or out of range" if math.isnan(self._speed) else None

    def _take(self, stamp_ns: int, speed: float) -> None:
        taken = self._taken_ns
        taken.append(stamp_ns)
        period_ns = max(taken[2] - taken[1], taken[1] - taken[0]) if len(taken) == 3 else math.inf
        hold_ns = min(max(_PERIODS_UNTIL_STALE * period_ns, _SHORTEST_HOLD_NS), _LONGEST_HOLD_NS)
        self._speed, self._fresh_until_ns = speed if abs(speed) <= self._fastest else math.nan, stamp_ns + int(hold_ns)

    def _forget_after(self, stamp_ns: int) -> None:
        self._waiting = deque((each for each in self._waiting if each[0] <= stamp_ns), _MOST_WAITING)
        if self._taken_ns and self._taken_ns[-1] > stamp_ns:
            self._taken_ns.clear()
            self._fresh_until_ns = -1
