"""The one optimiser: every controller has a level in the gain sweep for each group, and this finds the best levels.

The closed loop is simulated on a coarse grid of levels, paying every delay, and each drive's peak is interpolated.
"""

import bisect
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from flywheel_control.machine.axes import AXIAL, RADIAL, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import after_lift_off
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.gain_sweep import LEVELS, TOP, GainSweep

_GRID = np.array([0, 40, 72, 100, TOP])
_TOLERATED_EXCESS = 1.1  # over the best displacement, on drives where no levels keep the target

# From a drive's index and the levels, to the requests for gains on that drive.
Policy = Callable[[int, Array], Schedule]


@dataclass(frozen=True)
class Frontier:
    """Peak displacements. The axial axis shares nothing with the others, which add up at the radial bearings."""

    sweep: GainSweep
    axial: Array  # [drive, level]
    planes: Array  # [drive, radial level, tilt level]

    def of(self, drives: Sequence[int] | Array) -> "Frontier":
        return Frontier(self.sweep, self.axial[drives], self.planes[drives])

    def cheapest(self, target: float | Array, at_planes: float | None = None) -> Array:
        """The levels of least loss that keep a displacement, or one for each drive. The planes may have their own."""
        axial = _will_do(self.axial, self.axial[:, -1:], np.reshape(target, (-1, 1)))
        planes = _will_do(self.planes, self.planes[:, -1:, -1:], np.reshape(at_planes or target, (-1, 1, 1)))
        return self._least_loss(axial, planes)

    def tightest(self, loss: float, measure_loss: Callable[[Array], float]) -> Array:
        """The levels of least displacement at a loss (W), or just above it, which favours a baseline."""
        softest_first = [tuple(levels) for levels, _ in reversed(self.curve())]
        measured = functools.cache(lambda levels: measure_loss(np.array(levels)))  # neighbours are often the same
        return np.array(softest_first[bisect.bisect_left(softest_first, loss, hi=len(softest_first) - 1, key=measured)])

    def curve(self) -> list[tuple[Array, float]]:
        """Levels and their displacement, from the least displacement to the least loss."""
        axial, planes = self.axial.max(axis=0), self.planes.max(axis=0)
        displacements = np.geomspace(max(axial.min(), planes.min()), max(axial.max(), planes.max()), 400) * (1 + 1e-9)
        return [
            (self._least_loss(axial <= displacement, planes <= displacement), float(displacement))
            for displacement in displacements
        ]

    def _least_loss(self, axial_will_do: Array, planes_will_do: Array) -> Array:
        losses = self.sweep.losses
        costs = np.where(planes_will_do, losses[:, RADIAL, None] + losses[:, TILT], np.inf)
        radial, tilt = np.unravel_index(costs.argmin(), costs.shape)
        return np.array([radial, np.where(axial_will_do, losses[:, AXIAL], np.inf).argmin(), tilt])


def fixed_policy(sweep: GainSweep, drives: Sequence[Drive]) -> Policy:
    return lambda index, levels: Schedule.fixed(sweep.at(levels), drives[index].duration)


def explore(rig: Rig, sweep: GainSweep, drives: Sequence[Drive], policy: Policy, description: str) -> Frontier:
    # The others stay stiff while a group is tried, or its excursions would bring the fallback gains for all.
    trials = [np.array([TOP, axial, TOP]) for axial in _GRID]
    trials += [np.array([radial, TOP, tilt]) for radial in _GRID for tilt in _GRID]
    peaks, size = _peaks(rig, drives, policy, trials, description), len(_GRID)
    planes = peaks[:, size:, 1].reshape(len(drives), size, size)
    return Frontier(
        sweep, _between_grid_levels(peaks[:, :size, 0], 1), _between_grid_levels(_between_grid_levels(planes, 1), 2)
    )


def softest_tilt(
    rig: Rig, drives: Sequence[Drive], policy: Policy, levels: Array, target: float, description: str
) -> int:
    """For another rotor speed, which the other groups do not feel."""
    trials = [np.array([*levels[:TILT], tilt]) for tilt in _GRID]
    planes = _between_grid_levels(_peaks(rig, drives, policy, trials, description)[..., 1], 1)
    return int(_will_do(planes, planes[:, -1:], target).argmax())


def _will_do(peaks: Array, best: Array, target: float | Array) -> Array:
    return np.asarray((peaks <= np.maximum(target, _TOLERATED_EXCESS * best)).all(axis=0))


def _peaks(rig: Rig, drives: Sequence[Drive], policy: Policy, trials: list[Array], description: str) -> Array:
    """[drive, trial, axial or at the radial bearings]"""

    def run(job: tuple[int, Array]) -> tuple[float, float]:
        rows = after_lift_off(simulate(rig, drives[job[0]], policy(*job)))
        return rows["group_offset"][:, AXIAL].max(), rows["plane_offset"].max()

    jobs = [(index, levels) for index in range(len(drives)) for levels in trials]
    return np.array(in_parallel(run, jobs, description), float).reshape(len(drives), len(trials), 2)


def _between_grid_levels(peaks: Array, axis: int) -> Array:
    return np.exp(PchipInterpolator(_GRID, np.log(np.maximum(peaks, 1e-12)), axis=axis)(np.arange(len(LEVELS))))
