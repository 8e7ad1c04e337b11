"""The user's own controller or gains, on the same cases as our system."""

from dataclasses import replace

import numpy as np

from flywheel_control.core.faults import Fault
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.design.linear_loop import peak_sensitivity
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE, NS_PER_S, RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.node_inputs import node_inputs_for
from flywheel_sim.runs.offline import OfflineRun
from flywheel_tools.evaluation.comparison import Score
from flywheel_tools.evaluation.hard_cases import Finding
from flywheel_tools.offline.paper_suite import Suite
from flywheel_tools.offline.targets import confirmed_sources
from flywheel_tools.terminal.progress import in_parallel

_SPEEDS = 25


def own_name(rig: Rig) -> str:
    return "Your controller" if rig.controller else "Your gains"


def named(rig: Rig, findings: list[Finding]) -> list[Finding]:
    return [replace(each, case=f"{own_name(rig)}: {each.case[0].lower()}{each.case[1:]}") for each in findings]


def speed_finding(rig: Rig) -> Finding:
    permitted, top = round(permitted_speed(rig) / RPM), rig.motor.top_speed_rpm
    return Finding("Permitted speed", permitted, top, "r/min", at_least=True, note=speed_shortfall(rig) or "")


def design_findings(rig: Rig) -> list[Finding]:
    peak = max(peak_sensitivity(rig, speed) for speed in np.linspace(0, permitted_speed(rig), _SPEEDS))
    sensitivity = Finding("Peak sensitivity, at any speed", round(peak, 2), rig.max_sensitivity, unit="")
    return named(rig, [sensitivity, speed_finding(rig)])


def own_rows(rig: Rig, suite: Suite) -> dict[str, Score]:
    """Without feedforward, and with the best source."""
    best = max(confirmed_sources(rig))
    sources = {own_name(rig): Source.NONE} | ({f"{own_name(rig)} with feedforward": best} if best else {})
    return {name: _score(with_only(rig, source), suite, name) for name, source in sources.items()}


def suite_finding(rig: Rig, name: str, row: Score) -> Finding:
    takeovers = row["cases_with_fallback"]
    note = f"the designed controller took over in {takeovers} cases" if takeovers else ""
    return Finding(f"{name}: paper suite", row["peak_offset_um"], round(rig.offset_limit_m / MICROMETRE, 3), note=note)


def _score(rig: Rig, suite: Suite, name: str) -> Score:
    def run(drive: Drive) -> tuple[Array, bool]:
        offline = OfflineRun(rig, drive)
        trace, _ = offline.advance(drive.motion, 0, node_inputs_for(rig, drive, None), round(drive.duration * NS_PER_S))
        return trace, offline.status().faults.counts[Fault.CONTROLLER_FALLBACK] > 0

    traces, fell_back = zip(*in_parallel(run, suite.drives, f"Suite: {name}"), strict=True)
    return suite.score_traces(traces) | {"cases_with_fallback": int(sum(fell_back))}
