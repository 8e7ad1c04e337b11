"""The compiled thread of the bearing loop: receive a frame, take the control step, publish it, and send the command."""

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.core import excitation
from flywheel_control.core.excitation import FADE_SAMPLES, PERIOD_SAMPLES, Excitation
from flywheel_control.core.faults import Fault, Faults, count
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.status import fill_status
from flywheel_control.core.step import control_step
from flywheel_control.link import udp
from flywheel_control.link.frames import COMMAND_DTYPE, SENSOR_BYTES, SENSOR_DTYPE, SENSOR_MAGIC, sequence_step
from flywheel_control.memory_fence import fence
from flywheel_control.records import Array, Record
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import Private, Published, SharedMailbox
from flywheel_control.runtime.real_time import hold_until_thread_ends

_ROWS_PER_FRAME = 64  # of an excitation: a fraction of a microsecond's copying


class ExcitationCopy(Record):
    version: int = 0
    rows: int = 0  # so far


_MAILBOX, _COPY = Mailbox.dtype, ExcitationCopy.dtype


@compiled
def serve(
    descriptor: int, private: Private, shared: SharedMailbox, published: Published, ring: Array, pid: int
) -> None:
    """Wait until no other thread is serving, then serve the link until `shared.quit`."""
    frame, waiting, command = np.zeros(1, SENSOR_DTYPE), np.zeros(1, SENSOR_DTYPE), np.zeros(1, COMMAND_DTYPE)
    mailbox, scratch, copying = np.zeros(1, _MAILBOX), np.zeros(1, _MAILBOX), np.zeros(1, _COPY)
    loop, is_waiting, version = private.loop, False, -1
    hold_until_thread_ends(private.serving)
    if shared.quit:
        return
    count(loop.faults, Fault.LOOP_RESTART, published.loop_pid != 0)
    published.loop_pid = pid
    while version < 0:
        version = double_buffer.try_read(shared.requests, mailbox)

    while not shared.quit:
        if is_waiting:
            frame[0] = waiting[0]
        elif not _receive_frame(descriptor, frame, loop.faults, True):
            publish_status(published, loop, mailbox[0])  # a malformed frame counts too
            continue
        is_waiting = _receive_frame(descriptor, waiting, loop.faults, False)
        overtaken = is_waiting and sequence_step(frame[0].sequence, waiting[0].sequence) > 0

        newer = double_buffer.try_read(shared.requests, scratch) if shared.requests.version != version else -1
        if newer >= 0:
            mailbox[0], version = scratch[0], newer
        mailbox[0].stop = shared.stop
        sample = ring[published.written % len(ring)]
        sample.frame = frame[0]
        control_step(loop, mailbox[0], sample, overtaken)
        # Publishing comes first, so that a simulator that has its command can count on the sample being there.
        publish_status(published, loop, mailbox[0])
        published.written += 1
        command[0] = sample.command
        udp.send(descriptor, command)
        take_excitation(shared, loop.excitation, copying[0])  # after the command, which so never waits for it


@compiled
def publish_status(published: Published, loop: ControlLoop, mailbox: Mailbox) -> None:
    fill_status(published.status.slots[double_buffer.spare_slot(published.status)], loop, mailbox)
    double_buffer.flip(published.status)


@compiled
def take_excitation(shared: SharedMailbox, running: Excitation, copying: ExcitationCopy) -> None:
    """Once a frame. A new request fades the present excitation out, is copied part by part, and then starts."""
    version = shared.excitation.version
    if version == running.serial:
        return
    running.samples_left = min(running.samples_left, FADE_SAMPLES)
    if running.samples_left > 0:
        return
    if version != copying.version:
        copying.version, copying.rows = version, 0
    fence()
    request, end = shared.excitation.slots[version % 2], min(copying.rows + _ROWS_PER_FRAME, PERIOD_SAMPLES)
    for row in range(copying.rows, end):
        copy_into(running.waves[row], request.waves[row])
    copying.rows, samples = end, request.samples
    fence()
    if end == PERIOD_SAMPLES and shared.excitation.version == version:
        excitation.start(running, samples, version)


@compiled
def _receive_frame(descriptor: int, frame: Array, faults: Faults, wait: bool) -> bool:
    length = udp.receive(descriptor, frame, wait)
    is_frame = length == SENSOR_BYTES and frame[0].magic == SENSOR_MAGIC
    count(faults, Fault.MALFORMED_FRAME, length >= 0 and not is_frame)
    return is_frame
