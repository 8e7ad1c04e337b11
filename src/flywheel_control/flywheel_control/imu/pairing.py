"""Makes whole IMU samples of messages that may each hold only the accelerometer or only the gyroscope."""

from collections import deque
from typing import TypeAlias

from flywheel_control.imu.resampling import LONGEST_GAP_NS

Vector: TypeAlias = tuple[float, ...]
Stamped: TypeAlias = tuple[int, Vector]

ACCELEROMETER, GYROSCOPE = range(2)
_NO_RATE = (0.0, 0.0, 0.0)
_MOST_WAITING = 2000  # messages, for stamps that do not advance


class Pairing:
    """Each sensor is interpolated to the other's stamps. A message that holds both passes as it is.

    Without a gyroscope the rates are zero, as the networks know them from such loggers. Without an accelerometer there
    are no samples.
    """

    def __init__(self) -> None:
        self.missing: int | None = None  # the sensor that has been absent for longer than a gap
        self._waiting: tuple[deque[Stamped], deque[Stamped]] = (deque(), deque())
        self._before: dict[int, Stamped] = {}
        self._newest_ns = 0

    def add(self, stamp_ns: int, force: Vector | None, rate: Vector | None) -> list[Stamped]:
        """The samples that this message completes."""
        if stamp_ns == 0:  # for the Resampler to drop and count
            return [(0, _NO_RATE * 2)]
        if force is not None and rate is not None and not any(self._waiting):  # what follows would give the same
            self._before = {ACCELEROMETER: (stamp_ns, force), GYROSCOPE: (stamp_ns, rate)}
            self._newest_ns, self.missing = stamp_ns, None
            return [(stamp_ns, force + rate)]
        if abs(stamp_ns - self._newest_ns) > LONGEST_GAP_NS:
            self._waiting, self._before = (deque(), deque()), {}
        self._newest_ns = stamp_ns
        for sensor, values in enumerate((force, rate)):
            if values is not None:
                self._waiting[sensor].append((stamp_ns, values))
                self.missing = None if self.missing == sensor else self.missing

        samples = []
        while all(self._waiting):
            at_ns = min(waiting[0][0] for waiting in self._waiting)
            samples.append((at_ns, self._take(ACCELEROMETER, at_ns) + self._take(GYROSCOPE, at_ns)))
        return samples + self._unpaired()

    def _take(self, sensor: int, at_ns: int) -> Vector:
        after_ns, after = self._waiting[sensor][0]
        if after_ns == at_ns:
            self._before[sensor] = self._waiting[sensor].popleft()
            return after
        before_ns, before = self._before.get(sensor, (at_ns, after))
        fraction = (at_ns - before_ns) / (after_ns - before_ns) if before_ns < at_ns else 0.0
        return tuple(old + fraction * (new - old) for old, new in zip(before, after, strict=True))

    def _unpaired(self) -> list[Stamped]:
        """Those that have waited for the other sensor in vain."""
        sensor, other = (ACCELEROMETER, GYROSCOPE) if self._waiting[ACCELEROMETER] else (GYROSCOPE, ACCELEROMETER)
        waiting = self._waiting[sensor]
        if waiting and (waiting[-1][0] - waiting[0][0] > LONGEST_GAP_NS or len(waiting) > _MOST_WAITING):
            self.missing = other
            self._before.pop(other, None)
        if self.missing != other:
            return []
        samples = [(stamp_ns, force + _NO_RATE) for stamp_ns, force in waiting if sensor == ACCELEROMETER]
        waiting.clear()
        return samples
