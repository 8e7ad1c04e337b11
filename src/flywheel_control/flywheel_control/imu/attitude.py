"""Which way is up, and how steep the road is, from the IMU alone: an extended Kalman filter.

An accelerometer cannot tell a slope from a change of speed or from a tilted mount, so the gyroscope leads. Three things
hold on average, and remove its drift: a car does not slide sideways, its speed does not change, and the road is level.
"""

import math
from typing import NamedTuple

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.imu import kalman
from flywheel_control.imu.kalman import Jacobian, couple
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

# The states. `up` is a unit vector in the sensor's axes, and the mount is what its x would be on a level road.
UP_X, UP_Y, ROLL_BIAS, PITCH_BIAS, SPEED, MOUNT = range(6)
STATES = 6
SLOPE_JACOBIAN = ((UP_X, 1.0), (MOUNT, -1.0))

# The measurements, each zero on average.
_SIDEWAYS, _FORWARD, _RISE, _ROLL_RATE, _PITCH_RATE = range(5)


class Tuning(NamedTuple):
    """From a random search on simulated drives, adjusted to leave a margin on real cheap sensors."""

    noise: tuple[float, ...]  # each measurement's density: in its unit, times √s
    manoeuvre: tuple[float, ...]  # the innovation that counts as one: m/s², m/s², rad, rad/s, rad/s
    estimate_weight: float  # of the estimate's own variance, by which an innovation has to be larger still
    ramp_variance: float  # more measurement variance for the pitch rate, so that a ramp's foot is not learnt as a bias
    slope_spread: float  # rad, at the start
    bias_spread: float  # rad/s, at the start
    tilt_walk_per_yaw: float  # √s
    swing_time: float  # s. The tilt's variance grows by this times the square of a swing in the pitch rate.
    tilt_walk_per_noise: float  # variance, as a multiple of the gyroscope's measured noise
    bias_walk_per_noise: float  # 1/s². Vibration shifts a gyroscope's bias.
    significance: float  # standard deviations, within which a slope may be the filter's own error
    # 1/s. Vibration biases the accelerometer too, which the filter takes for a tilt, and a turn makes a slope of that.
    tilt_variance_per_noise: tuple[float, float]  # on a straight road, and more for each rad² of a recent turn


TUNING = Tuning(
    noise=(0.27, 0.85, 0.11, 0.039, 0.0054),
    manoeuvre=(0.9, 0.27, 0.04, 0.039, 0.021),
    estimate_weight=0.4,
    ramp_variance=0.14,
    slope_spread=0.008,
    bias_spread=0.045,
    tilt_walk_per_yaw=0.02,
    swing_time=0.003,
    tilt_walk_per_noise=2.0,
    bias_walk_per_noise=0.014,
    significance=1.7,
    tilt_variance_per_noise=(1.2, 3.0),
)
# What classifiers of model format 2 were trained on.
FORMAT_2_TUNING = Tuning(
    noise=(0.55, 0.95, 0.15, 0.07, 0.012),
    manoeuvre=(0.3, 0.3, 0.054, 0.14, 0.02),
    estimate_weight=0.19,
    ramp_variance=0.08,
    slope_spread=0.03,
    bias_spread=0.018,
    tilt_walk_per_yaw=0.006,
    swing_time=0.16,
    tilt_walk_per_noise=0.0,
    bias_walk_per_noise=0.0,
    significance=0.0,
    tilt_variance_per_noise=(0.0, 0.0),
)

# Standard deviations at the start, which may be in motion.
_MOUNT_SPREAD = 0.06  # rad
_USUAL_SPEED, _SPEED_SPREAD = 12.0, 12.0  # m/s
_ALIGNMENT_SAMPLES = round(0.5 / IMU_PERIOD)
_LEAST_LEVEL_FORCE = 0.97  # g; less along z shows a tilt, where a force along x may be an acceleration

_TILT_WALK, _BIAS_WALK, _SPEED_WALK, _MOUNT_WALK = 6e-4, 3e-5, 0.1, 2e-4  # random walks, per √s
_TILT_IN_A_GAP = 0.05  # rad/s
_SWING_SMOOTHING, _SMOOTHING_TIME = 0.02, 0.28  # s

STEEPEST = 0.7
_IMPOSSIBLE_SPEED_CHANGE = 60.0  # m/s: the sensor has been moved, and the filter starts afresh


class Attitude(Record):
    """Bags hold it as it lies in memory, in DrivingMode.filter_state, so its layout is fixed."""

    samples: float = 0.0
    aligned_samples: float = 0.0
    state: Array = np.zeros(STATES)
    covariance: Array = np.zeros((STATES, STATES))
    mean_force: Array = np.zeros(3)  # while aligning
    innovations: Array = np.zeros(_PITCH_RATE + 1)  # smoothed
    swing: float = 0.0  # rad/s


@compiled
def up(state: Array) -> tuple[float, float, float]:
    x, y = state[UP_X], state[UP_Y]
    return x, y, math.sqrt(1 - x**2 - y**2)


@compiled
def slope(attitude: Attitude) -> float:
    """Of the road, in rad, uphill positive."""
    return math.asin(attitude.state[UP_X]) - math.asin(attitude.state[MOUNT])


@compiled
def is_aligned(attitude: Attitude) -> bool:
    return attitude.aligned_samples >= _ALIGNMENT_SAMPLES


@compiled
def skip(covariance: Array, time: float) -> None:
    """Over a gap in the samples. The mount and the biases stay known."""
    for axis in (UP_X, UP_Y):
        covariance[axis, axis] += min(_TILT_IN_A_GAP * time, _MOUNT_SPREAD) ** 2
    covariance[SPEED, SPEED] += min(time, _SPEED_SPREAD) ** 2


@compiled
def update(attitude: Attitude, tuning: Tuning, sample: Array, rate_noise: float) -> None:
    """`rate_noise` is the variance (rad²) that the gyroscope's integral gains in a second."""
    attitude.samples += 1
    if abs(attitude.state[SPEED] - _USUAL_SPEED) > _IMPOSSIBLE_SPEED_CHANGE:
        attitude.aligned_samples = 0
    if not is_aligned(attitude):
        _align(attitude, tuning, sample)
        return
    state, covariance, yaw_rate = attitude.state, attitude.covariance, sample[5]
    forward = sample[0] - GRAVITY * state[UP_X]
    sideways = sample[1] - GRAVITY * state[UP_Y] - state[SPEED] * yaw_rate
    roll_rate = sample[3] - state[ROLL_BIAS] - yaw_rate * state[UP_X]
    pitch_rate = sample[4] - state[PITCH_BIAS] - yaw_rate * state[UP_Y]
    _measure(attitude, tuning, _SIDEWAYS, sideways, ((UP_Y, GRAVITY), (SPEED, yaw_rate)))
    _measure(attitude, tuning, _FORWARD, forward, ((UP_X, GRAVITY), (SPEED, 0.0)))
    _measure(attitude, tuning, _RISE, state[MOUNT] - state[UP_X], SLOPE_JACOBIAN)
    _measure(attitude, tuning, _ROLL_RATE, roll_rate, ((ROLL_BIAS, 1.0), (UP_X, yaw_rate)))
    _measure(attitude, tuning, _PITCH_RATE, pitch_rate, ((PITCH_BIAS, 1.0), (UP_Y, yaw_rate)))
    attitude.swing += (pitch_rate - attitude.innovations[_PITCH_RATE] - attitude.swing) * (
        IMU_PERIOD / _SWING_SMOOTHING
    )

    state[SPEED] += forward * IMU_PERIOD
    couple(covariance, SPEED, UP_X, -GRAVITY * IMU_PERIOD)
    covariance[SPEED, SPEED] += _SPEED_WALK**2 * IMU_PERIOD
    tilt_walk = (
        tuning.tilt_walk_per_noise * rate_noise
        + tuning.swing_time * attitude.swing**2
        + (tuning.tilt_walk_per_yaw * yaw_rate) ** 2
    )
    rotate(state, covariance, sample, tilt_walk, tuning.bias_walk_per_noise * rate_noise)
    if covariance[SPEED, SPEED] > _SPEED_SPREAD**2:  # only a turn shows the speed, but it has its bounds
        couple(covariance, SPEED, SPEED, _SPEED_SPREAD / math.sqrt(covariance[SPEED, SPEED]) - 1)


@compiled
def rotate(state: Array, covariance: Array, sample: Array, tilt_walk: float, bias_walk: float) -> None:
    """Predict `up` from the gyroscope. The walks are variances per second, beyond those of a quiet sensor."""
    dt = IMU_PERIOD
    for axis in (UP_X, UP_Y, MOUNT):
        state[axis] = clamp(state[axis], -STEEPEST, STEEPEST)
    x, y, z = up(state)
    roll_rate, pitch_rate, yaw_rate = sample[3] - state[ROLL_BIAS], sample[4] - state[PITCH_BIAS], sample[5]
    state[UP_X] = clamp(x + (yaw_rate * y - pitch_rate * z) * dt, -STEEPEST, STEEPEST)
    state[UP_Y] = clamp(y + (roll_rate * z - yaw_rate * x) * dt, -STEEPEST, STEEPEST)

    couple(covariance, UP_X, UP_Y, yaw_rate * dt)
    couple(covariance, UP_Y, UP_X, -yaw_rate * dt)
    couple(covariance, UP_X, PITCH_BIAS, z * dt)
    couple(covariance, UP_Y, ROLL_BIAS, -z * dt)
    for tilt, bias in ((UP_X, PITCH_BIAS), (UP_Y, ROLL_BIAS)):
        covariance[tilt, tilt] += (_TILT_WALK**2 + tilt_walk) * dt
        covariance[bias, bias] += (_BIAS_WALK**2 + bias_walk) * dt
    covariance[MOUNT, MOUNT] += _MOUNT_WALK**2 * dt


@compiled
def _align(attitude: Attitude, tuning: Tuning, sample: Array) -> None:
    mean, state, covariance = attitude.mean_force, attitude.state, attitude.covariance
    attitude.aligned_samples += 1
    for axis in range(3):
        mean[axis] += (sample[axis] / GRAVITY - mean[axis]) / attitude.aligned_samples
    shown = min(math.sqrt(max(_LEAST_LEVEL_FORCE**2 - mean[2] ** 2, 0.0)), STEEPEST)
    state[:], covariance[:] = 0.0, 0.0
    state[UP_X] = state[MOUNT] = clamp(mean[0], -shown, shown)
    state[UP_Y], state[SPEED] = clamp(mean[1], -shown, shown), _USUAL_SPEED
    covariance[UP_X, UP_X] = covariance[UP_Y, UP_Y] = _MOUNT_SPREAD**2 + tuning.slope_spread**2
    covariance[MOUNT, MOUNT] = covariance[MOUNT, UP_X] = covariance[UP_X, MOUNT] = _MOUNT_SPREAD**2
    covariance[ROLL_BIAS, ROLL_BIAS] = covariance[PITCH_BIAS, PITCH_BIAS] = tuning.bias_spread**2
    covariance[SPEED, SPEED] = _SPEED_SPREAD**2


@compiled
def _measure(attitude: Attitude, tuning: Tuning, measurement: int, innovation: float, jacobian: Jacobian) -> None:
    """A lasting innovation raises the measurement's variance."""
    uncertainty = kalman.variance(attitude.covariance, jacobian)
    attitude.innovations[measurement] += (innovation - attitude.innovations[measurement]) * (
        IMU_PERIOD / _SMOOTHING_TIME
    )
    normalised = attitude.innovations[measurement] ** 2 / (
        tuning.manoeuvre[measurement] ** 2 + tuning.estimate_weight * uncertainty
    )
    inflation = 1 + normalised + (measurement == _PITCH_RATE) * tuning.ramp_variance * normalised**2
    total = uncertainty + tuning.noise[measurement] ** 2 / IMU_PERIOD * inflation
    kalman.measurement_update(attitude.state, attitude.covariance, jacobian, innovation, total)
