"""A recording through the whole system, with a simulated rotor."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from flywheel_bringup.own_control import own_control_notices
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM
from flywheel_tools.recordings.bag import Bag
from flywheel_tools.recordings.bag_signals import recorded_signals, rotor_namespace
from flywheel_tools.recordings.recording import Recording
from flywheel_tools.replay import hidden
from flywheel_tools.replay.mount_wear import MountWear
from flywheel_tools.replay.recompute import recompute
from flywheel_tools.replay.result import ReplayResult
from flywheel_tools.replay.rotor_replay import RotorReplay
from flywheel_tools.replay.stretches import Ingestion, schedule
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.run_report import RunReport
from flywheel_tools.signals import names
from flywheel_tools.signals.table import simulated_signals
from flywheel_tools.terminal.progress import worked_ahead

TakeSignals = Callable[[pd.DataFrame], object]

_PIECES_AHEAD = 2  # each takes 16 MB at 10 kHz


def check_speed(rig: Rig, speed_rpm: float | None, name: str = "speed_rpm") -> None:
    if not 0 <= (speed_rpm or 0) * RPM <= (fastest := permitted_speed(rig)):
        raise InputError(f"{name}: expected at most {fastest / RPM:.0f}, the most that this rig is permitted")


def recorded_curves(bag: Bag, namespace: str, rig: Rig, on_signals: TakeSignals | None = None) -> Curves:
    curves = Curves(rig, "recorded")
    for signals in recorded_signals(bag, namespace):
        curves.add(signals)
        if on_signals:
            on_signals(signals)
    return curves


def replay_recording(
    recording: Recording,
    rig: Rig,
    models: Path,
    *,
    health_models: Path | None = None,
    speed_rpm: float | None = None,
    on_signals: TakeSignals | None = None,
    on_recorded: TakeSignals | None = None,
    on_progress: Callable[[float, float], object] | None = None,
) -> ReplayResult:
    """Without `speed_rpm`, the rotor has the recorded speed, or else the nominal one.

    `on_signals` gets the simulated rotor's signals, in pieces of up to 10 s, and the result keeps none of them.
    `on_recorded` likewise gets the rotor that a bag of ours holds.
    `on_progress` gets the time reached (s) and the peak displacement so far (m).
    """
    check_speed(rig, speed_rpm)
    comparison = recompute(recording, rig, models)
    usual_speed = rig.motor.nominal_speed_rpm * RPM
    if comparison and comparison.top_speed is not None:
        usual_speed = comparison.top_speed
    speed = min(usual_speed, permitted_speed(rig)) if speed_rpm is None else speed_rpm * RPM

    report, wear = RunReport(rig), MountWear(rig, health_models)
    if recording.bag and (namespace := rotor_namespace(recording.bag, recording.topic)) is not None:
        report.recorded = recorded_curves(recording.bag, namespace, rig, on_recorded)
    ingestion, scheduler = Ingestion(recording, ModeClassifier(models)), GainScheduler(models)
    rotor, mismatch = RotorReplay(rig, speed, report.summary.faults), scheduler.mismatch(rig)
    # The networks, the rotor and the report each have a thread.
    scheduled = (
        (stretch, None if mismatch else schedule(stretch, scheduler, speed)) for stretch in ingestion.stretches()
    )
    simulated = ((stretch, *rotor.run(stretch, gains)) for stretch, gains in worked_ahead(scheduled))
    for stretch, start, rows, piece in worked_ahead(simulated, _PIECES_AHEAD):
        signals = simulated_signals(rig, piece)
        signals[names.VEHICLE_SPEED] = stretch.speeds_at(piece.times)
        report.summary.add_modes(stretch.modes)
        report.curves.add(signals)
        report.add_rotor(start, rows, piece.statuses)
        report.add_unjudged(stretch.unjudged)
        wear.add(stretch.imu)
        if on_signals:
            on_signals(signals)
        if on_progress:
            on_progress(stretch.start, report.summary.peak_displacement)
    if not report.summary.modes:
        raise InputError(f"{recording.path}: no two usable samples follow each other. {' '.join(ingestion.notices())}")
    rotor.finish()
    end = report.summary.modes[-1].end
    if ingestion.tail:
        report.add_unjudged(np.array([[end, end + ingestion.tail]]))

    notices = [
        *recording.notices,
        *own_control_notices(rig, [speed]),
        *([f"{mismatch}."] if mismatch and not rig.controller else []),
        *ingestion.notices(),
        *rotor.notices(),
        *[hidden.WITHOUT_GYROSCOPE] * (not recording.has_gyroscope),
        *[hidden.WITHOUT_GRAVITY] * recording.options.no_gravity,
    ]
    hides = hidden.hidden_by_rate(rig, recording.rate, speed)
    duration, in_use = end + ingestion.tail, ingestion.speed_in_use
    return ReplayResult(recording, report, speed, duration, in_use, rotor.faults, wear, hides, notices, comparison)
