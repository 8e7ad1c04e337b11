"""How the bearing loop's processes are started."""

import os
import sys
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from flywheel_control.compiled import Record
from flywheel_control.config import InputError
from flywheel_control.rig import Rig
from flywheel_control.udp import Address

DEFAULT_BLACK_BOX = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "flywheel"
DEFAULT_BLACK_BOX_MB = 500.0
LEAST_FREE_BYTES = round(DEFAULT_BLACK_BOX_MB * 1e6)  # which a recording leaves, for the black box


class Inheritance(BaseModel):
    """What a new loop must know of one that died with its standby, lest it spin a rotor up that was coming down."""

    spin_down: bool
    stopping: bool
    latched_faults: int
    heat: list[float]

    @classmethod
    def of(cls, controller: Record) -> "Inheritance":
        return cls(
            spin_down=not controller.supervisor.wanted_up,
            stopping=bool(controller.stopping),
            latched_faults=int(controller.faults.latched),
            heat=controller.coil_check.heat.tolist(),
        )

    def pass_to(self, controller: Record) -> None:
        controller.inherits_spin_down, controller.stopping = self.spin_down, self.stopping
        controller.faults.latched, controller.coil_check.heat = self.latched_faults, self.heat


class LoopOptions(BaseModel):
    """The argument of the loop, its standby and its black box. It holds the rig, so editing the file is harmless."""

    listen: Address
    peer: Address
    rig: Rig
    cpu: int = -1  # any
    # Under a simulator, the process with which the loop ends. On a bench, None: it ends only after a stop.
    owner_pid: int | None = None
    black_box: Path | None = None
    black_box_mb: float = DEFAULT_BLACK_BOX_MB
    inheritance: Inheritance | None = None

    def check(self) -> Self:
        if self.cpu != -1 and self.cpu not in (cpus := sorted(os.sched_getaffinity(0))):
            raise InputError(f"cpu: expected -1 or one of {cpus}, found {self.cpu}")
        if not 1 <= self.black_box_mb <= 1e6:
            raise InputError(f"black_box_mb: expected 1 to 1000000, found {self.black_box_mb:g}")
        return self

    def after(self, dead_controller: Record) -> Self:
        return self.model_copy(update={"inheritance": Inheritance.of(dead_controller)})

    def command(self, module: str) -> list[str]:
        return [sys.executable, "-m", f"flywheel_control.{module}", self.model_dump_json(exclude_unset=True)]

    @classmethod
    def from_command_line(cls) -> "LoopOptions":
        return cls.model_validate_json(sys.argv[1])
