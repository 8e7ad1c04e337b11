"""Asks a network for the bearing gains, from the recent IMU samples, the driving mode and the rotor speed."""

from pathlib import Path

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.imu import FROZEN_SAMPLES
from flywheel_control.modes import Mode
from flywheel_control.network import Network
from flywheel_control.rig import Rig
from flywheel_control.window import Window, all_windows, is_due

SCHEDULER_FILE = "scheduler.onnx"
SCHEDULER_PERIOD_NS = 10_000_000
SCHEDULER_WINDOW = 64  # samples


def modes_before(stamps_ns: Array, mode_stamps_ns: Array, modes: Array) -> Array:
    """The newest mode from before each stamp. One with the same stamp may still be on its way, so never counts."""
    return np.concatenate([[Mode.CRUISE], modes])[np.searchsorted(mode_stamps_ns, stamps_ns)].astype(np.int64)


class GainScheduler:
    def __init__(self, models: Path) -> None:
        self._path = models / SCHEDULER_FILE
        self._network = Network(self._path, "scheduler")
        self._window = Window(SCHEDULER_WINDOW, 6)
        self._repeats = 0

    def mismatch(self, rig: Rig) -> str | None:
        """What to tell the user if the model was made for another rig, on which its gains must not be used."""
        if self._network.metadata.get("rig_fingerprint") == rig.fingerprint:
            return None
        return (
            f"{self._path} was trained for another rig ('{self._network.metadata.get('rig_name')}'): "
            f"'{rig.name}' is running on fallback gains. `flywheel train --rig FILE` makes a model for it"
        )

    def add(self, stamp_ns: int, sample: Array, mode: int, speed: float) -> Array | None:
        """Take the next sample of the even stream, and give gains [source, group, term] once a period."""
        self._window.add(stamp_ns, sample)
        self._repeats = self._repeats + 1 if (self._window.samples[-1] == self._window.samples[-2]).all() else 0
        # A frozen IMU would hide every bump, so without gains the loop is better off.
        if not is_due(stamp_ns, SCHEDULER_PERIOD_NS) or self._repeats >= FROZEN_SAMPLES:
            return None
        return self.gains(self._window.samples[None], np.array([mode]), np.array([speed]))[0]

    def run(self, stamps_ns: Array, samples: Array, modes: Array, speeds: Array) -> tuple[Array, Array]:
        """The stamps and gains that `add` gives for a whole unbroken stream, with a mode and speed for each sample."""
        windows = all_windows(samples, SCHEDULER_WINDOW)
        due = np.flatnonzero(is_due(stamps_ns, SCHEDULER_PERIOD_NS))
        batches = np.array_split(due, len(due) // 256 + 1)
        return stamps_ns[due], np.concatenate([self.gains(windows[at], modes[at], speeds[at]) for at in batches])

    def gains(self, windows: Array, modes: Array, speeds: Array) -> Array:
        return self._network(window=windows, mode=np.eye(len(Mode))[modes], speed=speeds).astype(float)
