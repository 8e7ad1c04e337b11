"""Feeds the virtual sensor, and decides when its estimate replaces a radial sensor's reading."""

import math

from flywheel_control.compiled import compiled, scaled
from flywheel_control.core import command_hold, monitoring, virtual_sensor
from flywheel_control.core.bearing_force import force_of
from flywheel_control.core.feedforward.housing_filter import housing_reading
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.monitors import displacement_check
from flywheel_control.core.monitors.force_balance import BLOCK
from flywheel_control.core.sample import Sample
from flywheel_control.core.supervisor import is_down, is_levitated
from flywheel_control.core.virtual_sensor import (
    ACCELERATION,
    HISTORY,
    INPUT_COUNT,
    TILT_RATE,
    UPPER_FORCE,
    UPPER_READING,
)
from flywheel_control.link.frames import HOUSING_MOTION_VALID, SensorFrame
from flywheel_control.machine.axes import AXIS_COUNT, RADIAL_BITS, RADIAL_CHANNEL_COUNT, TILT_X, TILT_Y, X, Y
from flywheel_control.records import Array

_LOAD_MEMORY = 2.0  # s, which is long beside a bump
_NEAR_BACKUP_BEARINGS = 0.3  # of the lift-off. The model knows no contact, so a landing ends without it.
_QUALIFICATION_TIME = 0.01  # s, for a sensor that returns
_TRANSFER_TIME = 0.002  # s
_MOST_TROUBLE = 0.05  # s
_NEAR_CURRENT_LIMIT = 0.9


@compiled
def step(loop: ControlLoop, sample: Sample, dt: float) -> None:
    """On each frame that is in order, after its readings have been checked."""
    sensor, check = loop.virtual_sensor, loop.displacement_check
    periods = max(round(dt / loop.parameters.period), 1)
    if sensor.states and (sensor.running or is_levitated(loop.supervisor)) and periods < HISTORY // 2:
        _record(loop, sample, periods)
    else:
        sensor.rows, sensor.averaged_time, sensor.running = 0, 0.0, False

    lost = check.lost & RADIAL_BITS
    sensor.sound_time = 0.0 if lost else sensor.sound_time + dt
    check.can_replace = virtual_sensor.can_start(sensor)
    if sensor.sound_time > _QUALIFICATION_TIME or is_down(loop.supervisor.state):
        check.replaced, sensor.running = 0, False
    elif check.replaced == 0 and check.can_replace:
        for channel in range(RADIAL_CHANNEL_COUNT):
            if lost == 1 << channel:
                check.replaced, sensor.trouble_time = lost, 0.0
                virtual_sensor.start(sensor, channel)
    if sensor.running:
        _stand_in(loop, sample.held, dt)
    elif loop.force_balance.time == 0 and sensor.rows and not (lost or sample.held):
        _average_load(loop)


@compiled
def _stand_in(loop: ControlLoop, held: bool, dt: float) -> None:
    """Once the rotor has been lost, the estimate would only press it against its backup bearing."""
    sensor, check = loop.virtual_sensor, loop.displacement_check
    reading = virtual_sensor.estimate(sensor, monitoring.signed_speed(loop))
    is_pressing = abs(loop.commanded[sensor.channel]) > _NEAR_CURRENT_LIMIT * loop.parameters.max_current
    sensor.trouble_time = max(sensor.trouble_time + (dt if is_pressing or loop.touching else -dt / 4), 0.0)
    sensor.running = (
        check.lost & RADIAL_BITS & ~check.replaced == 0
        and loop.supervisor.progress > _NEAR_BACKUP_BEARINGS
        and sensor.trouble_time < _MOST_TROUBLE
        and math.isfinite(reading)
    )
    if sensor.running and not held:
        displacement_check.substitute(check, sensor.channel, reading + _transfer_offset(sensor, reading, dt))


@compiled
def _transfer_offset(sensor: virtual_sensor.VirtualSensor, estimate: float, dt: float) -> float:
    """For a bumpless transfer. The rotor has moved unseen, and a step of that size would saturate every amplifier."""
    if math.isnan(sensor.offset):
        sensor.offset = virtual_sensor.last_reading(sensor) - estimate
    sensor.offset *= max(1 - dt / _TRANSFER_TIME, 0.0)
    return sensor.offset


@compiled
def _average_load(loop: ControlLoop) -> None:
    """At the end of each of the force balance's blocks. Three sensors cannot tell a steady load from a displacement."""
    sensor, residual = loop.virtual_sensor, loop.force_balance.residual
    sensor.averaged_time = min(sensor.averaged_time + BLOCK, _LOAD_MEMORY)
    for plane in range(2):
        load = -complex(residual[2 * plane], residual[2 * plane + 1])
        sensor.steady_load[plane] += scaled(load - sensor.steady_load[plane], BLOCK / sensor.averaged_time)


@compiled
def _record(loop: ControlLoop, sample: Sample, periods: int) -> None:
    """One row for each period since the last frame."""
    sensor, frame = loop.virtual_sensor, sample.frame
    before, row = sensor.history[(sensor.rows - 1) % HISTORY], sensor.history[(sensor.rows + periods - 1) % HISTORY]
    row[ACCELERATION], row[TILT_RATE] = _housing_motion(loop, frame)
    for plane in range(2):
        row[UPPER_FORCE + plane] = _coil_force(loop, plane, frame.current)
        row[UPPER_READING + plane] = complex(_reading(loop, sample, 2 * plane), _reading(loop, sample, 2 * plane + 1))
    if periods > 1:
        command_hold.recent_mean(loop.hold, loop.parameters.period, sensor.held_current)
    for missed in range(1, periods):
        between = sensor.history[(sensor.rows + missed - 1) % HISTORY]
        for column in range(INPUT_COUNT):
            between[column] = before[column] + scaled(row[column] - before[column], missed / periods)
        for plane in range(2):
            between[UPPER_READING + plane] = complex(math.nan, math.nan)
            if missed > 1:  # by then the bench holds the recent mean
                between[UPPER_FORCE + plane] = _coil_force(loop, plane, sensor.held_current)
    sensor.rows += periods


@compiled
def _reading(loop: ControlLoop, sample: Sample, channel: int) -> float:
    """An overtaken frame has not been checked. But without its readings, the estimate would diverge during a stall."""
    check = loop.displacement_check
    reading = sample.frame.displacement[channel] - check.centre[channel]
    is_usable = (sample.overtaken or not sample.held) and not check.lost >> channel & 1
    return reading if is_usable and abs(reading) <= check.reach[channel] else math.nan


@compiled
def _coil_force(loop: ControlLoop, plane: int, currents: Array) -> complex:
    return complex(_channel_force(loop, 2 * plane, currents), _channel_force(loop, 2 * plane + 1, currents))


@compiled
def _channel_force(loop: ControlLoop, channel: int, currents: Array) -> float:
    """Without the negative stiffness, which is in the model."""
    parameters, displacement = loop.parameters, loop.displacement_check.displacement[channel]
    is_possible = abs(currents[channel]) <= 2 * parameters.max_current  # false for NaN
    current = float(currents[channel]) if is_possible else loop.commanded[channel]
    return force_of(parameters, channel, displacement, current) - parameters.kx[channel] * displacement


@compiled
def _housing_motion(loop: ControlLoop, frame: SensorFrame) -> tuple[complex, complex]:
    """Its acceleration and the rate of its slope. Without housing sensors, they are the force balance's."""
    carried, motion = loop.force_balance.carried_force, loop.force_balance.motion
    is_valid = loop.feedforward.housing.confirmed and frame.flag_bits & HOUSING_MOTION_VALID != 0
    for axis in range(AXIS_COUNT):
        is_valid &= abs(housing_reading(frame, axis)) < loop.feedforward.housing_filter.largest[axis]  # false for NaN
    if is_valid:
        force, rate = frame.specific_force, frame.angular_rate
        return complex(force[X] - carried[X], force[Y] - carried[Y]), complex(float(rate[Y]), -float(rate[X]))
    return complex(motion[X] - carried[X], motion[Y] - carried[Y]), complex(motion[TILT_Y], -motion[TILT_X])
