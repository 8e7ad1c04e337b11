"""How the bearing loop's processes are started."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.machine.rig import Rig
from flywheel_control.runtime.state_file import state_folder

DEFAULT_BLACK_BOX = state_folder()
DEFAULT_BLACK_BOX_MB = 500.0
LEAST_FREE_BYTES = round(DEFAULT_BLACK_BOX_MB * 1e6)  # which a recording leaves, for the black box


class LoopOptions(BaseModel):
    """The argument of the loop, its standby and its black box. It holds the rig, so editing the file is harmless."""

    listen: Address
    peer: Address
    rig: Rig
    cpu: int = -1  # any
    firmware_identity: int | None = None  # if not the rig's own, as while commissioning tries fitted values
    may_spin: bool = True  # commissioning keeps a rotor at rest until its gyroscopic terms can be measured
    # Under a simulator, the process with which the loop ends. On a bench, None: it ends only after a stop.
    owner_pid: int | None = None
    black_box: Path | None = None
    black_box_mb: float = DEFAULT_BLACK_BOX_MB

    @property
    def on_bench(self) -> bool:
        return self.owner_pid is None

    def check(self) -> Self:
        if self.cpu != -1 and self.cpu not in (cpus := sorted(os.sched_getaffinity(0))):
            raise InputError(f"cpu: expected -1 or one of {cpus}, found {self.cpu}")
        if not 1 <= self.black_box_mb <= 1e6:
            raise InputError(f"black_box_mb: expected 1 to 1000000, found {self.black_box_mb:g}")
        return self
