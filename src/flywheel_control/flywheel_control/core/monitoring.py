"""Runs the monitors: on each frame, before the controller's step, and after it."""

from flywheel_control.compiled import compiled
from flywheel_control.core import faults, handover
from flywheel_control.core.faults import Fault
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.monitors import (
    coil_check,
    force_balance,
    gyroscopic_speed,
    response_check,
    speed_bound,
    speed_check,
    suspicion,
    tilt_limit,
)
from flywheel_control.core.supervisor import is_down, is_levitated
from flywheel_control.link.frames import SensorFrame
from flywheel_control.machine.axes import CHANNEL_COUNT, RADIAL_BITS, TILT_X
from flywheel_control.records import Array

_PERMIT_RETURNS = 0.97  # of the permitted speed
_FASTEST = 1.25  # of the overspeed; the terms that grow with speed stop there


@compiled
def check_machine(loop: ControlLoop, frame: SensorFrame, dt: float) -> None:
    permit, down, encoder = loop.supervisor.spin_permit, is_down(loop.supervisor.state), loop.speed_check
    speed_check.step(encoder, loop.faults, frame, loop.order.continuous, permit, down, dt)
    coil_check.step(loop.coil_check, loop.faults, frame, loop.handover.expected_current, not down, dt)
    can_measure = _can_measure_speed(loop) and handover.is_calm(loop.handover)
    speed_bound.step(loop.speed_bound, encoder, permit, can_measure, loop.order.least_dt)
    faults.watch(loop.faults, Fault.OVERSPEED, encoder.speed > loop.parameters.overspeed and not encoder.isolated, dt)
    loop.too_fast = encoder.speed >= loop.tilt_limit.permitted_speed * (_PERMIT_RETURNS if loop.too_fast else 1.0)


@compiled
def probe(loop: ControlLoop, dt: float) -> None:
    """The small forces that test the displacement sensors and the encoder. Commissioning's own would mask them."""
    encoder, gyroscopic, parameters = loop.speed_check, loop.gyroscopic_speed, loop.parameters
    may_probe = loop.parameters.has_model and is_levitated(loop.supervisor) and loop.excitation.samples_left == 0
    may_probe &= loop.handover.calm_time > 0
    permit, wanted_up, uses_own = loop.supervisor.spin_permit, loop.supervisor.wanted_up, loop.choice.uses_own
    may_measure = may_probe and _can_measure_speed(loop)
    if not (may_measure and speed_bound.wants_measurement(loop.speed_bound, encoder, gyroscopic, permit, wanted_up)):
        gyroscopic_speed.stop(gyroscopic)
    else:
        if not gyroscopic.running:
            gyroscopic_speed.start(gyroscopic)
        gyroscopic_speed.set_amplitude(
            gyroscopic, loop.controller, uses_own, parameters, loop.unbalance.lag, signed_speed(loop)
        )

    # With any of these faults the permit is gone already, and the response would only name a sound sensor.
    has_cause = loop.touching != 0 or loop.coil_check.not_following != 0 or encoder.isolated
    if may_probe and not (has_cause or loop.virtual_sensor.running) and loop.inputs.continuous:
        check, sensors, balance = loop.response_check, loop.displacement_check, loop.force_balance
        response_check.step(
            check,
            parameters,
            sensors,
            balance,
            gyroscopic,
            loop.controller,
            uses_own,
            encoder.speed * encoder.direction,
            dt,
        )
    else:
        response_check.pause(loop.response_check)


@compiled
def probe_force(loop: ControlLoop, axis: int) -> float:
    return loop.response_check.probe.force[axis] + (loop.gyroscopic_speed.moment if axis == TILT_X else 0.0)


@compiled
def check_forces(loop: ControlLoop, frame: SensorFrame, current: Array, dt: float) -> None:
    """After the controller's step, by the currents that it has asked for."""
    parameters, balance, gyroscopic, encoder = (
        loop.parameters,
        loop.force_balance,
        loop.gyroscopic_speed,
        loop.speed_check,
    )
    displacement = loop.displacement_check.displacement
    if gyroscopic.running and gyroscopic_speed.step(
        gyroscopic, parameters, loop.inputs.position, displacement, current, dt
    ):
        speed_bound.take_measurement(loop.speed_bound, encoder, gyroscopic, loop.faults, loop.supervisor.spin_permit)
    if is_levitated(loop.supervisor) and force_balance.block_ends(balance, parameters, displacement, current, dt):
        force_balance.take_motion(balance, loop.feedforward, frame)
        if loop.coil_check.not_following == 0:
            force_balance.judge(balance, parameters, signed_speed(loop), loop.touching)
        tilt_limit.note(loop.tilt_limit, parameters, balance, encoder.speed)
    confirmed = loop.response_check.unresponsive | balance.off_zero
    if confirmed:
        faults.latch(loop.faults, Fault.DISPLACEMENT_SENSOR, confirmed)
    suspicion.step(loop.suspicion, balance, loop.response_check, loop.excitation.samples_left > 0, loop.faults, dt)
    _isolate_lost_channels(loop, current)


@compiled
def _isolate_lost_channels(loop: ControlLoop, current: Array) -> None:
    """One that presses the rotor against its backup bearing would burn its coil before a coast-down has ended."""
    sensors, unresponsive = loop.displacement_check, loop.response_check.unresponsive
    pinned = loop.touching & (loop.force_balance.off_zero | loop.coil_check.not_following)
    if unresponsive | pinned | sensors.faulty:
        sensors.isolated |= (unresponsive | pinned) & loop.coil_check.hot
        for channel in range(CHANNEL_COUNT):  # a weak sensor may still hold the rotor, so it is kept until it saturates
            sensors.isolated |= unresponsive & (abs(current[channel]) >= loop.parameters.max_current) << channel
            current[channel] *= not sensors.isolated >> channel & 1


@compiled
def _can_measure_speed(loop: ControlLoop) -> bool:
    """The gyroscopic measurement needs the four radial channels. It reads low by a clock that runs slow."""
    failed = failed_sensors(loop) | loop.coil_check.not_following | loop.touching
    return loop.parameters.has_model and not (failed & RADIAL_BITS or loop.order.time_lags)


@compiled
def failed_sensors(loop: ControlLoop) -> int:
    return loop.displacement_check.faulty | loop.response_check.unresponsive | loop.force_balance.off_zero


@compiled
def signed_speed(loop: ControlLoop) -> float:
    unobservable = speed_check.is_unobservable(loop.speed_check)
    fastest = loop.tilt_limit.rated_speed if unobservable else _FASTEST * loop.parameters.overspeed
    return loop.speed_check.direction * min(loop.speed_check.speed, fastest)
