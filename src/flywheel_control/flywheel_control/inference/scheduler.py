"""Asks a network for the bearing gains, from the recent IMU samples, the driving mode and both speeds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from flywheel_control.core.gain_guard import REQUEST_SHAPE
from flywheel_control.imu.resampling import FROZEN_SAMPLES
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.network import Network
from flywheel_control.inference.window import Window, in_batches, is_due
from flywheel_control.machine.identity import fingerprint
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

SCHEDULER_FILE = "scheduler.onnx"
SCHEDULER_PERIOD_NS = 10_000_000
SCHEDULER_WINDOW = 64  # samples


def modes_before(stamps_ns: Array, mode_stamps_ns: Array, modes: Array, earlier: int = Mode.CRUISE) -> Array:
    """The newest mode from before each stamp. One with the same stamp may still be on its way, so never counts."""
    return np.concatenate([[earlier], modes])[np.searchsorted(mode_stamps_ns, stamps_ns)].astype(np.int64)


def vehicle_speeds_before(stamps_ns: Array, mode_stamps_ns: Array, speeds: Array, earlier: float = np.nan) -> Array:
    """The validated vehicle speed that came with each of those modes."""
    return np.concatenate([[earlier], speeds])[np.searchsorted(mode_stamps_ns, stamps_ns)]


class GainScheduler:
    def __init__(self, models: Path, single_row: Sequence[str] = ()) -> None:
        self._path = models / SCHEDULER_FILE
        self.network = Network(self._path, "scheduler", single_row)
        self.takes_vehicle_speed = self.network.metadata["format_version"] != "1"
        self.window = Window(SCHEDULER_WINDOW)

    def mismatch(self, rig: Rig) -> str | None:
        """What to tell the user if its gains must not be used on this rig."""
        if rig.gains:
            return f"the rig '{rig.name}' has gains of its own, so none are scheduled"
        if self.network.metadata.get("rig_fingerprint") == fingerprint(rig):
            return None
        return (
            f"{self._path} was trained for another rig ('{self.network.metadata.get('rig_name')}'), so the designed "
            f"controller of '{rig.name}' has only its fallback gains. `flywheel train --rig FILE` makes a model for it"
        )

    def add(
        self, stamps_ns: Array, samples: Array, modes: Array, speeds: Array, vehicle_speeds: Array | None = None
    ) -> tuple[Array, Array]:
        """Take the next unbroken samples of the resampled stream, each with its mode, rotor speed and vehicle speed.

        The vehicle's speed is in m/s, and NaN where it is not known. Gives, once a period, the sample's index and the
        gains [source, group, term].
        """
        return self._schedule(self.window, stamps_ns, samples, modes, speeds, vehicle_speeds)

    def run(
        self, stamps_ns: Array, samples: Array, modes: Array, speeds: Array, vehicle_speeds: Array | None = None
    ) -> tuple[Array, Array]:
        """What a new scheduler gives for a whole unbroken stream. Threads may share this."""
        return self._schedule(Window(SCHEDULER_WINDOW), stamps_ns, samples, modes, speeds, vehicle_speeds)

    def _schedule(
        self,
        window: Window,
        stamps_ns: Array,
        samples: Array,
        modes: Array,
        speeds: Array,
        vehicle_speeds: Array | None,
    ) -> tuple[Array, Array]:
        window.add(stamps_ns, samples)
        indices, gains = [np.empty(0, int)], [np.empty((0, *REQUEST_SHAPE))]
        for batch in in_batches(np.flatnonzero(is_due(stamps_ns, SCHEDULER_PERIOD_NS))):
            windows = window.after(batch)
            # A frozen IMU would hide every bump, so without gains the loop is better off.
            alive = (windows[:, -FROZEN_SAMPLES - 1 :] != windows[:, -1:]).any(axis=(1, 2))
            indices.append(batch[alive])
            driven = None if vehicle_speeds is None else vehicle_speeds[batch]
            gains.append(self.gains(windows, modes[batch], speeds[batch], driven)[alive])
        return np.concatenate(indices), np.concatenate(gains)

    def gains(self, windows: Array, modes: Array, speeds: Array, vehicle_speeds: Array | None = None) -> Array:
        inputs = {"window": windows, "mode": np.eye(len(Mode))[modes], "speed": speeds}
        if self.takes_vehicle_speed:
            inputs["vehicle_speed"] = np.full(len(speeds), np.nan) if vehicle_speeds is None else vehicle_speeds
        return self.network(**inputs).astype(float)
