"""What one recorded drive has cost the mount of its life."""

from pathlib import Path

from flywheel_control.imu.resampling import IMU_PERIOD, EvenSamples
from flywheel_control.machine.rig import Rig
from flywheel_health.fatigue import FatigueLife
from flywheel_health.imu_rate import SLOWEST_IMU, raw_period
from flywheel_health.model import HealthModel
from flywheel_health.stress import StressEstimator


class MountWear:
    def __init__(self, rig: Rig, models: Path | None) -> None:
        self._model, self._settings = HealthModel(models, "fatigue"), rig.health.fatigue
        self._stress, self.life = StressEstimator(self._model), FatigueLife(self._settings)
        self._is_outside, self._period, self._slow_samples, self._samples = False, IMU_PERIOD, 0, 0

    def add(self, imu: EvenSamples) -> None:
        self._period = raw_period(imu) or self._period
        self.life.add(self._stress.add(imu.stamps_ns, imu.samples, self._period))
        self._samples += len(imu.samples)
        self._slow_samples += len(imu.samples) * (self._period > SLOWEST_IMU)
        self._is_outside |= bool(self._model.outside(imu.samples).any())

    def describe(self) -> str:
        advice = f" (advice only: made for {self._model.card.machine})" * self._model.only_advises(self._settings)
        is_slow = self._slow_samples > self._samples / 20
        slow = "; the true damage is more, since the IMU is slower than 50 Hz" * is_slow
        outside = "; partly beyond its training" * self._is_outside
        return f"{self.life.damage:.2g} of the mount's life{slow}{outside}{advice}"
