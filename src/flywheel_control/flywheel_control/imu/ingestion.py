"""All that imu_ingest does to raw messages. It needs no ROS, so a replay can do the same."""

from collections.abc import Iterable

import numpy as np

from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.pairing import ACCELEROMETER, GYROSCOPE, Pairing, Vector
from flywheel_control.imu.resampling import Resampler
from flywheel_control.imu.sample_clock import SampleClock
from flywheel_control.records import Array


class ImuIngestion:
    def __init__(self, axes: str) -> None:
        self.pairing, self.resampler, self.check = Pairing(), Resampler(), ImuCheck(axes, find_rate_unit=True)
        self.clock = SampleClock(live=True)

    def add(
        self, readings: Iterable[tuple[int, Vector | None, Vector | None]], arrival_ns: int = 0
    ) -> tuple[Array, Array, Array]:
        """From `imu_reading`s: the uniform stamps, their corrected samples, and which of those are usable."""
        whole = [sample for reading in readings for sample in self.pairing.add(*reading)]
        stamps_ns = np.array([stamp_ns for stamp_ns, _ in whole], np.int64)
        samples = np.array([values for _, values in whole]).reshape(-1, 6)
        even = self.resampler.add(*self.clock.add(stamps_ns, samples, np.full(len(whole), arrival_ns)))
        return even.stamps_ns, *self.check.correct(even.stamps_ns, even.samples)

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
