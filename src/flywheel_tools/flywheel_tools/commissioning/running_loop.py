"""Follows a running loop's samples, and has it add test currents to its commands."""

import time
from collections.abc import Generator, Iterator
from typing import IO

from flywheel_control.core.excitation import ExcitationRequest
from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.records import Array
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.locks import claim
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_tools.commissioning.open_loop import PATIENCE
from flywheel_tools.terminal.errors import RunError

POLL_TIME = 0.02  # s


def poll(memory: LoopMemory, interval: float) -> Iterator[Array]:
    """After each interval (s), the samples that have come since the last; perhaps none."""
    heard_at = time.monotonic()
    while True:
        time.sleep(interval)
        if len(samples := memory.new_samples()):
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > PATIENCE:
            raise RunError("the bench has stopped sending frames")
        yield samples


def sole_right_to_excite(listen: Address) -> IO[str]:
    """A lock for the one writer that a request may have. It ends with its process."""
    if (lock := claim(f"excitation-{listen}")) is None:
        raise InputError(f"another measurement is running on {listen}")
    return lock


def play(memory: LoopMemory, request: ExcitationRequest) -> Generator[Array, None, None]:
    """The samples of one excitation, which fades out if the caller stops early.

    The loop counts the samples down, so the excitation ends even if this process does not live to end it.
    """
    arriving, requests = poll(memory, POLL_TIME), memory.mailbox.excitation
    # An earlier excitation, ours or a killed process's, must not pass for this one.
    double_buffer.write(requests, ExcitationRequest())
    while memory.status().excitation_serial != requests.version:
        next(arriving)
    memory.new_samples()
    try:
        double_buffer.write(requests, request)
        while memory.status().excitation_serial != requests.version:
            yield next(arriving)
        time.sleep(POLL_TIME)
        yield memory.new_samples()
    finally:
        double_buffer.write(requests, ExcitationRequest())
