"""Offset and loss over the paper suite, offline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.modes import Mode
from flywheel_control.rig import Rig
from flywheel_control.units import MICROMETRE
from flywheel_sim.drive import Drive
from flywheel_sim.offline import Schedule, simulate
from flywheel_sim.trace import mean_loss, peak_offset, touchdowns
from flywheel_tools.paper_suite import Case
from flywheel_tools.progress import in_parallel
from flywheel_tools.scheduled_run import Networks


def score_suite(rig: Rig, cases: list[Case], schedule: Callable[[Drive], Schedule | None], name: str) -> dict[str, Any]:
    def run(case: Case) -> Array:
        drive = case.drive(rig)
        return simulate(rig, drive, schedule(drive))

    traces = in_parallel(run, cases, f"Paper suite: {name}")
    offsets = np.array([peak_offset(trace) / MICROMETRE for trace in traces])
    modes = np.array([case.mode for case in cases])
    cruise_losses = [mean_loss(trace) for trace, mode in zip(traces, modes, strict=True) if mode == Mode.CRUISE]
    return {
        "peak_offset_um": round(float(offsets.max()), 2),
        "worst_case": cases[offsets.argmax()].name,
        "peak_offset_um_by_mode": {
            mode.label: round(float(offsets[modes == mode].max()), 2) for mode in Mode if mode in modes
        },
        "cruise_loss_w": round(float(np.mean(cruise_losses)), 4),
        "touchdowns": sum(touchdowns(trace) for trace in traces),
    }


def score_scheduled(rig: Rig, cases: list[Case], models: Path) -> dict[str, Any]:
    networks = Networks(models)
    return score_suite(rig, cases, lambda drive: networks.schedule(rig, drive), "scheduled")


def score_fixed(rig: Rig, cases: list[Case], gains: Array, name: str) -> dict[str, Any]:
    return score_suite(rig, cases, lambda drive: Schedule.fixed(gains, drive.duration), name)
