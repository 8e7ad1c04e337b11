"""The file in which the motor's or the battery's estimator outlives a restart, and how long that took."""

import ctypes
import functools
import hashlib
import time
from pathlib import Path

import numpy as np

from flywheel_control.files.config import Document, InputError, Number, Section, load, save
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_health.model import HealthModel

_TIME_ERROR = 5  # from adjtimex: the clock is not synchronised
_SAME_CLOCK = 60.0  # s between a stamp and the system's time
_LONGEST_STAMP_GAP = 7 * 24 * 3600.0  # s; more is a clock that has been set


class Moment(Section):
    stamp_s: Number  # of an input
    system_time_s: Number
    is_synchronised: bool
    boot: str
    uptime_s: Number

    @classmethod
    def now(cls, stamp: float) -> "Moment":
        return cls(
            stamp_s=stamp,
            system_time_s=time.time(),
            is_synchronised=_is_synchronised(),
            boot=_boot(),
            uptime_s=time.clock_gettime(time.CLOCK_BOOTTIME),
        )


def downtime(then: Moment, now: Moment) -> float:
    """In s, at least. A vehicle's computer may boot with any time of day, but its uptime is never set."""
    if now.boot == then.boot:
        least = now.uptime_s - then.uptime_s
    elif then.is_synchronised and now.is_synchronised:
        least = max(now.system_time_s - then.system_time_s, now.uptime_s)
    else:
        least = now.uptime_s
    # A driver's own clock measures a gap as it does for a running node. One that restarts only understates it.
    gap = now.stamp_s - then.stamp_s
    is_own_clock = abs(now.stamp_s - now.system_time_s) > _SAME_CLOCK and gap < _LONGEST_STAMP_GAP
    return max(least, gap if is_own_clock else 0.0, 0.0)


@functools.cache
def _boot() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""  # as if it never rebooted, which understates the time


def _is_synchronised() -> bool:
    query = ctypes.create_string_buffer(512)  # a `struct timex` whose modes are 0, which sets nothing
    return 0 <= ctypes.CDLL(None).adjtimex(query) < _TIME_ERROR


class EstimatorState(Document):
    owner: dict[str, str]  # what the values mean nothing without
    moment: Moment  # of the last estimate
    values: dict[str, tuple[Number, ...]]
    checksum: str = ""

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"checksum"}).encode()).hexdigest()[:16]


class StateFile:
    def __init__(self, path: Path, rig: Rig, model: HealthModel) -> None:
        self.path, self._kind, fitted = path, model.kind, getattr(rig.health, model.kind)
        self._owner = {"estimator": model.kind, "rig": rig.name, "model": model.digest}
        if model.kind == "battery":
            self._owner["cell"] = f"{fitted.cell_capacity_ah:g} Ah, {fitted.full_cell_voltage_v:g} V"

    def read(self) -> tuple[dict[str, Array], Moment] | None:
        if not self.path.exists():
            return None
        state = load(self.path, EstimatorState)
        if state.checksum != state.digest():
            raise InputError(f"{self.path}: damaged, by its checksum")
        for key, ours in self._owner.items():
            if (theirs := state.owner.get(key)) != ours:
                raise InputError(f"{self.path}: kept for the {key} '{theirs}', and not for '{ours}'")
        return {name: np.array(values) for name, values in state.values.items()}, state.moment

    def write(self, arrays: dict[str, Array], moment: Moment) -> None:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            return  # the last sound state is worth more
        values = {name: tuple(array.ravel().tolist()) for name, array in arrays.items()}
        state = EstimatorState(format_version=1, owner=self._owner, moment=moment, values=values)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        comment = f"The {self._kind} estimator's state. Move this file away when the {self._kind} is replaced."
        save(self.path, state.model_copy(update={"checksum": state.digest()}), comment)
