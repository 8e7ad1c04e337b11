"""Offset and loss over the paper suite, offline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flywheel_control.inference.modes import Mode
from flywheel_control.machine.rig import Rig
from flywheel_control.units import MICROMETRE
from flywheel_sim.plant.trace import mean_loss, peak_offset, touchdowns
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.paper_suite import Case, paper_suite


class Suite:
    def __init__(self, rig: Rig, seed: int = 0, cases: list[Case] | None = None) -> None:
        self.cases = cases or paper_suite(rig, seed)
        self.drives = in_parallel(lambda case: case.drive(rig), self.cases, "Driving the paper suite")

    def schedules(self, schedule: Callable[..., Schedule]) -> list[Schedule]:
        return in_parallel(schedule, self.drives, "Scheduling")

    def score(
        self, rig: Rig, schedules: Sequence[Schedule | None], name: str, plant: Rig | None = None
    ) -> dict[str, Any]:
        jobs = list(zip(self.drives, schedules, strict=True))
        traces = in_parallel(lambda job: simulate(rig, *job, plant=plant), jobs, f"Suite: {name}")
        offsets = np.array([peak_offset(trace) / MICROMETRE for trace in traces])
        losses, modes = np.array([mean_loss(trace) for trace in traces]), np.array([case.mode for case in self.cases])
        return {
            "peak_offset_um": round(float(offsets.max()), 2),
            "worst_case": self.cases[offsets.argmax()].name,
            "peak_offset_um_by_mode": {
                mode.label: round(float(offsets[modes == mode].max()), 2) for mode in Mode if mode in modes
            },
            "cruise_loss_w": round(float(losses[modes == Mode.CRUISE].mean()), 4),
            "mean_loss_w": round(float(losses.mean()), 4),
            "touchdowns": sum(touchdowns(trace) for trace in traces),
        }
