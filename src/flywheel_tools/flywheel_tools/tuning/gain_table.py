"""The scheduler's baselines on long drives: fixed gains, and a table on the driving mode and the vehicle's speed.

Each cell gets the cheapest levels that hold everything that happened while it was in force.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.axes import AXIAL, RADIAL, TILT
from flywheel_control.records import Array
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import ROW_NS, after_lift_off
from flywheel_sim.runs.node_inputs import TOPIC_DELAY_NS, Schedule
from flywheel_tools.offline.scheduled_run import Detection
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.frontier import Frontier
from flywheel_tools.tuning.gain_sweep import GainSweep, on_all_levels

_SPEED_EDGES = np.array([0.5, 2, 3.5, 5, 7, 9, 11.5, np.inf])  # m/s; NaN sorts last, into a column of its own
_SHAPE = (len(Mode), len(_SPEED_EDGES) + 1)


def _cells(detection: Detection) -> Array:
    """At each sample."""
    columns = np.searchsorted(_SPEED_EDGES, np.abs(detection.vehicle_speeds))
    return np.ravel_multi_index((detection.modes, columns), _SHAPE)


@dataclass(frozen=True)
class GainTable:
    frontier: Frontier  # with a cell in the place of each drive

    def levels(self, axial: float, at_planes: float) -> Array:
        """[cell, group], for these displacements."""
        cells = range(len(self.frontier.axial))
        return np.array([self.frontier.of([cell]).cheapest(axial, at_planes) for cell in cells])

    def fixed_levels(self, axial: float, at_planes: float) -> Array:
        """The same, with one set for all cells."""
        return np.tile(self.frontier.cheapest(axial, at_planes), (len(self.frontier.axial), 1))

    def schedule(self, levels: Array, detection: Detection) -> Schedule:
        return detection.requests(self.frontier.sweep.at(levels)[_cells(detection)])


def tune_table(sweep: GainSweep, source: Source, drives: Sequence[tuple[Drive, Detection]]) -> GainTable:
    def peaks(job: tuple[Drive, Detection]) -> tuple[Array, Array]:
        drive, detection = job
        rows = sweep.simulated_displacements(drive, source=source)
        newest = np.searchsorted(detection.imu.completed_ns + TOPIC_DELAY_NS, np.arange(len(rows)) * ROW_NS) - 1
        rows, cells = after_lift_off(rows), after_lift_off(_cells(detection)[newest])
        axial, planes = np.zeros((np.prod(_SHAPE), rows.shape[-1])), np.zeros((np.prod(_SHAPE), *2 * rows.shape[-1:]))
        np.maximum.at(axial, cells, rows[:, AXIAL])
        np.maximum.at(planes, cells, rows[:, RADIAL, :, None] + rows[:, TILT, None])
        return axial, planes

    by_drive = in_parallel(peaks, drives, f"Tuning a table, {source.label}")
    axial, planes = (on_all_levels(_filled_in(np.max(each, axis=0))) for each in zip(*by_drive, strict=True))
    return GainTable(Frontier(sweep, axial, on_all_levels(planes.swapaxes(1, 2)).swapaxes(1, 2)))


def _filled_in(peaks: Array) -> Array:
    """A cell that the drives were kind to must still hold what slower ones met, and what `cruise` met at its speed."""
    table = np.maximum.accumulate(peaks.reshape(*_SHAPE, *peaks.shape[1:]), axis=1)
    return np.maximum(table, table[Mode.CRUISE]).reshape(peaks.shape)
