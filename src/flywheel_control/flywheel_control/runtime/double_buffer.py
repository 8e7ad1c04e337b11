"""Passes a record between processes whole, with neither side waiting for the other.

There is one writer at a time. It fills the spare slot and then raises the version, so one that is killed half-way
leaves the last record as it was.
"""

from typing import Any, Protocol

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.memory_fence import fence
from flywheel_control.records import Array, Record


class DoubleBuffer(Protocol):
    version: int  # how many records have been written
    slots: Array  # two


@compiled
def spare_slot(buffer: DoubleBuffer) -> int:
    fence()
    return (buffer.version + 1) % 2


@compiled
def flip(buffer: DoubleBuffer) -> None:
    fence()
    buffer.version += 1


@compiled
def write(buffer: DoubleBuffer, record: Record) -> None:
    buffer.slots[spare_slot(buffer)] = record
    flip(buffer)


@compiled
def try_read(buffer: DoubleBuffer, copy: Array) -> int:
    """Copy the newest record into `copy[0]`, and give its version. -1 if a write meanwhile may have torn the copy."""
    version = buffer.version
    fence()
    copy[0] = buffer.slots[version % 2]
    fence()
    return version if buffer.version == version else -1


def read(buffer: DoubleBuffer) -> Any:
    copy = np.empty(1, buffer.slots.dtype)
    while try_read(buffer, copy) < 0:
        pass
    return copy[0]
