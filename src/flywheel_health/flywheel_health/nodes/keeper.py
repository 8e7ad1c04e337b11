"""Keeps a node's state in a file, while the node runs and when it ends."""

import hashlib
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_control.runtime.locks import claim
from flywheel_health.kept_state import Moment, StateFile
from flywheel_health.nodes.base import HealthNode


def claim_state(kind: str, file: Path) -> IO[str]:
    if lock := claim(f"{kind}-{hashlib.sha256(bytes(file)).hexdigest()[:16]}"):
        return lock
    raise InputError(f"{file}: another graph is keeping this {kind} state")


class Keeper:
    def __init__(self, node: HealthNode, state: Callable[[], dict[str, Array]], period: float) -> None:
        """A file that cannot be used is left alone. The node runs on and warns, since it may yet save the machine."""
        self._node, self._state, self._period = node, state, period
        self._file: StateFile | None = None
        self._unsaved: Moment | None = None
        self._saved_at = -math.inf
        self.kept: tuple[dict[str, Array], Moment] | None = None
        if name := node.setting("state", "", "The file that keeps the state. Empty to keep none, as in a simulation."):
            file = StateFile(Path(name).resolve(), node.rig, node.model)
            try:
                self._lock = claim_state(node.model.kind, file.path)
                self._file, self.kept = file, file.read()
            except (InputError, OSError) as error:
                node.get_logger().warning(f"{error}\nIt was left as it is. Restore it or move it away, and restart.")
                node.state_problem = f"STATE NOT RESTORED OR SAVED: {str(error).splitlines()[0]}"

    def estimated(self, stamp: float) -> None:
        self._unsaved = Moment.now(stamp)
        if time.monotonic() >= self._saved_at + self._period:
            self.save()

    def save(self) -> None:
        if self._file and self._unsaved:
            self._saved_at = time.monotonic()
            try:
                self._file.write(self._state(), self._unsaved)
                self._unsaved, self._node.state_problem = None, ""
            except OSError as error:
                self._node.state_problem = f"NOT SAVED: {error.strerror}"
