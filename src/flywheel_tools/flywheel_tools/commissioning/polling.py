"""Follows a running loop's samples."""

import time
from collections.abc import Iterator

from flywheel_control.records import Array
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_tools.commissioning.open_loop import PATIENCE
from flywheel_tools.terminal.errors import RunError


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
