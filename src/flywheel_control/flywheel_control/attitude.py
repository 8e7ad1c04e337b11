"""Which way is up, from the IMU alone.

An accelerometer cannot tell a slope from a change of speed, so the gyroscope leads. The accelerometer only removes its
drift, and counts for less the more it disagrees.
"""

import math

import numpy as np

from flywheel_control.compiled import Array, Record, compiled, record_type
from flywheel_control.imu import IMU_PERIOD
from flywheel_control.units import GRAVITY

_ALIGNMENT_TIME = 1.0  # s at the start, over which the mean specific force is taken for gravity
_SMOOTHING_TIME = 0.5  # s
_PULL = 0.15  # 1/s, on a small disagreement
_SMALL = math.radians(1.5)
_STEADY_PULL = 0.005  # 1/s, on any disagreement: a change of speed ends, and a wrong attitude does not
_BIAS_PULL = _PULL**2 / 4

ATTITUDE = record_type(up=("f8", 3), disagreement=("f8", 3), rate_bias=("f8", 3), samples="i8")

FORWARD, VERTICAL, ROLL_RATE, PITCH_RATE, YAW_RATE, SLOPE = range(6)


@compiled
def vehicle_motion(attitude: Record, samples: Array) -> Array:
    """The motion [sample, 6] without gravity, for the next samples of the even stream. The slope is uphill positive."""
    motion = np.empty((len(samples), 6))
    up = attitude.up
    for index, sample in enumerate(samples):
        force, rate = sample[:3], sample[3:] - attitude.rate_bias
        _update(attitude, force, rate)
        yaw_rate = (rate * up).sum()
        motion[index, FORWARD] = force[0] - GRAVITY * up[0]
        motion[index, VERTICAL] = force[2] - GRAVITY * up[2]
        motion[index, ROLL_RATE] = rate[0] - yaw_rate * up[0]
        motion[index, PITCH_RATE] = rate[1] - yaw_rate * up[1]
        motion[index, YAW_RATE] = yaw_rate
        motion[index, SLOPE] = math.atan2(up[0], math.hypot(up[1], up[2]))
    return motion


@compiled
def _update(attitude: Record, force: Array, rate: Array) -> None:
    up, disagreement = attitude.up, attitude.disagreement
    attitude.samples += 1
    up -= np.cross(rate, up) * IMU_PERIOD
    if attitude.samples * IMU_PERIOD <= _ALIGNMENT_TIME:
        up += (force / GRAVITY - up) / attitude.samples
    else:
        disagreement += (np.cross(force / GRAVITY, up) - disagreement) * (IMU_PERIOD / _SMOOTHING_TIME)
        trust = 1 / (1 + (disagreement**2).sum() / _SMALL**2) ** 2
        up -= np.cross(disagreement, up) * ((_PULL * trust + _STEADY_PULL) * IMU_PERIOD)
        bias = attitude.rate_bias
        bias -= disagreement * (_BIAS_PULL * trust * IMU_PERIOD)
    up /= max(math.sqrt((up**2).sum()), 1e-9)
