"""Scores the whole system against each of a rig's targets, and says why one is missed."""

from dataclasses import replace
from typing import Any

import numpy as np

from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.machine.axes import GROUPS
from flywheel_control.machine.responses import actuator_lag
from flywheel_control.machine.rig import Rig
from flywheel_control.units import MICROMETRE
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import after_lift_off, peak_offset
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.paper_suite import Suite
from flywheel_tools.offline.targets import confirmed_sources, displacement_target, force_fraction
from flywheel_tools.tuning.gain_sweep import stiffest_gains

SOURCE_NAMES = {Source.NONE: "no feedforward", Source.IMU: "vehicle IMU only", Source.HOUSING: "housing sensors"}


def score_sources(rig: Rig, suite: Suite, schedules: list[Schedule]) -> dict[Source, dict[str, Any]]:
    """The suite's score with each confirmed source alone. One that misses its target has a `why`."""
    scores = {}
    for source in confirmed_sources(rig):
        fed, target = with_only(rig, source), displacement_target(rig, source)
        score = scores[source] = suite.score(fed, schedules, SOURCE_NAMES[source])
        score["target_um"] = round(target / MICROMETRE, 3)
        if score["peak_offset_um"] > score["target_um"]:
            worst = next(index for index, case in enumerate(suite.cases) if case.name == score["worst_case"])
            score["why"] = _why(fed, suite.drives[worst], target)
    return scores


def _why(rig: Rig, drive: Drive, target: float) -> str:
    if (fraction := force_fraction(rig, drive)) > 1:
        return f"that case takes {fraction:.1f} times the force that the bearings have, so no controller can hold it"
    stiffest = Schedule.fixed(stiffest_gains(rig, drive.rotor_speed), drive.duration)
    standing = replace(drive, motion=np.tile(AT_REST, (len(drive.motion), 1)))
    trace, still = simulate(rig, drive, stiffest), peak_offset(simulate(rig, standing, stiffest))
    if peak_offset(trace) <= target:
        return (
            f"the stiffest gains hold that case to {peak_offset(trace) / MICROMETRE:.1f} µm, so those in use are too "
            "soft there; run `flywheel train`, with a higher --effort if it has been run"
        )
    if still > 0.7 * target:
        sags = rig.weight_carried_by == "coils" and rig.rotor.bending_modes
        causes = "sensor noise, runout, unbalance and sag" if sags else "sensor noise, runout and unbalance"
        return f"{causes} alone move the rotor by {still / MICROMETRE:.1f} µm"
    group = int(after_lift_off(trace)["group_offset"].max(axis=0).argmax())
    lag = actuator_lag(rig, rig.slowest_bearing(group))
    return (
        f"even the stiffest gains within the sensitivity limit leave {peak_offset(trace) / MICROMETRE:.1f} µm, mostly "
        f"{GROUPS[group]}. What limits them is the {lag * 1e3:.2f} ms from a sample to its force"
        f"{', and the resonances in the rig file' if rig.housing or rig.rotor.bending_modes else ''}"
    )
