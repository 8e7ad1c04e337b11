"""How the bearing loop's processes are started."""

import os
import sys
from pathlib import Path

from pydantic import BaseModel

from flywheel_control.rig import Rig
from flywheel_control.udp import Address

DEFAULT_BLACK_BOX = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "flywheel"
DEFAULT_BLACK_BOX_MB = 500.0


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

    def command(self, module: str) -> list[str]:
        return [sys.executable, "-m", f"flywheel_control.{module}", self.model_dump_json(exclude_defaults=True)]

    @classmethod
    def from_command_line(cls) -> "LoopOptions":
        return cls.model_validate_json(sys.argv[1])
