"""A scenario through the whole system offline, and what its report shares with that of `flywheel sim`."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from flywheel_control.files.config import load
from flywheel_control.inference.modes import Mode, spans
from flywheel_control.machine.rig import Rig
from flywheel_control.units import NS_PER_S, RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.plant.trace import LIFT_OFF_TIME, after_lift_off
from flywheel_sim.runs.node_inputs import new_node_inputs
from flywheel_sim.runs.offline import OfflineRun
from flywheel_sim.runs.result import RunResult
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.reports.run_report import RunReport
from flywheel_tools.signals.table import simulated_signals


def run_drive(
    rig: Rig, drive: Drive, networks: Networks, *, scheduled: bool, on_signals: Callable[[pd.DataFrame], object] | None
) -> RunReport:
    """Unless it is `scheduled`, the loop gets no gain requests. `on_signals` gets the signals in pieces of 10 s."""
    detection = networks.detect(rig, drive)
    mode_times = np.append(0.0, detection.classified.stamps_ns / NS_PER_S)
    modes = np.append(Mode.CRUISE, detection.classified.modes)
    schedule = networks.schedule(rig, drive, detection) if scheduled else None
    node_inputs = new_node_inputs(schedule, detection.imu if rig.imu.axes_confirmed else None)

    run, report = OfflineRun(rig, drive), RunReport(rig, spans(drive.time, drive.mode, drive.duration))
    start, parts = time.monotonic(), []
    for trace, piece in run.pieces(drive, node_inputs, mode_times, modes):
        parts.append((trace, piece.status_times, piece.statuses))
        report.curves.add(signals := simulated_signals(rig, piece, drive))
        if on_signals:
            on_signals(signals)
    trace, status_times, statuses = map(np.concatenate, zip(*parts, strict=True))
    add_result(report, drive, RunResult(trace, time.monotonic() - start, mode_times, modes, status_times, statuses))
    report.summary.faults.add(run.status().faults)
    return report


def add_result(report: RunReport, drive: Drive, result: RunResult) -> None:
    """The verdict leaves out the lift-off."""
    report.summary.add_modes(spans(result.mode_times, result.modes, drive.duration))
    report.add_rotor(LIFT_OFF_TIME, after_lift_off(result.trace), result.statuses[result.status_times >= LIFT_OFF_TIME])


def rotor_speeds(drive: Drive) -> list[float]:
    """All that the motor is asked for, in rad/s."""
    return [drive.rotor_speed, *(speed for _, speed in drive.speed_changes)]


def introduction(report: RunReport, drive: Drive, scenario_file: Path, vehicle_file: Path, how: str) -> str:
    place = "on a table" if load(scenario_file, Scenario).on_table else f"in {vehicle_file.stem}"
    asked = rotor_speeds(drive)
    speeds = " to ".join(f"{speed / RPM:.0f}" for speed in sorted({min(asked), max(asked)}))
    return f"Simulated: the rig '{report.rig.name}' at {speeds} r/min, {place}, {how}. {report.summary.verdict}."
