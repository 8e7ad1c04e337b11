"""What a request for gains costs in the closed loop: the loss that it causes, and the displacement that follows it.

The cost is smooth in each group's level, so the scheduler's network descends it directly. Levels are fractions here,
from 0 for the softest to 1 for the stiffest.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.machine.axes import RADIAL
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import ROW, ROW_NS
from flywheel_sim.runs.node_inputs import TOPIC_DELAY_NS
from flywheel_tools.offline.targets import tuning_aim
from flywheel_tools.tuning.gain_sweep import LEVELS, GainSweep

_ENDS = np.array([0.0, 1.0])  # between which the displacement's logarithm is close to a straight line
_HORIZON_ROWS = 10  # that a request answers for: the loop softens its gains slowly, and the next request may be late

# Beyond its tolerance, a displacement costs only its logarithm. So gains rise once it has a chance of about 1 in 20,
# and a rare surprise is left to the baseline gains.
_WEIGHT, _SHARPNESS = 5.0, 4.0
# Of each source's aim. They apply to the displacement without feedforward, which is why they may exceed 1.
_TOLERANCES = {Source.NONE: 0.33, Source.IMU: 0.62, Source.HOUSING: 4.5}
_GROUP_SHARES = np.array([0.7, 1.0, 0.5])  # radial and tilt motion add up at a bearing


class Outlook(NamedTuple):
    """Polynomials in the level, highest power first: [request, group, coefficient]."""

    log_displacement: Array  # without feedforward
    log_loss: Array


def outlook(sweep: GainSweep, drive: Drive, stamps_ns: Array) -> Outlook:
    """For requests made at these stamps. A braking counts as if it might end at any moment, as it does at rest."""
    displacements = sweep.simulated_displacements(drive, _ENDS)
    deceleration = np.maximum(-np.gradient(drive.speed, STEP), 0)[:: round(ROW / STEP)][: len(displacements)]
    load = deceleration * np.hypot(*sweep.rig.machine_from_body[:2, 0])  # across the shaft
    released = np.outer(load, sweep.release_displacements(drive, _ENDS))
    displacements[:, RADIAL] = np.maximum(displacements[:, RADIAL], released)

    padded = np.pad(displacements, ((0, 2 * _HORIZON_ROWS), (0, 0), (0, 0)), mode="edge")
    ahead = sliding_window_view(padded, _HORIZON_ROWS, axis=0)[(stamps_ns + TOPIC_DELAY_NS) // ROW_NS].max(axis=-1)
    softest, stiffest = np.moveaxis(np.log(np.maximum(ahead, 1e-9)), -1, 0)
    log_loss = np.polyfit(LEVELS, np.log(sweep.losses), 2).T
    return Outlook(np.stack([stiffest - softest, softest], axis=-1), np.tile(log_loss, (len(stamps_ns), 1, 1)))


def log_tolerances(rig: Rig) -> Array:
    """[source, group], of the displacement as it would be without feedforward."""
    by_source = [_TOLERANCES[source] * tuning_aim(rig, source) for source in Source]
    return np.log(np.outer(by_source, _GROUP_SHARES))


def cost(levels: Any, log_displacement: Any, log_loss: Any, log_tolerance: Any, library: Any = np) -> Any:
    """Of each level, with arguments that broadcast. `library` is NumPy or PyTorch."""
    loss = (log_loss[..., 0] * levels + log_loss[..., 1]) * levels + log_loss[..., 2]
    excess = _SHARPNESS * (log_displacement[..., 0] * levels + log_displacement[..., 1] - log_tolerance)
    return loss + _WEIGHT * library.logaddexp(excess, library.zeros_like(excess))


def best_levels(ahead: Outlook, log_tolerance: Array) -> Array:
    """[request, group], indices into LEVELS: the least cost in hindsight, which no causal scheduler can always find."""
    return np.argmin([cost(level, *ahead, log_tolerance) for level in LEVELS], axis=0)
