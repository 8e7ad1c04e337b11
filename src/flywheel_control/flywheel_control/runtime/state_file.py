"""The file in which a bench's loop leaves its `Inheritance`, for a loop that starts after a stop or a reboot."""

import contextlib
import os
import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from flywheel_control.files.sync import sync
from flywheel_control.link.udp import Address
from flywheel_control.runtime.inheritance import Inheritance

_BLOCK = 4096  # bytes, to which the file is padded, so that the next state fits in its place


class _Saved(BaseModel):
    format_version: Literal[1]
    boot_id: str
    uptime_s: float
    inheritance: Inheritance


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "flywheel"


def state_path(listen: Address) -> Path:
    """Named after the address alone, so that neither another rig file nor another option clears a fault."""
    return state_folder() / f"state-{listen.host}-{listen.port}.json"


def uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def read_state(path: Path) -> tuple[Inheritance, float]:
    """The state, and the least time (s) that has passed since. Raises OSError or ValueError.

    The wall clock is not used: one that is set after a boot would make a coasting rotor seem long at rest.
    """
    saved = _Saved.model_validate_json(path.read_bytes())
    return saved.inheritance, uptime() - (saved.uptime_s if saved.boot_id == _boot_id() else 0.0)


def write_state(path: Path, inheritance: Inheritance) -> None:
    """Atomic and durable. The file changes places with a spare, so a disk that has since filled up is no obstacle."""
    saved = _Saved(format_version=1, boot_id=_boot_id(), uptime_s=uptime(), inheritance=inheritance)
    content = saved.model_dump_json().encode().ljust(_BLOCK - 1) + b"\n"
    spare, old = path.with_name(f".{path.name}.spare"), path.with_name(f".{path.name}.old")
    path.parent.mkdir(parents=True, exist_ok=True)
    _overwrite(spare, content)
    old.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # there is no file yet, or the file system has no hard links
        old.hardlink_to(path)
    spare.replace(path)
    if old.exists():
        old.replace(spare)
    else:
        sync(path.parent.parent)
        with contextlib.suppress(OSError):
            _overwrite(spare, content)
    sync(path.parent)


def _overwrite(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())
