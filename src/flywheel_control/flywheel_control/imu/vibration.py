"""How much of what the IMU reads is vibration, which adds up to a false tilt or speed when it is integrated.

Vibration that has aliased is spread evenly over all frequencies. So the band just above the motion of a vehicle's body
shows how much of it hides at the lowest ones.
"""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.records import Array, Record

FORWARD_FORCE, PITCH_RATE = range(2)
_AXES = (0, 4)  # of a sample

_BAND = (2 * math.pi * 5, 2 * math.pi * 9)  # rad/s
_DENSITY_PER_MEAN_SQUARE = 0.25  # s, for white noise sampled at 20 Hz; faster sensors are overestimated
# rad/s per m/s². A rattle shakes both sensors. More pitch rate than this is the body's own, which integrates truly.
_MOST_RATE_PER_FORCE = 0.08
_AVERAGED_SAMPLES = round(1.5 / IMU_PERIOD)


class Vibration(Record):
    samples: float = 0.0
    filters: Array = np.zeros((len(_AXES), len(_BAND), 2))
    mean_squares: Array = np.zeros(len(_AXES))
    noise: Array = np.zeros(len(_AXES))  # the variance that each signal's integral gains in a second


@compiled
def split(low_pass: Array, value: float, bandwidth: float) -> float:
    """Step a second-order Butterworth filter, whose state is its output and that output's rate. Gives the high-pass."""
    high_pass = value - low_pass[0] - math.sqrt(2) * low_pass[1] / bandwidth
    low_pass[1] += bandwidth**2 * high_pass * IMU_PERIOD
    low_pass[0] += low_pass[1] * IMU_PERIOD
    return high_pass


@compiled
def update(vibration: Vibration, sample: Array) -> None:
    vibration.samples += 1
    squares = vibration.mean_squares
    for signal, axis in enumerate(_AXES):
        lower, upper = vibration.filters[signal, 0], vibration.filters[signal, 1]
        if vibration.samples == 1:
            lower[0] = sample[axis]
        split(upper, split(lower, sample[axis], _BAND[0]), _BAND[1])
        squares[signal] += (upper[0] ** 2 - squares[signal]) / min(vibration.samples, _AVERAGED_SAMPLES)
    force_square, rate_square = squares[FORWARD_FORCE], squares[PITCH_RATE]
    vibration.noise[FORWARD_FORCE] = _DENSITY_PER_MEAN_SQUARE * force_square
    vibration.noise[PITCH_RATE] = _DENSITY_PER_MEAN_SQUARE * min(rate_square, _MOST_RATE_PER_FORCE**2 * force_square)
