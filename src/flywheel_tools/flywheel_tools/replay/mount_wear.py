"""What one recorded drive has cost the mount of its life."""

from pathlib import Path

from flywheel_control.imu import EvenSamples
from flywheel_control.rig import Rig
from flywheel_health.fatigue import FatigueLife
from flywheel_health.model import HealthModel
from flywheel_health.stress import StressEstimator


class MountWear:
    def __init__(self, rig: Rig, models: Path | None) -> None:
        self._model, self._settings = HealthModel(models, "fatigue"), rig.health.fatigue
        self._stress, self.life = StressEstimator(self._model), FatigueLife(self._settings)
        self._is_outside = False

    def add(self, imu: EvenSamples) -> None:
        self.life.add(self._stress.add(imu.stamps_ns, imu.samples))
        self._is_outside |= bool(self._model.outside(imu.samples).any())

    def describe(self) -> str:
        advice = f" (advice only: made for {self._model.card.machine})" * self._model.only_advises(self._settings)
        return f"{self.life.damage:.2g} of the mount's life{'; partly beyond its training' * self._is_outside}{advice}"
