"""All that imu_ingest does to raw messages. It needs no ROS, so a replay can do the same."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.imu.check import CheckState, ImuCheck, corrected
from flywheel_control.imu.pairing import ACCELEROMETER, GYROSCOPE, Pairing, Stamped, Vector
from flywheel_control.imu.resampling import Resampler, ResamplerState, resampled
from flywheel_control.imu.sample_clock import ClockState, SampleClock, settled_times
from flywheel_control.records import Array

Reading: TypeAlias = tuple[int, Vector | None, Vector | None]  # the stamp, the specific force and the angular rate


class ImuIngestion:
    def __init__(self, axes: str) -> None:
        self.pairing, self.resampler, self.check = Pairing(), Resampler(), ImuCheck(axes, find_rate_unit=True)
        self.clock = SampleClock(live=True)
        self._held_times, self._held_samples = list[int](), list[float]()  # of those that the clock has yet to settle
        self._newest: Stamped | None = None

    def add(self, readings: Iterable[Reading], arrival_ns: int = 0) -> tuple[Array, Array, Array]:
        """From `imu_reading`s: the uniform stamps, their corrected samples, and which of those are usable."""
        for reading in readings:
            for whole in self.pairing.add(*reading):
                is_copy, self._newest = whole == self._newest, whole  # a message that was sent twice
                self._held_times += whole[0], arrival_ns, is_copy
                self._held_samples += whole[1]
        held = np.array(self._held_times, np.int64), np.array(self._held_samples, float)
        settled, stamps_ns, samples, usable = _ingest(self.clock.state, self.resampler.state, self.check.state, *held)
        del self._held_times[: 3 * settled], self._held_samples[: 6 * settled]
        return stamps_ns, samples, usable

    @property
    def has_gyroscope(self) -> bool:
        return self.pairing.missing != GYROSCOPE

    @property
    def error(self) -> str | None:
        """Why samples are being withheld."""
        if self.pairing.missing == ACCELEROMETER:
            return "the IMU's messages mark the acceleration as absent (covariance[0] = -1)"
        return self.check.error

    @property
    def warning(self) -> str | None:
        absent = "the IMU's messages mark the angular rate as absent (covariance[0] = -1), so no turn or tilt is seen"
        return "; ".join(filter(None, (self.check.warning, None if self.has_gyroscope else absent))) or None


@compiled
def _ingest(
    clock: ClockState, resampler: ResamplerState, check: CheckState, times: Array, values: Array
) -> tuple[int, Array, Array, Array]:
    """All three stages, since each call from Python is costly in a node. Also gives how many samples were settled."""
    times_ns = settled_times(clock, times[::3].copy(), times[1::3].copy(), times[2::3] != 0, False)
    stamps_ns, even, _ = resampled(resampler, times_ns, values.reshape(-1, 6)[: len(times_ns)])
    samples, usable = corrected(check, stamps_ns, even)
    return len(times_ns), stamps_ns, samples, usable
