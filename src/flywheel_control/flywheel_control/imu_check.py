"""Turns the even IMU stream into body axes and SI units, removes the gyroscope's bias, and names what is wrong."""

import math

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.imu import FROZEN_SAMPLES, IMU_PERIOD
from flywheel_control.mounting import body_from_sensor
from flywheel_control.units import GRAVITY

_GRAVITY_SAMPLES = round(2 / IMU_PERIOD)  # over which the mean specific force is gravity, near enough
_REST_SAMPLES = round(1 / IMU_PERIOD)
_RESTING_SPREAD = np.repeat([0.06, 0.006], 3)  # standard deviations that a moving vehicle exceeds
_LARGEST_BIAS = 0.06  # rad/s; more is a real turn


class ImuCheck:
    def __init__(self, axes: str) -> None:
        self._axes, self._mounting = axes, body_from_sensor(axes)
        self.rate_bias = np.zeros(3)
        self.restart()

    def restart(self) -> None:
        self.error: str | None = None  # why samples are being withheld
        self.warning: str | None = None
        self._mean_force, self._samples = np.zeros(3), 0
        self._block, self._repeats = np.zeros((_REST_SAMPLES, 6)), 0

    def correct(self, raw: Array) -> Array | None:
        """The sample as the networks need it, or None while the stream contradicts gravity."""
        sample = self._mounting @ raw
        self._samples += 1
        self._mean_force += (sample[:3] - self._mean_force) / min(self._samples, _GRAVITY_SAMPLES)
        x, y, z = self._mean_force.tolist()
        size = math.hypot(x, y, z)
        in_g = 0.6 < size < 1.6
        self.error = self.warning = None
        if not in_g and not 0.4 * GRAVITY < size < 2.5 * GRAVITY:
            self.error = f"the mean specific force is {size:.3g}; expected 9.81 m/s², gravity included"
        elif z < 0.5 * size:
            self.error = (
                f"gravity contradicts the mounting '{self._axes}': up reads ({x:.1f}, {y:.1f}, {z:.1f}) in body axes"
                f"{', as if upside down' if z < -0.5 * size else ''}. Correct imu.axes in the rig file"
            )
        if self.error:
            return None
        if in_g:
            sample[:3] *= GRAVITY
            self.warning = "the IMU reports acceleration in g, not m/s²; it is being converted"
        self._learn_bias(sample)
        if self._repeats >= FROZEN_SAMPLES:
            self.warning = "the IMU is frozen: its samples repeat exactly"
        sample[3:] -= self.rate_bias
        return sample

    def _learn_bias(self, sample: Array) -> None:
        row = self._samples % _REST_SAMPLES
        self._repeats = self._repeats + 1 if (sample == self._block[row - 1]).all() else 0
        self._block[row] = sample
        if row == 0 and (self._block.std(axis=0) < _RESTING_SPREAD).all():
            rate = self._block[:, 3:].mean(axis=0)
            if np.abs(rate).max() < _LARGEST_BIAS:
                self.rate_bias = rate
