"""A bearing loop as other processes see it: its status and samples to read, and its mailbox to write.

The loop's processes hold a lock on the memory's file, so a file that a killed loop has left is seen to be stale.
"""

import fcntl
import hashlib
import mmap
import os
import tempfile
import time
from pathlib import Path
from typing import IO, Self

import numpy as np

from flywheel_control.compiled import bound, compiled
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.sample import Sample
from flywheel_control.core.status import Status
from flywheel_control.core.supervisor import Request
from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.memory_fence import fence
from flywheel_control.records import AnyRecord, Array
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import RING_SAMPLES, Published, SharedMailbox
from flywheel_control.runtime.locks import private_folder, try_lock
from flywheel_control.runtime.quick_fields import with_quick_fields

_LAYOUT = repr((Published.dtype, SharedMailbox.dtype, Sample.dtype, RING_SAMPLES))
LAYOUT_DIGEST = hashlib.sha256(_LAYOUT.encode()).hexdigest()[:16].encode()
_SAMPLE_BYTES = Sample.dtype.itemsize
_RING_END = Published.dtype.itemsize + RING_SAMPLES * _SAMPLE_BYTES
_MAILBOX_START = -(-_RING_END // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY


def memory_path(listen: Address) -> Path:
    return private_folder() / f"loop-{listen}"


def map_record(descriptor: int, kind: type[AnyRecord], start: int = 0, *, writable: bool) -> AnyRecord:
    return _map(descriptor, kind.dtype.itemsize, start, writable).view(with_quick_fields(kind.dtype))[0]


def _map(descriptor: int, size: int, start: int, writable: bool) -> Array:
    rights = mmap.PROT_READ | mmap.PROT_WRITE * writable
    return np.frombuffer(
        mmap.mmap(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE, rights, offset=start), np.uint8
    )


class LoopMemory:
    def __init__(self, file: IO[bytes], *, for_the_loop: bool = False) -> None:
        self.file = file
        self.published = map_record(file.fileno(), Published, writable=for_the_loop)
        ring = _map(file.fileno(), _RING_END, 0, for_the_loop)[Published.dtype.itemsize :]
        self.ring, self._ring_bytes = ring.view(Sample.dtype), ring.data
        self.mailbox = map_record(file.fileno(), SharedMailbox, _MAILBOX_START, writable=True)
        self._written = bound(samples_written, self.published)
        self._read = self.written

    @classmethod
    def create(cls, listen: Address, published: Published) -> Self:
        """For whoever has bound `listen`. The lock lasts while any process has this very file object's descriptor."""
        file = tempfile.NamedTemporaryFile(dir=private_folder(), delete=False)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        os.posix_fallocate(file.fileno(), 0, _MAILBOX_START + SharedMailbox.dtype.itemsize)
        os.pwrite(file.fileno(), np.array([published]).tobytes(), 0)
        with Path(file.name).replace(memory_path(listen)).open("r+b") as unlocked:  # a mapping would keep the lock too
            memory = cls(unlocked, for_the_loop=True)
        memory.file = file
        return memory

    @classmethod
    def attach(cls, listen: Address) -> Self | None:
        """The memory of the living loop on that address, once it is ready. Reading starts with its next sample."""
        try:
            file = memory_path(listen).open("r+b")
        except FileNotFoundError:
            return None
        if try_lock(file, fcntl.LOCK_SH):
            file.close()
            return None
        if file.read(len(LAYOUT_DIGEST)) != LAYOUT_DIGEST:
            file.close()
            raise InputError(f"the loop on {listen} belongs to another version of this software; stop it with that one")
        memory = cls(file)
        while not memory.published.loop_pid:
            if not memory.loop_is_alive():
                return None
            time.sleep(0.01)
        return memory

    def check_serves(self, rig_digest: str, peer: Address) -> None:
        if self.published.rig_digest.decode() != rig_digest:
            raise InputError(
                "the loop on that address is running another rig; give the same rig file, or stop it first"
            )
        if (served := self.published.peer.decode()) != str(peer):
            raise InputError(f"the loop on that address is serving the peer {served}, not {peer}")

    def loop_is_alive(self) -> bool:
        return not try_lock(self.file, fcntl.LOCK_SH)

    def status(self) -> Status:
        """As of the newest sample, and with a stop that no frame has yet carried out."""
        status: Status = double_buffer.read(self.published.status)
        status.stopping = self.mailbox.stop
        return status

    def land_is_pending(self) -> bool:
        requests: Mailbox = double_buffer.read(self.mailbox.requests)
        return bool(requests.request == Request.LAND and requests.request_serial != self.status().request_serial)

    @property
    def written(self) -> int:
        return self._written()

    def new_samples(self) -> Array:
        """A copy of the samples since the last call. A reader that falls a whole ring behind loses the oldest."""
        first, self._read = self._read, self._written()
        return self.samples(first, self._read)

    def samples(self, first: int, end: int) -> Array:
        """Those from `first` up to `end` that the ring still holds."""
        first = max(first, end - RING_SAMPLES, 0)
        start = first % RING_SAMPLES * _SAMPLE_BYTES
        stop = start + max(end - first, 0) * _SAMPLE_BYTES
        copy = bytearray(self._ring_bytes[start:stop])  # NumPy would copy records field by field
        if stop > len(self._ring_bytes):
            copy += self._ring_bytes[: stop - len(self._ring_bytes)]
        overwritten = self._written() + 1 - RING_SAMPLES - first
        samples = np.frombuffer(copy, Sample.dtype)
        return samples[overwritten:] if overwritten > 0 else samples


@compiled
def samples_written(published: Published) -> int:
    fence()
    written = published.written
    fence()
    return written
