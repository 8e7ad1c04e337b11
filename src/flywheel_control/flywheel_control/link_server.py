"""The compiled heart of the bearing loop: receive a frame, answer it, and write both to the ring."""

import numpy as np

from flywheel_control import link, udp
from flywheel_control.compiled import Array, Record, compiled
from flywheel_control.controller import MAILBOX, answer
from flywheel_control.loop_memory import collect, fence


@compiled
def serve(descriptor: int, controller: Record, header: Record, ring: Array) -> None:
    """Answer frames until `header.stop`."""
    frame, waiting = np.zeros(1, link.SENSOR_FRAME), np.zeros(1, link.SENSOR_FRAME)
    command, mailboxes = np.zeros(1, link.COMMAND_FRAME), np.zeros(2, MAILBOX)
    is_waiting = False
    while not header.stop:
        if is_waiting:
            frame[0] = waiting[0]
        elif not _receive_frame(descriptor, frame, True):
            fence()
            continue
        is_waiting = _receive_frame(descriptor, waiting, False)
        overtaken = is_waiting and link.sequence_step(frame[0].sequence, waiting[0].sequence) > 0

        collect(header, mailboxes)
        sample = ring[header.written % len(ring)]
        sample.frame = frame[0]
        answer(controller, mailboxes[0], sample, overtaken)
        # The ring comes first, so that a simulator that has its answer can count on the sample being there.
        fence()
        header.written += 1
        command[0] = sample.command
        udp.send(descriptor, command)


@compiled
def _receive_frame(descriptor: int, frame: Array, wait: bool) -> bool:
    return udp.receive(descriptor, frame, wait) == link.SENSOR_BYTES and frame[0].magic == link.SENSOR_MAGIC
