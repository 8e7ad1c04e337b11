"""The user's private folder in shared memory, and the locks in it that keep two processes from one job."""

import fcntl
import os
from pathlib import Path
from typing import IO, Any

from flywheel_control.config import InputError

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
