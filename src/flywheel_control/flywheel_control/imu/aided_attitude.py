"""The attitude filter with the vehicle's speed as a measurement, which tells a slope from a change of speed outright.

A vehicle moves along its own x axis. So in the sensor's axes its acceleration is v'·d + ω × v·d, where the unit vector
d is that axis. The part along d gives the tilt. The sideways and vertical parts give d itself, and so the mount.
"""

import math

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.imu import attitude, kalman, vibration
from flywheel_control.imu.attitude import MOUNT, PITCH_BIAS, ROLL_BIAS, SPEED, UP_X, UP_Y, Attitude
from flywheel_control.imu.kalman import Jacobian, couple
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

# Beyond the attitude's states: the y of d; the velocity off the road (m/s); the bias of the force along z (m/s²); the
# tilt that a bias along x feigns (rad); and the latency of a speed reading (s).
_STATES = attitude.STATES + 5
_MOUNT_YAW, _LIFT, _FORCE_BIAS, _TILT_BIAS, _LATENCY = range(attitude.STATES, _STATES)
SLOPE_JACOBIAN = (*attitude.SLOPE_JACOBIAN, (_TILT_BIAS, -1.0))

# Standard deviations at the start.
_TILT_SPREAD, _TILT_BIAS_SPREAD, _YAW_SPREAD = 0.02, 0.01, 0.07  # rad; the first is on top of the attitude's own
_SPEED_SPREAD, _LIFT_SPREAD, _FORCE_BIAS_SPREAD = 0.3, 0.3, 0.3
_USUAL_LATENCY, _LATENCY_SPREAD, _LONGEST_LATENCY = 0.08, 0.08, 0.35
_LARGEST_YAW = 0.3

# Random walks, per √s.
_SPEED_WALK, _LIFT_WALK, _FORCE_BIAS_WALK = 0.02, 0.02, 1e-3
_SPEED_WALK_PER_ACCELERATION = 0.03  # for the scale errors of the wheel and the accelerometer
_TILT_WALK_PER_YAW = 0.006
_BIAS_WALK_PER_NOISE = 0.01  # 1/s²

# A sensor whose other errors are larger than a calibrated one's has a bias along x to match.
_CALIBRATED_TILT, _TILT_BIAS_TIME = 0.028, 6.0  # rad, s
_TILT_PER_RATE_BIAS, _TILT_VARIANCE_PER_NOISE = 0.8, 4.0  # s, 1/s

# Noise densities of the measurements: in the unit, times √s.
_SPEED_NOISE, _SIDEWAYS_NOISE, _LIFT_NOISE, _LEVEL_NOISE = 0.1, 0.2, 0.1, 0.5
_BIAS_NOISE, _BIAS_CORRELATION_TIME = 0.005, 1.0  # of the unaided filter's estimate; s
_SLIDE, _JOLT = 0.3, 0.15  # m/s² sideways and m/s off the road; a larger innovation raises its measurement's variance

_SQUAT = 0.005  # rad per m/s², by which a car's body pitches on its springs
_SMOOTHING_TIME = 0.2  # s

# A reading is rejected beyond these residuals and this many standard deviations.
_SPEED_TOLERANCE, _SIDEWAYS_TOLERANCE, _DEVIATIONS = 0.4, 2.0, 3.0  # m/s, m/s²
_TIMING_TOLERANCE = 0.15  # s


class AidedAttitude(Record):
    state: Array = np.zeros(_STATES)
    covariance: Array = np.zeros((_STATES, _STATES))
    acceleration: float = 0.0  # m/s², smoothed
    sideways: float = 0.0  # m/s², the smoothed innovation
    gained: float = 0.0  # m/s since the reading was made


@compiled
def slope(aided: AidedAttitude) -> float:
    """Of the road, in rad, uphill positive."""
    (x, y, z), (ahead_x, ahead_y, ahead_z) = attitude.up(aided.state), _ahead(aided.state)
    pitch = math.asin(clamp(x * ahead_x + y * ahead_y + z * ahead_z, -1.0, 1.0))
    return pitch - aided.state[_TILT_BIAS] - _SQUAT * aided.acceleration


@compiled
def start(aided: AidedAttitude, unaided: Attitude, speed: float) -> None:
    state, covariance = aided.state, aided.covariance
    state[:], covariance[:], aided.acceleration, aided.sideways, aided.gained = 0.0, 0.0, 0.0, 0.0, 0.0
    for row in (UP_X, UP_Y, ROLL_BIAS, PITCH_BIAS, MOUNT):
        state[row] = unaided.state[row]
        for column in (UP_X, UP_Y, ROLL_BIAS, PITCH_BIAS, MOUNT):
            covariance[row, column] = unaided.covariance[row, column]
    state[SPEED], state[_LATENCY] = speed, _USUAL_LATENCY
    for index, spread in (
        (UP_X, _TILT_SPREAD),
        (UP_Y, _TILT_SPREAD),
        (SPEED, _SPEED_SPREAD),
        (_MOUNT_YAW, _YAW_SPREAD),
        (_LIFT, _LIFT_SPREAD),
        (_FORCE_BIAS, _FORCE_BIAS_SPREAD),
        (_LATENCY, _LATENCY_SPREAD),
    ):
        covariance[index, index] += spread**2
    covariance[_TILT_BIAS, _TILT_BIAS] = _TILT_BIAS_SPREAD**2
    couple(covariance, UP_X, _TILT_BIAS, 1.0)  # the road at the start is as level as before


@compiled
def update(
    aided: AidedAttitude, unaided: Attitude, sample: Array, speed: float, unknown_age: float, noise: Array
) -> bool:
    """Whether the speed agrees with the IMU. If it does not, or is NaN, the filter carries on without it."""
    state, covariance = aided.state, aided.covariance
    _predict(aided, sample, noise)
    # Or else a wrong speed could pass for the gyroscope's bias, which the speed alone is slow to show.
    bias_noise = _BIAS_NOISE**2 + _BIAS_CORRELATION_TIME * unaided.covariance[PITCH_BIAS, PITCH_BIAS]
    _measure(aided, ((PITCH_BIAS, 1.0), (SPEED, 0.0)), unaided.state[PITCH_BIAS] - state[PITCH_BIAS], bias_noise)

    by_speed = ((SPEED, 1.0), (_LATENCY, -aided.acceleration))
    residual = speed + aided.gained - (state[SPEED] - state[_LATENCY] * aided.acceleration)
    uncertainty = kalman.variance(covariance, by_speed)
    tolerance = _SPEED_TOLERANCE + (_TIMING_TOLERANCE + unknown_age) * abs(aided.acceleration)
    sideways_variance = GRAVITY**2 * covariance[UP_Y, UP_Y] + noise[vibration.FORWARD_FORCE] / (2 * _SMOOTHING_TIME)
    agrees = abs(residual) < math.sqrt(tolerance**2 + _DEVIATIONS**2 * uncertainty)
    agrees &= abs(aided.sideways) < _SIDEWAYS_TOLERANCE + _DEVIATIONS * math.sqrt(sideways_variance)
    if agrees:
        _measure(aided, by_speed, residual, _SPEED_NOISE**2 + unknown_age**3 * aided.acceleration**2)
        lift = state[_LIFT] + state[SPEED] * _SQUAT * aided.acceleration
        _measure(aided, ((_LIFT, 1.0), (SPEED, 0.0)), -lift, _LIFT_NOISE**2 * (1 + (lift / _JOLT) ** 2))
        _measure(aided, SLOPE_JACOBIAN, -slope(aided), _LEVEL_NOISE**2)
    state[_LATENCY] = clamp(state[_LATENCY], 0.0, _LONGEST_LATENCY)
    state[_MOUNT_YAW] = clamp(state[_MOUNT_YAW], -_LARGEST_YAW, _LARGEST_YAW)
    for axis in (UP_X, UP_Y, MOUNT):
        state[axis] = clamp(state[axis], -attitude.STEEPEST, attitude.STEEPEST)
    return agrees


@compiled
def _ahead(state: Array) -> tuple[float, float, float]:
    """The vehicle's x axis in the sensor's axes."""
    return math.sqrt(1 - state[MOUNT] ** 2 - state[_MOUNT_YAW] ** 2), state[_MOUNT_YAW], -state[MOUNT]


@compiled
def _measure(aided: AidedAttitude, jacobian: Jacobian, innovation: float, noise: float) -> None:
    total = kalman.variance(aided.covariance, jacobian) + noise / IMU_PERIOD
    kalman.measurement_update(aided.state, aided.covariance, jacobian, innovation, total)


@compiled
def _predict(aided: AidedAttitude, sample: Array, noise: Array) -> None:
    """From the IMU alone, which also measures the sideways acceleration."""
    state, covariance, dt = aided.state, aided.covariance, IMU_PERIOD
    (x, y, z), (ahead_x, ahead_y, ahead_z), speed = attitude.up(state), _ahead(state), state[SPEED]
    roll_rate, pitch_rate, yaw_rate = sample[3] - state[ROLL_BIAS], sample[4] - state[PITCH_BIAS], sample[5]
    along_x, along_y = sample[0] - GRAVITY * x, sample[1] - GRAVITY * y
    along_z = sample[2] - GRAVITY * z - state[_FORCE_BIAS]
    forward = along_x * ahead_x + along_y * ahead_y + along_z * ahead_z
    sideways = along_y - forward * ahead_y - speed * (yaw_rate * ahead_x - roll_rate * ahead_z)
    vertical = along_z - forward * ahead_z - speed * (roll_rate * ahead_y - pitch_rate * ahead_x)
    aided.acceleration += (forward - aided.acceleration) * (dt / _SMOOTHING_TIME)
    aided.sideways += (sideways - aided.sideways) * (dt / _SMOOTHING_TIME)

    force_noise, rate_noise = noise[vibration.FORWARD_FORCE], noise[vibration.PITCH_RATE]
    sideways_noise = (_SIDEWAYS_NOISE**2 + force_noise) * (1 + (aided.sideways / _SLIDE) ** 2)
    _measure(aided, ((UP_Y, GRAVITY), (_MOUNT_YAW, aided.acceleration)), sideways, sideways_noise)

    state[SPEED] += forward * dt
    aided.gained += forward * dt
    state[_LIFT] += vertical * dt
    couple(covariance, SPEED, UP_X, -GRAVITY * dt)
    couple(covariance, SPEED, _MOUNT_YAW, speed * yaw_rate * dt)
    couple(covariance, _LIFT, UP_X, GRAVITY * (x / z + ahead_z) * dt)
    couple(covariance, _LIFT, MOUNT, aided.acceleration * dt)
    couple(covariance, _LIFT, PITCH_BIAS, -speed * dt)
    couple(covariance, _LIFT, _FORCE_BIAS, -dt)
    speed_walk = _SPEED_WALK**2 + (_SPEED_WALK_PER_ACCELERATION * aided.acceleration) ** 2 + force_noise
    covariance[SPEED, SPEED] += speed_walk * dt
    covariance[_LIFT, _LIFT] += (_LIFT_WALK**2 + speed**2 * rate_noise) * dt
    covariance[_FORCE_BIAS, _FORCE_BIAS] += _FORCE_BIAS_WALK**2 * dt
    errors = (state[_FORCE_BIAS] ** 2 + _TILT_VARIANCE_PER_NOISE * force_noise) / GRAVITY**2
    errors += _TILT_PER_RATE_BIAS**2 * (state[ROLL_BIAS] ** 2 + state[PITCH_BIAS] ** 2)
    covariance[_TILT_BIAS, _TILT_BIAS] += max(errors - _CALIBRATED_TILT**2, 0.0) / _TILT_BIAS_TIME * dt
    tilt_walk = (_TILT_WALK_PER_YAW * yaw_rate) ** 2 + rate_noise
    attitude.rotate(state, covariance, sample, tilt_walk, _BIAS_WALK_PER_NOISE * rate_noise)
