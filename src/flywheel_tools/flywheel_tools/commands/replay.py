"""`flywheel replay`: a bag or a CSV file through the system, and a verdict."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flywheel_bringup.graph import checked_models
from flywheel_bringup.shipped import find
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.units import RPM
from flywheel_sim.driving.course import STEP
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay import hidden
from flywheel_tools.replay.mount_wear import MountWear
from flywheel_tools.replay.recompute import recompute
from flywheel_tools.replay.rotor_replay import RotorReplay
from flywheel_tools.replay.stretches import Ingestion, schedule
from flywheel_tools.reports.page import check_report_path
from flywheel_tools.reports.run_report import RunReport
from flywheel_tools.terminal.progress import console, worked_ahead

_LOG_PERIOD = 10.0  # s
_MOST_UNJUDGED = 0.05  # of the duration


@dataclass(frozen=True)
class Replay:
    file: Path
    options: ReadOptions
    rig: str
    models: Path | None
    speed_rpm: float | None
    report: Path | None
    health_models: Path | None

    @property
    def report_file(self) -> Path:
        name = self.file.resolve().parent.name if self.file.name == "metadata.yaml" else self.file.resolve().stem
        return self.report or Path(f"flywheel-replay-{name}.html")

    def open(self) -> tuple[Rig, Recording]:
        rig = load_rig(find("rig", self.rig))
        if (self.speed_rpm or 0) * RPM > (fastest := permitted_speed(rig)):
            raise InputError(f"--speed-rpm: expected at most {fastest / RPM:.0f}, the most that this rig is permitted")
        check_report_path(self.report_file)
        return rig, Recording(self.file, self.options, rig.imu.axes)


def run(job: Replay, as_json: bool) -> int:
    models, (rig, recording) = checked_models(job.models), job.open()
    console.print(f"Reading {recording.description}. A first run may also compile, for half a minute.")
    comparison = recompute(recording, rig, models)
    usual_speed = rig.motor.nominal_speed_rpm * RPM
    if comparison and comparison.top_speed is not None:
        usual_speed = comparison.top_speed
    speed = min(usual_speed, permitted_speed(rig)) if job.speed_rpm is None else job.speed_rpm * RPM

    report = RunReport(rig)
    wear = MountWear(rig, job.health_models)
    notices, faults, duration = _drive(recording, report, wear, models, speed)
    notices = [
        *recording.notices,
        *notices,
        *[hidden.WITHOUT_GYROSCOPE] * (not recording.has_gyroscope),
        *[hidden.WITHOUT_GRAVITY] * job.options.no_gravity,
    ]
    hides = hidden.hidden_by_rate(rig, recording.rate, speed)
    is_covered = report.unjudged <= _MOST_UNJUDGED * duration
    judged = f"{duration - report.unjudged:.1f} of {duration:.1f} s"
    judged += f"; {report.unjudged:.2f} s ({report.unjudged / duration:.1%}) have no usable data" * (
        report.unjudged > 0
    )
    agrees = comparison is None or comparison.agrees is not False
    introduction = (
        f"A recorded drive with a simulated rotor: the rig '{rig.name}' at {speed / RPM:.0f} r/min. "
        f"{report.summary.verdict}. Judged: {judged}."
        f"{f' With more than {_MOST_UNJUDGED:.0%} unjudged, the drive does not pass.' * (not is_covered)}"
        f"{' The system no longer does what was recorded.' * (not agrees)}"
    )
    rows = {
        "Recording": f"{recording.samples} samples over {duration:.1f} s, with the axes {recording.axes}",
        "Read from": recording.description,
        "Sample rate": hides,
        "Fatigue": wear.describe(),
        **(comparison.rows() if comparison else {}),
        **({"Notices": "\n".join(notices)} if notices else {}),
    }
    extra = {
        "samples": recording.samples,
        "duration_s": round(duration, 3),
        "unjudged_s": round(report.unjudged, 3),
        "sample_rate_hz": round(recording.rate, 2),
        "sample_rate_hides": hides,
        "rotor_speed_rpm": round(speed / RPM, 1),
        "latched_faults": faults,
        "fatigue_damage": wear.life.damage,
        "notices": notices,
        "comparison": comparison and comparison.as_json(),
    }
    if as_json:
        differences = [f"{name} {text}" for name, text in rows.items() if text.startswith(("DIFFER", "NOT COMPARED"))]
        console.print("\n".join([hides, *[f"Judged: {judged}."] * (report.unjudged > 0), *notices, *differences]))
    report.publish(job.report_file, job.file.resolve().name, introduction, rows, extra if as_json else None)
    return 0 if report.summary.passes and agrees and is_covered else 1


def _drive(
    recording: Recording, report: RunReport, wear: MountWear, models: Path, speed: float
) -> tuple[list[str], list[str], float]:
    """Gives notices, latched faults and the duration. The networks, the rotor and the report each have a thread."""
    ingestion, scheduler = Ingestion(recording, ModeClassifier(models)), GainScheduler(models)
    rotor, mismatch = RotorReplay(report.rig, speed, report.summary.faults), scheduler.mismatch(report.rig)
    scheduled = (
        (stretch, None if mismatch else schedule(stretch, scheduler, speed)) for stretch in ingestion.stretches()
    )
    simulated = ((stretch, rotor.run(stretch, gains)) for stretch, gains in worked_ahead(scheduled))
    log_at = time.monotonic() + _LOG_PERIOD
    for stretch, rows in worked_ahead(simulated):
        report.summary.add_modes(stretch.modes)
        report.curves.motion.add(stretch.start + np.arange(len(stretch.motion)) * STEP, stretch.motion)
        report.add_rotor(*rows)
        report.add_unjudged(stretch.unjudged)
        wear.add(stretch.imu)
        if time.monotonic() >= log_at:
            log_at = time.monotonic() + _LOG_PERIOD
            console.print(
                f"{stretch.start / 60:6.1f} min of the recording  peak {report.summary.peak_offset * 1e6:5.1f} µm"
            )
    if not report.summary.modes:
        raise InputError(f"{recording.path}: no two usable samples follow each other. {' '.join(ingestion.notices())}")
    rotor.finish()
    end = report.summary.modes[-1].end
    if ingestion.tail:
        report.add_unjudged(np.array([[end, end + ingestion.tail]]))
    notices = [*([f"{mismatch}."] if mismatch else []), *ingestion.notices(), *rotor.notices()]
    return notices, rotor.faults, end + ingestion.tail
