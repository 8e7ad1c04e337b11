"""The loop's three areas of memory, by who may write them. docs/architecture.md has the picture."""

from typing import Annotated, Final

import numpy as np

from flywheel_control.core.excitation import ExcitationRequest
from flywheel_control.core.gain_region import GainRegion
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.status import Status
from flywheel_control.records import Array, Record

RING_SAMPLES = 1 << 16


class _StatusBuffer(Record):
    version: int = 0
    slots: Array = np.zeros(2, Status.dtype)


class _MailboxBuffer(Record):
    version: int = 0
    slots: Array = np.zeros(2, Mailbox.dtype)


class _ExcitationBuffer(Record):
    version: int = 0
    slots: Array = np.zeros(2, ExcitationRequest.dtype)


class Published(Record):
    """Written by the loop's processes. Clients map it, and the ring of samples after it, read-only."""

    layout: Final[Annotated[bytes, "S16"]] = b""  # first, so that every version can tell another's memory
    rig_digest: Final[Annotated[bytes, "S16"]] = b""
    peer: Final[Annotated[bytes, "S24"]] = b""
    gain_region: Final[GainRegion]
    replaces_a_loop: Final[bool] = False
    loop_pid: int = 0  # 0 until the loop is ready
    standby_pid: int = 0
    rights_known: bool = False
    real_time: bool = False
    memory_locked: bool = False
    written: int = 0  # samples, since the loop started
    status: _StatusBuffer = _StatusBuffer()


class SharedMailbox(Record):
    """Written by clients. Every command to the loop is here."""

    requests: _MailboxBuffer = _MailboxBuffer()  # from bearing_controller
    excitation: _ExcitationBuffer = _ExcitationBuffer()  # from commissioning
    # Anyone may set these two, and nobody clears them.
    stop: bool = False  # spin down, land and end
    quit: bool = False  # end now
    black_box_failing: bool = False


class Private(Record):
    """Only the loop and its standby map it. So the standby carries on from the very sample at which the loop died."""

    serving: Array = np.zeros(8, np.uint64)  # a robust mutex, held by the thread that serves the link
    loop: ControlLoop
