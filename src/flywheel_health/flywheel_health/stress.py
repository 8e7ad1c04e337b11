"""The stress at the mount's critical point, from the uniformly resampled IMU stream: an LSTM."""

import numpy as np

from flywheel_control.imu.resampling import AT_REST, FROZEN_SAMPLES, IMU_PERIOD, IMU_PERIOD_NS, unbroken_runs
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY
from flywheel_health.imu_rate import equalised
from flywheel_health.model import HealthModel

INPUTS = ("ax", "ay", "az", "gx", "gy", "gz")
MEMORY = 40  # of the LSTM
WARM_UP = 50  # samples after a start or a gap, whose stress would show cycles that never were
_LARGEST = np.array([16 * GRAVITY] * 3 + [10.0] * 3)  # m/s² and rad/s, beyond any vehicle on its wheels
_ALIKE = 1e-9  # resampling rounds


def implausible(samples: Array) -> Array:
    """[sample, input]. A force of exactly zero is a driver's dropout, since even free fall is noisy."""
    found = ~(np.abs(samples) < _LARGEST)
    found[:, :3] |= ~samples[:, :3].any(axis=1, keepdims=True)
    return found


class Repeats:
    """Finds where a signal is frozen, in one that comes in pieces."""

    def __init__(self) -> None:
        self._last: Array | None = None
        self._count = 0

    def add(self, values: Array) -> Array:
        """For each row of [sample, channel], how many in a row before it were the same."""
        if not len(values):
            return np.zeros(0, int)
        steps = np.diff(values, axis=0, prepend=values[:1] + 1 if self._last is None else self._last)
        rows = np.arange(len(values))
        counts = rows - np.maximum.accumulate(np.where((np.abs(steps) > _ALIKE).any(axis=1), rows, -1 - self._count))
        self._last, self._count = values[-1:].copy(), int(counts[-1])
        return counts


class StressEstimator:
    def __init__(self, model: HealthModel) -> None:
        self.model, self._last_ns, self._unbroken = model, 0, 0
        self._memory, self._before = np.zeros((2, MEMORY)), np.zeros((2, len(INPUTS)))
        self._repeats = Repeats()
        self.is_frozen = np.zeros(0, bool)  # for each of the last samples: its stress says nothing of the road

    def add(self, stamps_ns: Array, samples: Array, raw_period: float = IMU_PERIOD) -> Array:
        """In Pa, for each sample; NaN while warming up. `raw_period` is the IMU's own, in s."""
        stresses, self.is_frozen = np.full(len(samples), np.nan), np.zeros(len(samples), bool)
        is_sound: Array = ~np.any(implausible(samples), axis=1)
        for run in unbroken_runs(stamps_ns):
            if stamps_ns[run.start] != self._last_ns + IMU_PERIOD_NS:
                first = samples[run.start] if is_sound[run.start] else AT_REST
                self._memory, self._unbroken, self._before = np.zeros((2, MEMORY)), 0, np.array([first, first])
            # The last plausible sample stands in for one that is not.
            newest = np.maximum.accumulate(np.where(is_sound[run], np.arange(1, run.stop - run.start + 1), 0))
            held = np.vstack([self._before[-1], samples[run]])[newest]
            self.is_frozen[run] = self._repeats.add(held[:, :3]) >= FROZEN_SAMPLES
            inputs, self._before = equalised(held, self._before, raw_period), np.vstack([self._before, held[-2:]])[-2:]
            stresses[run], self._memory = self.model.network.outputs(samples=inputs, memory=self._memory)
            stresses[run][: max(WARM_UP - self._unbroken, 0)] = np.nan
            self._last_ns, self._unbroken = stamps_ns[run.stop - 1], self._unbroken + run.stop - run.start
        return stresses
