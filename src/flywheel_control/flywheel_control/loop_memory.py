"""The shared memory between the bearing loop and its nodes: a mailbox to the loop, and a ring of every sample from it.

Neither side ever waits for the other. The loop holds a lock on the file while it lives, so a file left by a killed
loop is seen to be stale.
"""

import fcntl
import hashlib
import mmap
import os
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from flywheel_control.compiled import Array, Record, compiled, record_type
from flywheel_control.config import InputError
from flywheel_control.controller import MAILBOX, SAMPLE
from flywheel_control.udp import Address

RING_SAMPLES = 1 << 16

HEADER = record_type(
    layout="S16",
    rig_fingerprint="S16",
    peer="S24",
    written="i8",  # samples, since the loop started
    mailbox_version="u8",  # odd while the mailbox is being written
    mailbox=MAILBOX,
    stop="?",
)

_LAYOUT = hashlib.sha256(repr((HEADER, SAMPLE, RING_SAMPLES)).encode()).hexdigest()[:16].encode()
_SIZE = HEADER.itemsize + RING_SAMPLES * SAMPLE.itemsize


def private_folder() -> Path:
    folder = Path("/dev/shm") / f"flywheel-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(f"{folder}: expected a folder that only this user can enter; remove it")
    return folder


def try_lock(file: IO[Any], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _path(listen: Address) -> Path:
    return private_folder() / f"loop-{listen.host}-{listen.port}"


class LoopMemory:
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path = file, path
        memory = mmap.mmap(file.fileno(), _SIZE)
        self.header: Record = np.frombuffer(memory, HEADER, 1).view(np.recarray)[0]
        self.ring = np.frombuffer(memory, SAMPLE, RING_SAMPLES, HEADER.itemsize)
        self._read = 0

    @classmethod
    def create(cls, listen: Address, peer: Address, rig_fingerprint: str) -> "LoopMemory":
        """For the loop that has bound `listen`."""
        file = tempfile.NamedTemporaryFile(dir=private_folder(), delete=False)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        os.posix_fallocate(file.fileno(), 0, _SIZE)
        memory = cls(file, _path(listen))
        memory.ring.view(np.uint8).fill(0)  # no page faults later
        memory.header.layout, memory.header.rig_fingerprint, memory.header.peer = _LAYOUT, rig_fingerprint, str(peer)
        Path(file.name).replace(memory._path)
        return memory

    @classmethod
    def attach(cls, listen: Address) -> "LoopMemory | None":
        """The memory of the living loop on that address, if there is one. Reading starts with its next sample."""
        path = _path(listen)
        try:
            file = path.open("r+b")
        except FileNotFoundError:
            return None
        if try_lock(file, fcntl.LOCK_SH):
            file.close()
            return None
        if file.read(len(_LAYOUT)) != _LAYOUT:
            file.close()
            raise InputError(f"the loop on {listen} belongs to another version of this software; stop it with that one")
        memory = cls(file, path)
        memory._read = int(memory.header.written)
        return memory

    def loop_is_alive(self) -> bool:
        return not try_lock(self._file, fcntl.LOCK_SH)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def new_samples(self) -> Array:
        """A copy of the samples since the last call. A reader that falls a whole ring behind loses the oldest."""
        first, self._read = self._read, _written(self.header)
        return self.samples(first, self._read)

    def samples(self, first: int, end: int) -> Array:
        """Those from `first` up to `end` that the ring still holds."""
        first = max(first, end - RING_SAMPLES, 0)
        samples = self.ring.take(np.arange(first, end) % RING_SAMPLES)
        return samples[max(_written(self.header) + 1 - RING_SAMPLES - first, 0) :]


def _fence(typing_context: Any) -> Any:
    """Keeps the compiler and the processor from moving reads and writes across this point."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.void(), generate


fence: Any = intrinsic(_fence)


@compiled
def _written(header: Record) -> int:
    fence()
    written = header.written
    fence()
    return written


@compiled
def post(header: Record, mailbox: Record) -> None:
    """Write the mailbox. Right also after a writer that was killed half-way."""
    header.mailbox_version |= np.uint64(1)
    fence()
    header.mailbox = mailbox
    fence()
    header.mailbox_version += np.uint64(1)


@compiled
def collect(header: Record, copies: Array) -> None:
    """Update `copies[0]` from the mailbox, unless it is being written. `copies[1]` is scratch space."""
    version = header.mailbox_version
    fence()
    copies[1] = header.mailbox
    fence()
    if version & np.uint64(1) == 0 and header.mailbox_version == version:
        copies[0] = copies[1]
