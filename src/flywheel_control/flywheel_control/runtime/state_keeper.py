"""Carries a bench's `Inheritance` from each loop to the next, whichever processes end and however.

It is kept twice. A killed loop's shared memory is exact to the last sample and request, but does not outlast a reboot.
The state file does, and lags a little.
"""

import contextlib
import hashlib
import math
import os
import threading
from pathlib import Path

from flywheel_control.core.faults import Fault
from flywheel_control.core.parameters import OVERSPEED
from flywheel_control.core.status import Status
from flywheel_control.core.supervisor import is_down
from flywheel_control.link.udp import Address
from flywheel_control.machine.rig import Rig
from flywheel_control.runtime.inheritance import Inheritance
from flywheel_control.runtime.locks import private_folder
from flywheel_control.runtime.loop_memory import LAYOUT_DIGEST, LoopMemory, memory_path
from flywheel_control.runtime.state_file import read_state, state_path, uptime, write_state
from flywheel_control.units import RPM

# Latched in place of whichever faults a damaged state file held. It is never present, so `reset_fault` clears it.
STATE_LOST = 1 << Fault.LOOP_RESTART

_POLL_TIME = 0.05  # s
_SAVE_PERIOD = 1.0  # s, while the amplifiers are on
_LAST_SAVE_PATIENCE = 10.0  # s


def inheritance_of(memory: LoopMemory) -> Inheritance:
    """With a `land` that is still in the mailbox."""
    is_pending = memory.land_is_pending()  # first, since a living loop may take it meanwhile
    inheritance = Inheritance.of(memory.status())
    return inheritance.model_copy(update={"spin_down": True}) if is_pending else inheritance


def recall(listen: Address, rig: Rig, from_survivor: Inheritance | None) -> Inheritance | None:
    """What the last loop on that address left."""
    return _from_memory(listen, rig) or from_survivor or _from_file(listen, rig)


def succeed(listen: Address, memory: LoopMemory) -> None:
    """Take the last loop's place, once its inheritance is in this loop's status."""
    mark_alive(memory)
    last_memory = last_memory_path(listen)
    unfinished = last_memory.with_suffix(".unfinished")
    try:
        unfinished.unlink(missing_ok=True)
        unfinished.hardlink_to(memory_path(listen))
        unfinished.replace(last_memory)
    except OSError:
        last_memory.unlink(missing_ok=True)


def mark_alive(memory: LoopMemory) -> None:
    """The memory's modification time is the uptime at which its loop last lived."""
    os.utime(memory.file.fileno(), (uptime(), uptime()))


def last_memory_path(listen: Address) -> Path:
    """A second name for the memory of the loop that last had this state file."""
    return private_folder() / f"last-loop-{hashlib.sha256(bytes(state_path(listen))).hexdigest()[:16]}"


def saving_problem(listen: Address) -> str | None:
    """Why the loop on that address cannot write its state file, if it cannot."""
    with contextlib.suppress(OSError):
        return _problem_path(listen).read_text()
    return None


def _problem_path(listen: Address) -> Path:
    return private_folder() / f"unsaved-{listen}"


def _from_memory(listen: Address, rig: Rig) -> Inheritance | None:
    with contextlib.suppress(OSError, ValueError), last_memory_path(listen).open("r+b") as file:
        if file.read(len(LAYOUT_DIGEST)) == LAYOUT_DIGEST:
            age = uptime() - os.fstat(file.fileno()).st_mtime
            return inheritance_of(LoopMemory(file)).aged(rig, age - _SAVE_PERIOD)  # it may have lived on for that long
    return None


def _from_file(listen: Address, rig: Rig) -> Inheritance | None:
    try:
        inheritance, age = read_state(state_path(listen))
        inheritance = inheritance.driven(rig, _SAVE_PERIOD).aged(rig, age - _SAVE_PERIOD)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        worst_case = {"latched_faults": STATE_LOST, "speed_bound": OVERSPEED * rig.motor.top_speed_rpm * RPM}
        inheritance = Inheritance.of(Status()).model_copy(update=worst_case)
    # A `land` may have been acknowledged just after the file was written.
    return inheritance.model_copy(update={"spin_down": True})


class StateKeeper:
    """Writes the state file on a thread of its own, so that a slow disk holds up neither a stop nor a new standby."""

    def __init__(self, listen: Address, memory: LoopMemory) -> None:
        self._memory, self._file, self._problem = memory, state_path(listen), _problem_path(listen)
        self._last_memory = last_memory_path(listen)
        self._saver, self._ending = threading.Thread(target=self._keep_saving, daemon=True), threading.Event()

    def start(self) -> None:
        self._saver.start()

    def close(self) -> None:
        """After the last sample."""
        self._ending.set()
        if self._saver.is_alive():
            self._saver.join(_LAST_SAVE_PATIENCE)

    def _keep_saving(self) -> None:
        tried, tried_at, is_saved = None, -math.inf, False
        while not self._ending.is_set():
            status = self._memory.status()
            essentials, is_resting = (status.state, status.faults.latched), is_saved and is_down(int(status.state))
            if essentials != tried or (uptime() >= tried_at + _SAVE_PERIOD and not is_resting):
                tried, tried_at, is_saved = essentials, uptime(), self._save()
            self._ending.wait(_POLL_TIME)
        if self._save():
            self._last_memory.unlink(missing_ok=True)

    def _save(self) -> bool:
        try:
            write_state(self._file, inheritance_of(self._memory))
        except OSError as error:
            with contextlib.suppress(OSError):
                self._problem.write_text(f"{self._file}: {error.strerror}")
            return False
        self._problem.unlink(missing_ok=True)
        return True
