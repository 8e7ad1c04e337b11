"""Checks each displacement sensor's zero by the steady force that the bearings need.

A sensor that is off by e holds the rotor at −e, against the magnets' pull of kx·e. So the force that the loop believes
it gives differs by that much from the load that the housing's motion explains. Errors in the load itself, or a load
that no sensor measures, show in several radial channels at once, and widen the tolerance of each. On a rough
road that can hide a drift, so a slower mean, in which the road cancels, gives the evidence for `suspicion`.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled, copy_into
from flywheel_control.core.bearing_force import force_of
from flywheel_control.core.feedforward.housing_filter import housing_reading
from flywheel_control.core.feedforward.selection import Feedforward
from flywheel_control.core.parameters import Parameters
from flywheel_control.link.frames import HOUSING_MOTION_VALID, SensorFrame
from flywheel_control.machine.axes import (
    AXIAL_CHANNEL,
    AXIS_COUNT,
    CHANNEL_COUNT,
    OTHER_PLANE,
    RADIAL_CHANNEL_COUNT,
    TILT_X,
    TILT_Y,
    TRANSLATION_COUNT,
    X,
    Y,
    Z,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY

BLOCK = 0.01  # s, over which forces are averaged

_SMOOTHING_TIME = 0.1  # s
_LEAST_ERROR, _MOST_ERROR = 0.4, 1.5  # of the clearance. A larger residual on a levitated rotor can only be a load.
_LEAST_ACCELERATION = 1.5  # m/s², below which a residual could be a slope
_LOAD_ERROR = 0.3  # of the measured load
_OTHER_CHANNELS = (3.0, 1.5)  # times their residuals, without and with a motion sensor
_MEMORY = 3.0  # s, of those
# How long (s) a residual must last, without and with a motion sensor. A ramp presses on the axial bearing alone.
_RADIAL_TIME, _AXIAL_TIME, _PINNED_TIME = (0.3, 0.3), (3.0, 1.0), (1.0, 0.06)
_LEARNING_TIME, _UNAIDED_LEARNING_TIME = 0.5, 3.0  # s
_SLOW_SMOOTHING_TIME = 0.4  # s
_SLIGHTLY_OFF, _FAR_OFF = 0.5, 1.125  # of the least error
_SAME_DIRECTION = 1.5  # times the other plane's error, if the vehicle's acceleration may be the cause of both
_AXIAL_MARGIN = 0.375  # likewise, since no other plane shows the road's load


class ForceBalance(Record):
    sensors_from_bearings: Final[Array] = np.zeros((CHANNEL_COUNT, CHANNEL_COUNT))
    least_error: Final[Array] = np.zeros(CHANNEL_COUNT)  # N
    most_error: Final[Array] = np.zeros(CHANNEL_COUNT)
    carried: Final[Array] = np.zeros(CHANNEL_COUNT)  # kg, of the rotor's mass
    gyroscopic_load: Final[Array] = np.zeros(CHANNEL_COUNT)  # N for each rad/s of speed, at the rig's tilt rate
    weight: Final[float]
    level_force: Final[Array] = np.zeros(TRANSLATION_COUNT)  # m/s², at rest
    carried_force: Final[Array] = np.zeros(TRANSLATION_COUNT)  # m/s², the part that permanent magnets carry
    # Over the block.
    time: float = 0.0
    summed: Array = np.zeros(CHANNEL_COUNT)
    force: Array = np.zeros(CHANNEL_COUNT)  # N, each channel's mean in the last block
    motion: Array = np.zeros(CHANNEL_COUNT)  # at its end: the housing's specific force, and its rates about x and y
    has_motion: bool = False
    housing: Array = np.zeros(CHANNEL_COUNT)  # the same, from the housing sensors
    last_load: Array = np.zeros(CHANNEL_COUNT)
    # Smoothed.
    load: Array = np.zeros(CHANNEL_COUNT)
    residual: Array = np.zeros(CHANNEL_COUNT)
    peak: Array = np.zeros(CHANNEL_COUNT)
    slow_error: Array = np.zeros(CHANNEL_COUNT)
    uncarried_weight: float = 0.0  # N, that the permanent magnets leave to the axial coil
    learnt: float = 0.0  # from 0 to 1
    evidence: Array = np.zeros(CHANNEL_COUNT)  # of the time that it must last, with the residual's sign
    # The results, as channels.
    off_zero: int = 0
    slightly_off: int = 0  # by the slow error, which a load can cause too
    far_off: int = 0
    unexplained: int = 0  # that give a force that no load explains, just now


def new_force_balance(rig: Rig) -> ForceBalance:
    pull = rig.kx * rig.clearances
    shares = np.abs(np.linalg.inv(rig.channels_from_axes))
    carried = rig.rotor.mass_kg * shares[:TRANSLATION_COUNT].sum(axis=0)
    moment = rig.rotor.polar_inertia_kg_m2 * rig.motor.housing_tilt_rate_rad_s
    least_error = np.maximum(_LEAST_ERROR * pull, _LEAST_ACCELERATION * carried)
    if not rig.axial:
        least_error[AXIAL_CHANNEL] = math.inf
    return ForceBalance(
        sensors_from_bearings=rig.sensors_from_axes @ np.linalg.inv(rig.channels_from_axes),
        least_error=least_error,
        most_error=_MOST_ERROR * pull,
        carried=carried,
        gyroscopic_load=moment * shares[TRANSLATION_COUNT:].sum(axis=0),
        level_force=rig.level_force,
        carried_force=rig.carried_force,
        weight=rig.rotor.mass_kg * GRAVITY,
    )


@compiled
def restart(balance: ForceBalance) -> None:
    """At lift-off, when the backup bearings have just shown the sensors' zeros to be right."""
    balance.time, balance.uncarried_weight, balance.learnt = 0.0, 0.0, 0.0
    balance.off_zero = balance.slightly_off = balance.far_off = balance.unexplained = 0
    for channel in range(CHANNEL_COUNT):
        balance.summed[channel] = balance.load[channel] = balance.residual[channel] = 0.0
        balance.peak[channel] = balance.slow_error[channel] = balance.evidence[channel] = 0.0


@compiled
def block_ends(balance: ForceBalance, parameters: Parameters, displacement: Array, current: Array, dt: float) -> bool:
    balance.time += dt
    for channel in range(CHANNEL_COUNT):
        force = force_of(parameters, channel, displacement[channel], current[channel])
        balance.summed[channel] += force * dt
    if balance.time < BLOCK:
        return False
    for channel in range(CHANNEL_COUNT):
        balance.force[channel], balance.summed[channel] = balance.summed[channel] / balance.time, 0.0
    balance.time = 0.0
    return True


@compiled
def take_motion(balance: ForceBalance, feedforward: Feedforward, frame: SensorFrame) -> None:
    """From a confirmed sensor that works, also while its feedforward is isolated."""
    possible, changed = feedforward.housing.confirmed and frame.flag_bits & HOUSING_MOTION_VALID != 0, False
    for axis in range(AXIS_COUNT):
        reading = housing_reading(frame, axis)
        possible &= abs(reading) < feedforward.housing_filter.largest[axis]  # false for NaN
        changed, balance.housing[axis] = changed or reading != balance.housing[axis], reading
    balance.has_motion = (possible and changed) or (feedforward.imu.confirmed and feedforward.imu_predictor.working)
    copy_into(balance.motion, balance.housing if possible and changed else feedforward.imu_predictor.sample)
    if not balance.has_motion:
        balance.motion[:] = 0.0
        copy_into(balance.motion[:TRANSLATION_COUNT], balance.level_force)


@compiled
def judge(balance: ForceBalance, parameters: Parameters, speed: float, touching: int) -> None:
    """At the end of a block."""
    motion, has_motion = balance.motion, balance.has_motion
    mass, momentum = parameters.inertia[X], parameters.polar_inertia * speed
    moments = momentum * motion[TILT_Y], -momentum * motion[TILT_X]
    carried = balance.carried_force
    loads = (
        mass * (motion[X] - carried[X]),
        mass * (motion[Y] - carried[Y]),
        mass * (motion[Z] - carried[Z]),
        *moments,
    )
    balance.unexplained = 0
    for channel in range(CHANNEL_COUNT):
        load = 0.0
        for axis in range(AXIS_COUNT):
            load += parameters.axes_from_channels[axis, channel] * loads[axis]
        residual = balance.force[channel] - load
        balance.unexplained |= _is_unexplained(balance, channel, load, has_motion) << channel
        balance.load[channel] += (load - balance.load[channel]) * BLOCK / _SMOOTHING_TIME
        balance.residual[channel] += (residual - balance.residual[channel]) * BLOCK / _SMOOTHING_TIME
        if channel == AXIAL_CHANNEL and balance.learnt < 1:
            step = BLOCK / (_LEARNING_TIME if has_motion else _UNAIDED_LEARNING_TIME)
            balance.learnt += step
            mean = balance.uncarried_weight + (residual - balance.uncarried_weight) * step / balance.learnt
            balance.uncarried_weight = clamp(mean, -balance.weight, balance.weight)
    for channel in range(CHANNEL_COUNT):
        error = _error(balance, channel)
        balance.peak[channel] = max(abs(error), balance.peak[channel] * (1 - BLOCK / _MEMORY))
        balance.slow_error[channel] += (error - balance.slow_error[channel]) * BLOCK / _SLOW_SMOOTHING_TIME
    _judge_slow_errors(balance)

    balance.off_zero = 0
    for channel in range(CHANNEL_COUNT):
        error = _error(balance, channel)
        is_wrong = _is_off_zero(balance, channel, abs(error), speed)
        needed_time = _AXIAL_TIME if channel == AXIAL_CHANNEL else _RADIAL_TIME
        if touching >> channel & 1:  # a sound channel pulls the rotor back, unless the load is too much for it
            error, largest = balance.force[channel], parameters.ki[channel] * parameters.max_current
            is_wrong, needed_time = abs(error) > largest / 2 and abs(balance.load[channel]) < largest / 4, _PINNED_TIME
        evidence = balance.evidence[channel] + math.copysign(BLOCK / needed_time[int(has_motion)], error)
        balance.evidence[channel] = evidence if is_wrong and evidence * error > 0 else 0.0
        balance.off_zero |= (abs(balance.evidence[channel]) > 1) << channel


@compiled
def _error(balance: ForceBalance, channel: int) -> float:
    """The residuals (N), referred to the sensors' planes."""
    if channel == AXIAL_CHANNEL:
        return _beyond_weight(balance, balance.residual[AXIAL_CHANNEL])
    error = 0.0
    for other in range(CHANNEL_COUNT):
        error += balance.sensors_from_bearings[channel, other] * balance.residual[other]
    return error


@compiled
def _beyond_weight(balance: ForceBalance, force: float) -> float:
    """A ramp at lift-off can pass for weight, so any force from none up to that counts as explained."""
    return force - clamp(force, min(balance.uncarried_weight, 0.0), max(balance.uncarried_weight, 0.0))


@compiled
def _is_unexplained(balance: ForceBalance, channel: int, load: float, has_motion: bool) -> bool:
    """A force as large as it takes to hold the rotor at a backup bearing. The vehicle would load both radial planes."""
    residual, pull = balance.force[channel] - load, balance.most_error[channel] / _MOST_ERROR
    # The force is the block's mean, and the load is that at its end.
    least = max(pull, balance.least_error[channel]) + abs(load) + abs(load - balance.last_load[channel])
    balance.last_load[channel] = load
    if channel == AXIAL_CHANNEL:
        return has_motion and abs(_beyond_weight(balance, residual)) > least
    return abs(residual) > least + (0.0 if has_motion else 2 * abs(balance.force[OTHER_PLANE[channel]]))


@compiled
def _lever(balance: ForceBalance, channel: int, other: int) -> float:
    """The most that a force or a moment alone puts on a channel, for each newton on another."""
    return max(balance.carried[channel] / balance.carried[other], 1.0)


@compiled
def _judge_slow_errors(balance: ForceBalance) -> None:
    balance.slightly_off = balance.far_off = 0
    for channel in range(CHANNEL_COUNT):
        least, other = balance.least_error[channel], OTHER_PLANE[channel]
        lever, margin = (0.0, _AXIAL_MARGIN) if channel == AXIAL_CHANNEL else (_lever(balance, channel, other), 0.0)
        lever *= _SAME_DIRECTION if balance.slow_error[channel] * balance.slow_error[other] > 0 else 1.0
        error = abs(balance.slow_error[channel]) - lever * abs(balance.slow_error[other])
        newest = abs(_error(balance, channel)) - lever * abs(_error(balance, other))
        if max(error, newest) < balance.most_error[channel]:
            size = (error - _LOAD_ERROR * abs(balance.load[channel])) / least - margin
            balance.slightly_off |= (size > _SLIGHTLY_OFF) << channel
            balance.far_off |= (size > _FAR_OFF) << channel


@compiled
def _is_off_zero(balance: ForceBalance, channel: int, error: float, speed: float) -> bool:
    """In a turn or on a ramp, a gyroscopic moment can shift the whole load to one plane, until the rotor slows."""
    others = 0.0
    for other in range(RADIAL_CHANNEL_COUNT):
        lever = _lever(balance, channel, other)
        others = max(others, lever * balance.peak[other] * (channel != AXIAL_CHANNEL and other != channel))
    tolerance = _LOAD_ERROR * abs(balance.load[channel]) + _OTHER_CHANNELS[int(balance.has_motion)] * others
    unmeasured = 0.0 if balance.has_motion else balance.gyroscopic_load[channel] * abs(speed)
    return balance.least_error[channel] + unmeasured + tolerance < error < balance.most_error[channel] + tolerance
