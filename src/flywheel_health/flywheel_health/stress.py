"""The stress at the mount's critical point, from the even IMU stream: an LSTM."""

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.imu import IMU_PERIOD_NS, unbroken_runs
from flywheel_health.model import HealthModel

INPUTS = ("ax", "ay", "az", "gx", "gy", "gz")
MEMORY = 40  # of the LSTM
WARM_UP = 50  # samples after a start or a gap, whose stress would show cycles that never were


class StressEstimator:
    def __init__(self, model: HealthModel) -> None:
        self.model, self._last_ns, self._unbroken = model, 0, 0
        self._memory = np.zeros((2, MEMORY))

    def add(self, stamps_ns: Array, samples: Array) -> Array:
        """In Pa, for each sample; NaN while warming up."""
        stresses = np.full(len(samples), np.nan)
        for run in unbroken_runs(stamps_ns):
            if stamps_ns[run.start] != self._last_ns + IMU_PERIOD_NS:
                self._memory, self._unbroken = np.zeros((2, MEMORY)), 0
            stresses[run], self._memory = self.model.network.outputs(samples=samples[run], memory=self._memory)
            stresses[run][: max(WARM_UP - self._unbroken, 0)] = np.nan
            self._last_ns, self._unbroken = stamps_ns[run.stop - 1], self._unbroken + run.stop - run.start
        return stresses
