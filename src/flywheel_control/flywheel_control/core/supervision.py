"""Tells the supervisor what the operator asks and the monitors find, and readies the other parts for each new state."""

from flywheel_control.compiled import compiled
from flywheel_control.core import controller, controller_choice, faults, monitoring, reference, supervisor
from flywheel_control.core.faults import Fault
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.monitors import clearance_check, force_balance, speed_bound, tilt_limit
from flywheel_control.core.sample import Sample
from flywheel_control.core.supervisor import Request, Situation, State, is_down, is_levitated
from flywheel_control.link.frames import AMPLIFIERS_ON, SensorFrame
from flywheel_control.machine.axes import AXIS_COUNT, CHANNEL_COUNT
from flywheel_control.memory_fence import fence


@compiled
def step(loop: ControlLoop, mailbox: Mailbox, sample: Sample, dt: float) -> None:
    machine, encoder, displacement = loop.supervisor, loop.speed_check, loop.displacement_check.displacement
    was_down, was_levitated = is_down(machine.state), is_levitated(machine)
    loop.touching = was_levitated * clearance_check.touching_channels(loop.clearance_check, loop.displacement_check)
    faults.watch_signals(loop.faults, Fault.TOUCHDOWN, loop.touching, dt)
    faults.watch_signals(loop.faults, Fault.DISPLACEMENT_SENSOR, monitoring.failed_sensors(loop), dt)

    is_new_request = mailbox.request_serial != loop.request_serial
    if is_new_request:
        sample.request = mailbox.request
    if sample.request == Request.RESET_FAULT:
        faults.reset(loop.faults)
        encoder.isolated &= not was_down
        tilt_limit.set_highest_rate(loop.tilt_limit, loop.parameters, 0.0)
    loop.inherits_spin_down |= sample.request == Request.LAND
    if was_down:
        _look_for_a_rotor_to_catch(loop, sample.frame)
    if encoder.found_spinning:  # a new loop carries on from where the last one left off
        encoder.found_spinning = False
        machine.wanted_up |= not loop.inherits_spin_down
        speed_bound.forget(loop.speed_bound)

    spinning = max(loop.speed_bound.bound, encoder.speed * encoder.turning) > encoder.landing_speed
    is_asked = was_down and not spinning and (machine.wanted_up or sample.request == Request.LEVITATE)
    may_lift = clearance_check.may_lift(loop.clearance_check, loop.faults, displacement, is_asked, dt)
    situation = Situation(
        request=int(sample.request),
        stopping=sample.stopping,
        faulted=loop.faults.latched != 0,
        spinning=spinning,
        slow=loop.speed_bound.may_land,
        too_fast=loop.too_fast,
        centred=loop.displacement_check.largest < loop.parameters.displacement_limit,
        may_lift=may_lift,
        may_touch=loop.suspicion.channels != 0,
    )
    supervisor.step(machine, situation, dt)
    if is_new_request:
        fence()  # a standby that takes over in mid-step must find the request either carried out or still waiting
        loop.request_serial = mailbox.request_serial

    if was_down and not is_down(machine.state):
        _start_lift_off(loop)
    elif was_levitated and machine.state == State.LANDING:
        reference.aim_at_backup_bearings(
            loop.reference, loop.parameters, loop.outputs.steady_force, loop.feedforward.force
        )
    elif is_down(machine.state) and not was_down:  # the next lift-off tests the sensors afresh
        force_balance.restart(loop.force_balance)
        loop.response_check.unresponsive = loop.displacement_check.isolated = 0


@compiled
def _start_lift_off(loop: ControlLoop) -> None:
    reference.start_from(loop.reference, loop.parameters, loop.displacement_check.displacement)
    if loop.handover.backup_time and loop.displacement_check.largest < loop.parameters.displacement_limit:
        loop.reference.origin[:] = 0.0  # where the backup controller is aiming
    controller.reset(loop.controller)
    controller_choice.restart(loop.choice)
    loop.allocation.expected_current[:] = 0.0
    for axis in range(AXIS_COUNT):
        loop.inputs.total_force[axis], loop.inputs.load_change[axis] = 0.0, loop.parameters.weight[axis]
        loop.inputs.excess[axis] = loop.outputs.steady_force[axis] = loop.feedforward.force[axis] = 0.0
    loop.inputs.continuous = loop.speed_bound.tested = False


@compiled
def _look_for_a_rotor_to_catch(loop: ControlLoop, frame: SensorFrame) -> None:
    """One that the last loop has left levitated may be spinning, whatever its encoder says."""
    if loop.speed_check.windows == 0 and frame.flag_bits & AMPLIFIERS_ON:
        carries_current = False
        for channel in range(CHANNEL_COUNT):
            carries_current |= abs(frame.current[channel]) > 0
        if carries_current and loop.displacement_check.largest < loop.parameters.excursion:
            speed_bound.forget(loop.speed_bound)
