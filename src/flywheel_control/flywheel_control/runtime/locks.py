"""The user's private folder in shared memory, and the locks in it that keep two processes from one job."""

import contextlib
import fcntl
import itertools
import os
import random
import socket
from pathlib import Path
from typing import IO, Any

from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address

_SPARE_PORTS = range(61000, 65536)  # above those that Linux hands out, one of which a starting node might be given
_held_for_life: list[IO[str]] = []


def private_folder() -> Path:
    folder = Path("/dev/shm") / f"flywheel-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(f"{folder}: expected a folder that only this user can enter; remove it")
    return folder


def try_lock(file: IO[Any], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def claim(name: str) -> IO[str] | None:
    """A lock that lasts until it is closed or the process ends. None if another process has it."""
    lock = (private_folder() / f"{name}.lock".replace("/", "-")).open("w")
    if try_lock(lock, fcntl.LOCK_EX):
        return lock
    lock.close()
    return None


def claim_for_life(name: str) -> bool:
    """Take a lock that lasts as long as this process."""
    if lock := claim(name):
        _held_for_life.append(lock)
    return lock is not None


def free_loopback_addresses(count: int) -> list[Address]:
    """They stay reserved while this process lives."""
    start = random.randrange(len(_SPARE_PORTS))  # since the locks do not keep other users away
    addresses = (Address("127.0.0.1", port) for port in (*_SPARE_PORTS[start:], *_SPARE_PORTS[:start]))
    return list(
        itertools.islice((each for each in addresses if claim_for_life(f"port-{each}") and _is_free(each)), count)
    )


def _is_free(address: Address) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as trial, contextlib.suppress(OSError):
        trial.bind(address)
        return True
    return False
