"""Which way is up, and how steep the road is, from the IMU alone: an extended Kalman filter.

An accelerometer cannot tell a slope from a change of speed or from a tilted mount, so the gyroscope leads. Three things
hold on average, and remove its drift: a car does not slide sideways, its speed does not change, and the road is level.
"""

import math

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

# The states. `up` is a unit vector in the sensor's axes, and the mount is what its x would be on a level road.
_UP_X, _UP_Y, _ROLL_BIAS, _PITCH_BIAS, _SPEED, _MOUNT = range(6)
_STATES = 6

# The constants come from a random search for the least errors of slope and acceleration on simulated drives.
# Standard deviations at the start, which may be in motion.
_MOUNT_SPREAD, _SLOPE_SPREAD = 0.06, 0.03  # rad
_BIAS_SPREAD = 0.018  # rad/s
_USUAL_SPEED, _SPEED_SPREAD = 12.0, 12.0  # m/s
_ALIGNMENT_SAMPLES = round(0.5 / IMU_PERIOD)
_LEAST_LEVEL_FORCE = 0.97  # g; less along z shows a tilt, where a force along x may be an acceleration

# Random walks, per √s.
_TILT_WALK, _TILT_WALK_PER_YAW = 6e-4, 0.006
_BIAS_WALK, _SPEED_WALK, _MOUNT_WALK = 3e-5, 0.1, 2e-4
_RATTLE_SMOOTHING, _RATTLE_TIME = 0.02, 0.16  # s. Vibration that has aliased to low frequencies adds up as a tilt.
_TILT_IN_A_GAP = 0.05  # rad/s

# The measurements, each zero on average; their noise densities; and the innovation that counts as a real manoeuvre.
_SIDEWAYS, _FORWARD, _RISE, _ROLL_RATE, _PITCH_RATE = range(5)
_NOISE = (0.55, 0.95, 0.15, 0.07, 0.012)  # in the unit, times √s
_MANOEUVRE = (0.3, 0.3, 0.054, 0.14, 0.02)  # m/s², m/s², rad, rad/s, rad/s
_SMOOTHING_TIME = 0.28  # s
_ESTIMATE_WEIGHT = 0.19  # of the estimate's own variance, by which an innovation has to be larger still
_RAMP_VARIANCE = 0.08  # more measurement variance for the pitch rate, so that a ramp's foot is not learnt as a bias

_STEEPEST = 0.7
_IMPOSSIBLE_SPEED_CHANGE = 60.0  # m/s: the sensor has been moved, and the filter starts afresh


class Attitude(Record):
    """Bags hold it as it lies in memory, in DrivingMode.filter_state, so its layout is fixed."""

    samples: float = 0.0
    aligned_samples: float = 0.0
    state: Array = np.zeros(_STATES)
    covariance: Array = np.zeros((_STATES, _STATES))
    mean_force: Array = np.zeros(3)  # while aligning
    innovations: Array = np.zeros(len(_NOISE))  # smoothed
    rattle: float = 0.0  # rad/s


@compiled
def up(attitude: Attitude) -> tuple[float, float, float]:
    x, y = attitude.state[_UP_X], attitude.state[_UP_Y]
    return x, y, math.sqrt(1 - x**2 - y**2)


@compiled
def slope(attitude: Attitude) -> float:
    """Of the road, in rad, uphill positive."""
    return math.asin(attitude.state[_UP_X]) - math.asin(attitude.state[_MOUNT])


@compiled
def skip(attitude: Attitude, time: float) -> None:
    """Over a gap in the samples. The mount and the biases stay known."""
    for axis in (_UP_X, _UP_Y):
        attitude.covariance[axis, axis] += min(_TILT_IN_A_GAP * time, _MOUNT_SPREAD) ** 2
    attitude.covariance[_SPEED, _SPEED] += min(time, _SPEED_SPREAD) ** 2


@compiled
def update(attitude: Attitude, sample: Array) -> None:
    attitude.samples += 1
    if abs(attitude.state[_SPEED] - _USUAL_SPEED) > _IMPOSSIBLE_SPEED_CHANGE:
        attitude.aligned_samples = 0
    if attitude.aligned_samples < _ALIGNMENT_SAMPLES:
        _align(attitude, sample)
        return
    state, yaw_rate = attitude.state, sample[5]
    forward = sample[0] - GRAVITY * state[_UP_X]
    sideways = sample[1] - GRAVITY * state[_UP_Y] - state[_SPEED] * yaw_rate
    roll_rate = sample[3] - state[_ROLL_BIAS] - yaw_rate * state[_UP_X]
    pitch_rate = sample[4] - state[_PITCH_BIAS] - yaw_rate * state[_UP_Y]
    _measurement_update(attitude, _SIDEWAYS, sideways, _UP_Y, GRAVITY, _SPEED, yaw_rate)
    _measurement_update(attitude, _FORWARD, forward, _UP_X, GRAVITY, _SPEED, 0.0)
    _measurement_update(attitude, _RISE, state[_MOUNT] - state[_UP_X], _UP_X, 1.0, _MOUNT, -1.0)
    _measurement_update(attitude, _ROLL_RATE, roll_rate, _ROLL_BIAS, 1.0, _UP_X, yaw_rate)
    _measurement_update(attitude, _PITCH_RATE, pitch_rate, _PITCH_BIAS, 1.0, _UP_Y, yaw_rate)
    attitude.rattle += (pitch_rate - attitude.innovations[_PITCH_RATE] - attitude.rattle) * (
        IMU_PERIOD / _RATTLE_SMOOTHING
    )
    _predict(
        attitude,
        sample,
        forward,
        _TILT_WALK**2 + _RATTLE_TIME * attitude.rattle**2 + (_TILT_WALK_PER_YAW * yaw_rate) ** 2,
    )


@compiled
def _align(attitude: Attitude, sample: Array) -> None:
    mean, state, covariance = attitude.mean_force, attitude.state, attitude.covariance
    attitude.aligned_samples += 1
    for axis in range(3):
        mean[axis] += (sample[axis] / GRAVITY - mean[axis]) / attitude.aligned_samples
    shown = min(math.sqrt(max(_LEAST_LEVEL_FORCE**2 - mean[2] ** 2, 0.0)), _STEEPEST)
    state[:], covariance[:] = 0.0, 0.0
    state[_UP_X] = state[_MOUNT] = clamp(mean[0], -shown, shown)
    state[_UP_Y], state[_SPEED] = clamp(mean[1], -shown, shown), _USUAL_SPEED
    covariance[_UP_X, _UP_X] = covariance[_UP_Y, _UP_Y] = _MOUNT_SPREAD**2 + _SLOPE_SPREAD**2
    covariance[_MOUNT, _MOUNT] = covariance[_MOUNT, _UP_X] = covariance[_UP_X, _MOUNT] = _MOUNT_SPREAD**2
    covariance[_ROLL_BIAS, _ROLL_BIAS] = covariance[_PITCH_BIAS, _PITCH_BIAS] = _BIAS_SPREAD**2
    covariance[_SPEED, _SPEED] = _SPEED_SPREAD**2


@compiled
def _measurement_update(
    attitude: Attitude, measurement: int, innovation: float, first: int, by_first: float, second: int, by_second: float
) -> None:
    """The measurement depends on two states, with these derivatives. A lasting innovation raises its variance."""
    covariance, cross_covariance = attitude.covariance, np.empty(_STATES)
    for row in range(_STATES):
        cross_covariance[row] = covariance[row, first] * by_first + covariance[row, second] * by_second
    uncertainty = cross_covariance[first] * by_first + cross_covariance[second] * by_second
    attitude.innovations[measurement] += (innovation - attitude.innovations[measurement]) * (
        IMU_PERIOD / _SMOOTHING_TIME
    )
    normalised = attitude.innovations[measurement] ** 2 / (
        _MANOEUVRE[measurement] ** 2 + _ESTIMATE_WEIGHT * uncertainty
    )
    inflation = 1 + normalised + (measurement == _PITCH_RATE) * _RAMP_VARIANCE * normalised**2
    total = uncertainty + _NOISE[measurement] ** 2 / IMU_PERIOD * inflation
    for row in range(_STATES):
        attitude.state[row] += cross_covariance[row] / total * innovation
        for column in range(_STATES):
            covariance[row, column] -= cross_covariance[row] * cross_covariance[column] / total


@compiled
def _predict(attitude: Attitude, sample: Array, forward: float, tilt_walk: float) -> None:
    state, covariance, dt = attitude.state, attitude.covariance, IMU_PERIOD
    for axis in (_UP_X, _UP_Y):
        state[axis] = clamp(state[axis], -_STEEPEST, _STEEPEST)
    x, y, z = up(attitude)
    roll_rate, pitch_rate, yaw_rate = sample[3] - state[_ROLL_BIAS], sample[4] - state[_PITCH_BIAS], sample[5]
    state[_UP_X] = clamp(x + (yaw_rate * y - pitch_rate * z) * dt, -_STEEPEST, _STEEPEST)
    state[_UP_Y] = clamp(y + (roll_rate * z - yaw_rate * x) * dt, -_STEEPEST, _STEEPEST)
    state[_SPEED] += forward * dt
    state[_MOUNT] = clamp(state[_MOUNT], -_STEEPEST, _STEEPEST)

    _couple(covariance, _SPEED, _UP_X, -GRAVITY * dt)
    _couple(covariance, _UP_X, _UP_Y, yaw_rate * dt)
    _couple(covariance, _UP_Y, _UP_X, -yaw_rate * dt)
    _couple(covariance, _UP_X, _PITCH_BIAS, z * dt)
    _couple(covariance, _UP_Y, _ROLL_BIAS, -z * dt)
    for axis, walk in enumerate((tilt_walk, tilt_walk, _BIAS_WALK**2, _BIAS_WALK**2, _SPEED_WALK**2, _MOUNT_WALK**2)):
        covariance[axis, axis] += walk * dt
    if covariance[_SPEED, _SPEED] > _SPEED_SPREAD**2:  # only a turn shows the speed, but it has its bounds
        _couple(covariance, _SPEED, _SPEED, _SPEED_SPREAD / math.sqrt(covariance[_SPEED, _SPEED]) - 1)


@compiled
def _couple(covariance: Array, target: int, source: int, fraction: float) -> None:
    """For a step in which one state gains a fraction of another."""
    for other in range(_STATES):
        covariance[target, other] += fraction * covariance[source, other]
    for other in range(_STATES):
        covariance[other, target] += fraction * covariance[other, source]
