"""Our system beside its baselines, on the paper suite. One optimiser tunes them all, on the same design drives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.design.gain_region import as_designed
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.axes import GROUP_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_tools.offline.paper_suite import Suite
from flywheel_tools.offline.scheduled_run import Detection, Networks
from flywheel_tools.offline.targets import confirmed_sources, tuning_aim
from flywheel_tools.tuning.baseline_gains import design_drives
from flywheel_tools.tuning.frontier import Frontier, explore, fixed_policy
from flywheel_tools.tuning.gain_sweep import TOP, GainSweep

Score = dict[str, Any]

_HEADROOM = 2.5  # on an event, which may still be growing


@dataclass(frozen=True)
class Comparison:
    rows: dict[str, Score]
    # For fixed gains, as tuned on the design drives: [point, cruise loss (W) or displacement (µm)].
    curves: dict[str, Array]


def law_name(rig: Rig) -> str:
    """A coupled rig's lateral axes have an observer with state feedback."""
    return "PID" if as_designed(rig).uses_pid else "controller"


def compare(sweep: GainSweep, networks: Networks, suite: Suite, by_source: dict[Source, Score]) -> Comparison:
    """`by_source` has the scheduler's own scores."""
    rig, best = sweep.rig, max(confirmed_sources(sweep.rig))
    unaided, aided = with_only(rig, Source.NONE), with_only(rig, best)
    drives, law = design_drives(rig, sweep.speed), law_name(rig)
    plain = explore(unaided, sweep, drives, fixed_policy(sweep, drives), f"Tuning fixed {law}s")

    def fixed(of: Rig, levels: Array, name: str) -> Score:
        schedules = [Schedule.fixed(sweep.at(levels), drive.duration) for drive in suite.drives]
        return suite.score(of, schedules, name) | {"levels": levels.tolist()}

    equal = plain.tightest(
        by_source[best]["mean_loss_w"], lambda levels: fixed(unaided, levels, "trial")["mean_loss_w"]
    )
    unaided_name = f"Scheduled {law}, {'as in the paper' if as_designed(rig).uses_pid else 'no feedforward'}"
    if networks.scheduler.mismatch(rig):
        unaided_name = "Fallback gains, no feedforward"
    rows = {
        f"Stiffest fixed {law}": fixed(unaided, np.full(GROUP_COUNT, TOP), "stiffest"),
        f"Fixed {law} with our mean loss": fixed(unaided, equal, "equal loss"),
        "One gain set per mode": _mode_table(unaided, plain, drives, networks, suite),
        unaided_name: by_source[Source.NONE],
    }
    curves = {f"fixed {law}": _curve(plain, rows[f"Fixed {law} with our mean loss"])}
    if best != Source.NONE:
        fed = explore(aided, sweep, drives, fixed_policy(sweep, drives), "Tuning with feedforward")
        row = fixed(aided, fed.cheapest(tuning_aim(rig, best)), "fixed, feedforward")
        rows[f"Fixed {law} with feedforward"], curves[f"fixed {law} with feedforward"] = row, _curve(fed, row)
    return Comparison(rows | {"Whole system": by_source[best]}, curves)


def _mode_table(rig: Rig, plain: Frontier, drives: list[Drive], networks: Networks, suite: Suite) -> Score:
    """The real classifier picks from a table. Events get headroom; `cruise` is tuned for a surprise."""
    sweep, target = plain.sweep, tuning_aim(rig)
    table = np.zeros((len(Mode), GROUP_COUNT), int)
    for mode in Mode:
        cases = [index for index, drive in enumerate(drives) if mode != Mode.CRUISE and mode in drive.mode]
        if cases:
            table[mode] = plain.of(cases).cheapest(target / _HEADROOM)

    def schedule(detection: Detection, baseline: Array) -> Schedule:
        return detection.requests(sweep.at(np.maximum(table, baseline))[detection.modes])

    on_design = [networks.detect(rig, drive) for drive in drives]
    frontier = explore(rig, sweep, drives, lambda index, levels: schedule(on_design[index], levels), "Tuning a table")
    baseline = frontier.cheapest(target)
    schedules = suite.schedules(lambda drive: schedule(networks.detect(rig, drive), baseline))
    return suite.score(rig, schedules, "table") | {"levels": np.maximum(table, baseline).tolist()}


def _curve(frontier: Frontier, measured: Score) -> Array:
    load_loss = measured["cruise_loss_w"] - frontier.sweep.loss(np.array(measured["levels"]))
    return np.array(
        [
            (frontier.sweep.loss(levels) + load_loss, displacement / MICROMETRE)
            for levels, displacement in frontier.curve()
        ]
    )
