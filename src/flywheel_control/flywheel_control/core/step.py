"""The control step. The live loop, the topics loop, the offline simulator and the replay all call it."""

import math

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.core import (
    command_hold,
    controller,
    controller_choice,
    excitation,
    faults,
    frame_order,
    gain_guard,
    handover,
    monitoring,
    own_controller,
    reference,
    sensor_loss,
    supervision,
)
from flywheel_control.core.allocation import allocate
from flywheel_control.core.faults import Fault
from flywheel_control.core.feedforward import imu_intake, load_observer, selection, synchronous, unbalance
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.monitors import displacement_check, response_check, response_probe, ringing, speed_check
from flywheel_control.core.sample import Sample
from flywheel_control.core.supervisor import Request, State, is_down, is_levitated
from flywheel_control.link.frames import (
    COMMAND_MAGIC,
    ENABLE_AMPLIFIERS,
    FIELD_SHIFT,
    HAS_CORE,
    HOLD_WINDOW,
    SPIN_PERMIT,
    SensorFrame,
)
from flywheel_control.machine.axes import AXIAL_CHANNEL, AXIS_COUNT, CHANNEL_COUNT, GROUP_COUNT

_RECOVERY_TIME = 1.0  # s on fallback gains, after an excursion or the loss of a source of feedforward
_CLEAR_OF_BACKUP_BEARINGS = 0.25  # of the lift-off
_GAP = 1.5  # periods
_LONGEST_BRIDGE = 0.006  # s under the backup controller, after which what the loop remembers of the motion is stale
_LONGEST_UNHEARD = 0.02  # s for which the user's controller runs on while the backup controller is acting
_LOOP_RESTART = Fault.LOOP_RESTART.value


@compiled
def control_step(loop: ControlLoop, mailbox: Mailbox, sample: Sample, overtaken: bool) -> None:
    """Fill in the rest of a sample from its frame. `overtaken` says that a newer frame is already waiting."""
    frame, command, period = sample.frame, sample.command, loop.parameters.period
    if not loop.parameters.has_axial:
        frame.displacement[AXIAL_CHANNEL] = loop.displacement_check.centre[AXIAL_CHANNEL]
        frame.current[AXIAL_CHANNEL] = 0.0
    sample.overtaken, sample.stopping = overtaken, mailbox.stop
    sample.request, sample.took_gains, sample.took_imu = Request.NONE, False, False
    dt = frame_order.elapsed(loop.order, loop.faults, frame, period)
    sample.in_order = dt > 0
    if sample.in_order:
        loop.since_step += dt
        loop.inputs.continuous &= loop.order.continuous
        handover.step(loop.handover, loop.parameters, loop.faults, frame, loop.commanded, dt)
        monitoring.check_machine(loop, frame, dt)
        imu_intake.step(loop.imu_intake, loop.feedforward.imu_predictor, loop.parameters, mailbox, sample, dt)
    if overtaken or not sample.in_order:
        faults.count(loop.faults, Fault.LATE_FRAME, 1)
        sample.held = True
    else:
        check, levitated = loop.displacement_check, is_levitated(loop.supervisor)
        sample.held = not displacement_check.is_usable(check, loop.faults, frame, levitated, dt, loop.since_step)
    if sample.in_order:
        sensor_loss.step(loop, sample, dt)

    sample.excited = False
    if sample.held:
        command_hold.recent_mean(loop.hold, period, command.current)
    else:
        dt, loop.since_step = loop.since_step, 0.0
        loop.inputs.continuous &= dt <= _LONGEST_BRIDGE or not handover.has_taken_over(loop.handover)
        supervision.step(loop, mailbox, sample, dt)
        _feed_forward(loop, frame, dt)
        _schedule(loop, mailbox, sample, dt)
        monitoring.probe(loop, dt)
        if not is_down(loop.supervisor.state):
            _control(loop, sample, dt)
        _excite(loop, sample)
        if is_down(loop.supervisor.state):
            command.current[:] = 0.0
        command.current[AXIAL_CHANNEL] *= loop.parameters.has_axial
        monitoring.check_forces(loop, frame, command.current, dt)
        command_hold.remember(loop.hold, command.current, period)
    _complete(loop, sample)


@compiled
def _note_currents(loop: ControlLoop, frame: SensorFrame, is_gap: bool) -> None:
    if is_gap and loop.handover.backup_time == 0:  # over which a plain bench has held the recent mean
        command_hold.recent_mean(loop.hold, loop.parameters.period, loop.flowed)
        return
    for channel in range(CHANNEL_COUNT):
        is_possible = abs(frame.current[channel]) <= 2 * loop.parameters.max_current  # false for NaN
        loop.flowed[channel] = frame.current[channel] if is_possible else loop.commanded[channel]


@compiled
def _is_excursion(loop: ControlLoop) -> bool:
    return is_levitated(loop.supervisor) and loop.displacement_check.largest > loop.parameters.excursion


@compiled
def _feed_forward(loop: ControlLoop, frame: SensorFrame, dt: float) -> None:
    feedforward, parameters, before = loop.feedforward, loop.parameters, loop.feedforward.in_use
    is_gap, levitated = dt > _GAP * parameters.period, is_levitated(loop.supervisor)
    is_excursion = _is_excursion(loop)
    _note_currents(loop, frame, is_gap)
    may_touch = loop.supervisor.progress < _CLEAR_OF_BACKUP_BEARINGS or is_down(loop.supervisor.state)
    disturbed = (is_gap and dt > HOLD_WINDOW / 2) or is_excursion or may_touch or handover.has_taken_over(loop.handover)
    speed, probe = monitoring.signed_speed(loop), response_probe.axial_current(loop.response_check.probe, parameters)
    rings = ringing.step(loop.ringing, loop.faults, loop.flowed, probe, loop.guard.gains, speed, disturbed, dt)

    if not levitated or not loop.inputs.continuous:
        selection.pause(feedforward)
    elif is_excursion or rings:
        selection.isolate(feedforward, parameters, loop.outputs.steady_force, loop.faults)
    elif selection.feed(feedforward, parameters, loop.outputs.steady_force, loop.faults, frame, speed, dt):
        response_check.alert(loop.response_check)  # the displacement sensors may be the ones that are wrong
    loop.recovery_time = _RECOVERY_TIME if is_excursion or feedforward.in_use < before else loop.recovery_time - dt


@compiled
def _schedule(loop: ControlLoop, mailbox: Mailbox, sample: Sample, dt: float) -> None:
    guard, speed = loop.guard, loop.speed_check.speed
    if mailbox.gains_serial != loop.gains_serial and sample.frame.time_ns >= mailbox.gains_due_ns:
        loop.gains_serial, sample.took_gains = mailbox.gains_serial, True
        gain_guard.copy_request(sample.requested, mailbox.gains)
        if not gain_guard.request(guard, loop.gain_region, mailbox.gains, speed):
            faults.count(loop.faults, Fault.REJECTED_GAINS, 1)
    # A rotor in trouble needs the stiff gains, and a measurement needs steady ones.
    if loop.faults.latched or loop.recovery_time > 0 or loop.excitation.samples_left > 0 or loop.choice.has_own:
        gain_guard.fall_back(guard)
    is_burst = gain_guard.is_burst_loss(
        guard, dt > _GAP * loop.parameters.period and not sample.frame.flag_bits & HAS_CORE, dt
    )
    ceiling = loop.ringing.lowest_ceiling if is_burst else loop.ringing.ceiling
    speed_is_known = not speed_check.is_unobservable(loop.speed_check)
    gain_guard.step(guard, loop.gain_region, loop.feedforward.in_use, ceiling, speed, dt)
    if not speed_is_known:
        gain_guard.allow_for_unknown_speed(guard, loop.gain_region)
    controller.schedule(loop.controller, guard.gains, monitoring.signed_speed(loop), speed_is_known)
    if loop.choice.has_own:
        _choose_controller(loop, is_burst or not speed_is_known, dt)


@compiled
def _choose_controller(loop: ControlLoop, is_in_trouble: bool, dt: float) -> None:
    """The one that takes over starts from the other's steady force and once-a-turn orbit."""
    is_calm = is_levitated(loop.supervisor) and loop.handover.backup_time < _LONGEST_UNHEARD
    is_in_trouble |= loop.faults.latched != 0 or monitoring.failed_sensors(loop) != 0 or loop.virtual_sensor.running
    is_in_trouble |= ringing.holds_gains_down(loop.ringing, loop.gain_region)
    speed = monitoring.signed_speed(loop)
    if controller_choice.step(loop.choice, loop.faults, is_calm, _is_excursion(loop), is_in_trouble, speed, dt):
        loop.inputs.continuous = False
        if loop.choice.uses_own:
            copy_into(loop.own_notch.orbits, loop.notch.orbits)
        else:
            copy_into(loop.notch.orbits, loop.own_notch.orbits)
            controller.reset(loop.controller)
            copy_into(loop.inputs.load_change, loop.outputs.steady_force)


@compiled
def _control(loop: ControlLoop, sample: Sample, dt: float) -> None:
    parameters, inputs, outputs = loop.parameters, loop.inputs, loop.outputs
    displacement, speed, angle = loop.displacement_check.displacement, monitoring.signed_speed(loop), sample.frame.angle
    centred = reference.centring(loop.supervisor.progress)
    learns = centred == 1 and math.isfinite(angle) and loop.speed_check.turning and not loop.allocation.saturated
    angle = angle if math.isfinite(angle) else 0.0
    uses_own = loop.choice.uses_own
    notch = loop.own_notch if uses_own else loop.notch
    synchronous.step(notch, displacement, speed * learns, angle, parameters.period)
    displacement, compensates = notch.displacement, learns and not (uses_own or synchronous.rejects(notch, speed))
    unbalance.step(loop.unbalance, loop.controller, parameters, inputs.error, speed * compensates, angle)

    reference.compare(loop.reference, parameters, centred, displacement, inputs)
    copy_into(inputs.feedforward, loop.feedforward.force)
    inputs.dt, inputs.recovering = dt, loop.recovery_time > 0
    handover.track(loop.handover, parameters, displacement, inputs)
    if uses_own:
        own_controller.schedule(loop.own_controller, speed)
        own_controller.step(loop.own_controller, parameters, inputs, outputs)
    else:
        controller.step(loop.controller, inputs, outputs)
    inputs.continuous = True

    for axis in range(AXIS_COUNT):
        inputs.load_change[axis] = 0.0
        added = inputs.feedforward[axis] + loop.unbalance.force[axis] + monitoring.probe_force(loop, axis)
        inputs.total_force[axis] = outputs.force[axis] + added
    allocate(loop.allocation, parameters, inputs, displacement, sample.command.current)
    if loop.feedforward.housing.confirmed or loop.feedforward.imu.confirmed:
        load_observer.step(loop.feedforward.observer, parameters, inputs, outputs, displacement, loop.flowed, speed)


@compiled
def _excite(loop: ControlLoop, sample: Sample) -> None:
    if loop.excitation.samples_left > 0:
        is_centred = loop.displacement_check.largest < loop.parameters.displacement_limit
        sample.excited = loop.supervisor.state == State.LEVITATING and is_centred
        if sample.excited:
            excitation.add(loop.excitation, sample.frame.sequence, loop.parameters.max_current, sample.command.current)
        else:
            loop.excitation.samples_left = 0


@compiled
def _complete(loop: ControlLoop, sample: Sample) -> None:
    command, feedforward = sample.command, loop.feedforward
    command.magic, command.sequence, command.flag_bits = COMMAND_MAGIC, sample.frame.sequence, 0
    if not is_down(loop.supervisor.state):
        command.flag_bits |= ENABLE_AMPLIFIERS
    if loop.supervisor.spin_permit and not (sample.stopping or loop.faults.latched):
        command.flag_bits |= SPIN_PERMIT
    if sample.frame.flag_bits & HAS_CORE:
        command.flag_bits |= loop.displacement_check.faulty << FIELD_SHIFT
    copy_into(loop.commanded, command.current)
    for group in range(GROUP_COUNT):
        copy_into(sample.gains[group], loop.guard.gains[group])
    sample.state, sample.speed, sample.latched_faults = (
        loop.supervisor.state,
        loop.speed_check.speed,
        loop.faults.latched,
    )
    sample.unrepeatable = sample.excited or loop.excitation.samples_left > 0 or loop.faults.counts[_LOOP_RESTART] > 0
    sample.probing, sample.fallback = (
        loop.response_check.running,
        loop.guard.is_on_fallback and not loop.choice.uses_own,
    )
    sample.source, sample.imu_age = feedforward.in_use, feedforward.imu_predictor.age
    copy_into(sample.imu, loop.imu_intake.newest)
    copy_into(
        sample.feedforward_gain, feedforward.housing.gain if feedforward.housing.healthy else feedforward.imu.gain
    )
