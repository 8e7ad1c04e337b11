"""The scheduler's labels: at each moment, the gains of least loss that keep the displacement target.

The gains must hold what the IMU has just shown with room to spare, since it may still be growing; the sudden end of the
present horizontal load, as when a braking car comes to rest; and, through the baseline gains, a surprise.
"""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.inference.scheduler import SCHEDULER_WINDOW
from flywheel_control.machine.axes import AXIAL, GROUP_COUNT, RADIAL, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import ROW, ROW_NS
from flywheel_tools.offline.targets import tuning_aim
from flywheel_tools.tuning.gain_sweep import GainSweep, on_all_levels

HEADROOM = 2.5

# Hard braking is rare and brief, so stiff gains cost little there, and its end is the sharpest load of all.
_HARD_BRAKING = 3.0  # m/s²
_BRAKING_HEADROOM = 25.0  # on the deceleration beyond that

# A peak counts in full and then fades, to nothing before it leaves the network's window.
_FULL_ROWS = 16
_MEMORY_ROWS = SCHEDULER_WINDOW - 12
_WEIGHT_BY_AGE = np.interp(np.arange(_MEMORY_ROWS), [_FULL_ROWS, _MEMORY_ROWS], [1, 0]).astype(np.float32)


@dataclass(frozen=True)
class Demand:
    """The displacement that each level must be ready for: [stamp, group, simulated level]."""

    sweep: GainSweep
    stamps_ns: Array
    displacements: Array

    def labels(self, baseline_levels: Array) -> Array:
        """Gains [stamp, group, term], no softer than the baseline levels (indices into LEVELS, by group)."""
        target = tuning_aim(self.sweep.rig)
        levels = _cheapest_levels(on_all_levels(self.displacements), self.sweep.losses, baseline_levels, target)
        return self.sweep.at(levels)


def demand(sweep: GainSweep, drive: Drive, stamps_ns: Array) -> Demand:
    displacements = HEADROOM * sweep.simulated_displacements(drive)
    row_starts = np.arange(len(displacements)) * round(ROW / STEP)
    across_shaft = sweep.rig.machine_from_body[:2, :2]  # from the vehicle's forward and left
    load = np.hypot(*(across_shaft @ drive.motion[row_starts, :2].T))
    if across_shaft[:, 0].any():
        load += _BRAKING_HEADROOM * np.maximum(-drive.motion[row_starts, 0] - _HARD_BRAKING, 0)
    displacements[:, RADIAL] = np.maximum(displacements[:, RADIAL], np.outer(load, sweep.release_displacements(drive)))

    newest_rows = np.maximum(stamps_ns // ROW_NS - 1 - _unseen_rows(sweep.rig), 0)
    padded = np.pad(displacements, ((_MEMORY_ROWS - 1, 0), (0, 0), (0, 0)))
    recent = np.zeros((len(stamps_ns), *displacements.shape[1:]), np.float32)
    for age, weight in enumerate(_WEIGHT_BY_AGE):
        np.maximum(recent, weight * padded[newest_rows + _MEMORY_ROWS - 1 - age], out=recent)
    return Demand(sweep, stamps_ns, recent)


def _unseen_rows(rig: Rig) -> int:
    """How many rows before an IMU sample's stamp hold motion that the sample cannot show."""
    return math.ceil(rig.imu.latency_s / ROW - 1e-9)


@compiled
def _cheapest_levels(peaks: Array, losses: Array, baseline: Array, target: float) -> Array:
    """[stamp, group]. Radial and tilt motion add up at a bearing, so they share the target."""
    top = peaks.shape[2] - 1
    levels = np.full((len(peaks), GROUP_COUNT), top)
    for now, peak in enumerate(peaks):
        axial = baseline[AXIAL]
        while axial < top and peak[AXIAL, axial] > target:
            axial += 1
        levels[now, AXIAL] = axial

        # Where one of the two alone is past holding, stiffening the other would only burn power.
        reachable = max(target, peak[TILT, top] + min(peak[RADIAL, baseline[RADIAL]], target / 2))
        reachable = max(
            reachable,
            peak[RADIAL, top] + min(peak[TILT, baseline[TILT]], max(target / 2, peak[TILT, top])),
        )
        least_loss, radial = np.inf, top
        for tilt in range(baseline[TILT], top + 1):
            room = reachable * (1 + 1e-9) - peak[TILT, tilt]
            while radial > baseline[RADIAL] and peak[RADIAL, radial - 1] <= room:
                radial -= 1
            if peak[RADIAL, radial] > room:
                continue
            loss = losses[radial, RADIAL] + losses[tilt, TILT]
            if radial > baseline[RADIAL]:  # the loss between two levels, so that their spacing does not decide
                spare = (room - peak[RADIAL, radial]) / (peak[RADIAL, radial - 1] - peak[RADIAL, radial])
                loss -= spare * (losses[radial, RADIAL] - losses[radial - 1, RADIAL])
            if loss < least_loss:
                least_loss, levels[now, RADIAL], levels[now, TILT] = loss, radial, tilt
    return levels
