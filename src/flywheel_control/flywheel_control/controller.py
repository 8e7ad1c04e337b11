"""One sensor frame in, one command out. The live loop, the topics loop and the offline simulator all call `answer`."""

import math

from flywheel_control import command_hold, frame_order, gain_guard, law, link, supervisor
from flywheel_control.compiled import Array, Record, all_finite, compiled, new_record, record_type
from flywheel_control.gain_set import GAIN_SET, checked_gain_set
from flywheel_control.rig import Rig
from flywheel_control.supervisor import State

# What the controller is asked. A request for gains is new when its serial number is, and waits for its bench time.
MAILBOX = record_type(gains=("f8", law.GAINS_SHAPE), gains_serial="u8", gains_due_ns="u8", levitate="?")

# What the controller saw and did in one sample.
SAMPLE = record_type(
    gains=("f8", law.GAINS_SHAPE),
    rejected_gains="u8",
    lost_frames="u8",
    held_frames="u8",
    frame=link.SENSOR_FRAME,
    command=link.COMMAND_FRAME,
    state="u1",
    fallback="?",
)

CONTROLLER = record_type(
    law_parameters=law.LAW_PARAMETERS,
    gain_set=GAIN_SET,
    offset_limit="f8",
    order=frame_order.FRAME_ORDER,
    supervisor=supervisor.SUPERVISOR,
    guard=gain_guard.GUARD_STATE,
    law=law.LAW_STATE,
    hold=command_hold.COMMAND_HOLD,
    speed="f8",
    gains_serial="u8",
    held_frames="u8",
)


def new_controller(rig: Rig) -> Record:
    return new_record(
        CONTROLLER,
        law_parameters=law.law_parameters(rig),
        gain_set=checked_gain_set(rig),
        offset_limit=rig.offset_limit_m,
    )


@compiled
def answer(controller: Record, mailbox: Record, sample: Record, overtaken: bool) -> None:
    """Fill in the rest of a sample from its frame. `overtaken` says that a newer frame is already waiting."""
    frame, command, period = sample.frame, sample.command, controller.law_parameters.period
    usable = not overtaken and all_finite(frame.displacement)
    dt = frame_order.elapsed(controller.order, frame, period) if usable else 0.0
    if dt > 0:
        _control(controller, mailbox, frame, dt, command.current)
        command_hold.remember(controller.hold, command.current, period)
    else:
        controller.held_frames += 1
        command_hold.recent_mean(controller.hold, period, command.current)

    command.magic, command.sequence, command.flag_bits = link.COMMAND_MAGIC, frame.sequence, 0
    if controller.supervisor.state != State.LANDED:
        command.flag_bits |= link.ENABLE_AMPLIFIERS
    if controller.supervisor.spin_permit:
        command.flag_bits |= link.SPIN_PERMIT
    _describe(controller, sample)


@compiled
def answer_block(controller: Record, mailbox: Record, samples: Array) -> None:
    for index in range(len(samples)):
        answer(controller, mailbox, samples[index], False)


@compiled
def _control(controller: Record, mailbox: Record, frame: Record, dt: float, current: Array) -> None:
    if math.isfinite(frame.speed):
        controller.speed = frame.speed
    if mailbox.gains_serial != controller.gains_serial and frame.time_ns >= mailbox.gains_due_ns:
        controller.gains_serial = mailbox.gains_serial
        gain_guard.request(controller.guard, controller.gain_set, mailbox.gains, controller.speed)
    gain_guard.step(controller.guard, controller.gain_set, controller.speed, dt)

    was_landed = controller.supervisor.state == State.LANDED
    centred = link.offset(frame.displacement) < controller.offset_limit
    supervisor.step(controller.supervisor, mailbox.levitate, centred, dt)
    if controller.supervisor.state == State.LANDED:
        for channel in range(5):
            current[channel] = 0.0
        return
    if was_landed:
        law.start(controller.law, controller.law_parameters, frame.displacement)
    controller.law.has_position &= controller.order.continuous
    centring = supervisor.centring(controller.supervisor)
    gains = controller.guard.gains
    law.step(controller.law, controller.law_parameters, frame.displacement, centring, gains, dt, current)


@compiled
def _describe(controller: Record, sample: Record) -> None:
    for group in range(3):
        for term in range(2):
            sample.gains[group, term] = controller.guard.gains[group, term]
    sample.state = controller.supervisor.state
    sample.fallback = controller.guard.time_left == 0
    sample.rejected_gains = controller.guard.rejected
    sample.lost_frames = controller.order.lost
    sample.held_frames = controller.held_frames
