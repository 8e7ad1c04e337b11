"""The scheduler's loss on long drives, beside that of fixed gains and of a table with the same worst displacement."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.machine.axes import AXIAL
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import after_lift_off, touchdowns
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.evaluation.hard_cases import Finding
from flywheel_tools.evaluation.shortfall import SOURCE_NAMES
from flywheel_tools.offline.city_cycle import city_drive
from flywheel_tools.offline.scheduled_run import Detection, Networks
from flywheel_tools.offline.targets import confirmed_sources, load_loss
from flywheel_tools.reports.page import Table
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.gain_sweep import GainSweep
from flywheel_tools.tuning.gain_table import GainTable, tune_table

_DRIVES, _TUNING_DRIVES = 3, 6
_SAVINGS = {"fixed": 25.0, "table": 0.0}  # %
_NAMES = {"scheduler": "scheduler", "fixed": "best fixed gains", "table": "table on mode and speed"}
_ATTEMPTS = 5
_SLACK = 1.03  # by which a baseline's displacement may exceed the scheduler's

Detected = Sequence[tuple[Drive, Detection]]


class _Run(NamedTuple):
    peaks: Array  # m: axial, and at the radial bearings
    loss: float  # W, above what carrying the load needs
    touchdowns: int


def city_drives(rig: Rig, networks: Networks, seed: int, indices: range) -> Detected:
    drives = in_parallel(lambda index: city_drive(rig, seed, index), indices, "Driving in the city")
    return [(drive, networks.detect(rig, drive)) for drive in drives]


def city_tables(sweep: GainSweep, networks: Networks, seed: int) -> dict[Source, GainTable]:
    """Tuned on other drives than those that are scored. The housing sensors leave too little for gains to decide."""
    drives = city_drives(sweep.rig, networks, seed, range(_DRIVES, _DRIVES + _TUNING_DRIVES))
    sources = [source for source in confirmed_sources(sweep.rig) if source != Source.HOUSING]
    return {source: tune_table(sweep, source, drives) for source in sources}


def score_city(sweep: GainSweep, networks: Networks, seed: int) -> dict[str, Any]:
    drives = city_drives(sweep.rig, networks, seed, range(_DRIVES))
    return {
        "minutes": round(sum(drive.duration for drive, _ in drives) / 60, 1),
        "standing_fraction": round(float(np.mean(np.concatenate([drive.speed for drive, _ in drives]) < 0.01)), 2),
        "by_source": {
            source.label: compare_losses(networks, source, table, drives)
            for source, table in city_tables(sweep, networks, seed).items()
        },
    }


def compare_losses(networks: Networks, source: Source, table: GainTable, drives: Detected) -> dict[str, Any]:
    """The fixed gains are tuned on these very drives, and the table is scaled to them, which favours both."""
    sweep = table.frontier.sweep
    rig, carrying = with_only(sweep.rig, source), [load_loss(sweep.rig, drive) for drive, _ in drives]

    def run(schedule: Callable[[Drive, Detection], Schedule]) -> _Run:
        traces = in_parallel(lambda job: simulate(rig, job[0], schedule(*job)), drives, f"Long drives, {source.label}")
        rows = [after_lift_off(trace) for trace in traces]
        peaks = np.max([(each["group_offset"][:, AXIAL].max(), each["plane_offset"].max()) for each in rows], axis=0)
        losses = np.concatenate([each["loss"] - load for each, load in zip(rows, carrying, strict=True)])
        return _Run(peaks, float(losses.mean()), sum(map(touchdowns, traces)))

    def run_levels(levels: Array) -> _Run:
        return run(lambda _, detection: table.schedule(levels, detection))

    runs = {"scheduler": run(lambda drive, detection: networks.schedule(sweep.rig, drive, detection))}
    for name, tuned in (("fixed", tune_table(sweep, source, drives).fixed_levels), ("table", table.levels)):
        runs[name] = _matched(tuned, run_levels, float(runs["scheduler"].peaks.max()))
    return {
        name: {
            "peak_offset_um": round(float(each.peaks.max()) / MICROMETRE, 2),
            "excess_loss_w": round(each.loss, 4),
            "touchdowns": each.touchdowns,
        }
        for name, each in runs.items()
    }


def _matched(tuned: Callable[[float, float], Array], run: Callable[[Array], _Run], displacement: float) -> _Run:
    """The cheapest run that keeps a displacement, or else the nearest. What is asked of the tuning is corrected by
    what the closed loop gave.
    """
    asked, runs = np.full(2, displacement), dict[bytes, _Run]()
    for _ in range(_ATTEMPTS):
        levels = tuned(*asked)
        if levels.tobytes() not in runs:
            runs[levels.tobytes()] = run(levels)
        errors = runs[levels.tobytes()].peaks / displacement
        asked /= np.where((errors > 1) & (errors <= _SLACK), 1, np.maximum(errors, 0.3) / _SLACK**0.5)
    return min(runs.values(), key=lambda each: (max(each.peaks.max(), _SLACK * displacement), each.loss))


def saving(rows: dict[str, Any], baseline: str) -> float:
    """%, of a baseline's loss."""
    return round(100 * (1 - rows["scheduler"]["excess_loss_w"] / max(rows[baseline]["excess_loss_w"], 1e-4)), 1)


def city_findings(score: dict[str, Any]) -> list[Finding]:
    return [
        Finding(
            f"City cycle, {SOURCE_NAMES[Source[source.upper()]]}: loss below the {_NAMES[baseline]}",
            saving(rows, baseline),
            target,
            unit="%",
            at_least=True,
        )
        for source, rows in score["by_source"].items()
        for baseline, target in _SAVINGS.items()
    ]


def city_table(score: dict[str, Any]) -> Table:
    return [["City cycle", "Worst displacement (µm)", "Loss above the load's (W)"]] + [
        [
            f"{_NAMES[name].capitalize()}, {SOURCE_NAMES[Source[source.upper()]]}",
            f"{row['peak_offset_um']:.1f}",
            f"{row['excess_loss_w']:.3f}",
        ]
        for source, rows in score["by_source"].items()
        for name, row in rows.items()
    ]
