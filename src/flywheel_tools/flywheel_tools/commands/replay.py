"""`flywheel replay`: a bag or a CSV file through the system, and a verdict."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from flywheel_bringup.graph import checked_models
from flywheel_bringup.replay import replay_graph
from flywheel_bringup.shipped import find
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.units import RPM
from flywheel_sim.driving.course import STEP
from flywheel_tools.commands import options
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay import hidden
from flywheel_tools.replay.mount_wear import MountWear
from flywheel_tools.replay.recompute import recompute
from flywheel_tools.replay.rotor_replay import RotorReplay
from flywheel_tools.replay.stretches import Ingestion, schedule
from flywheel_tools.reports.fault_log import FaultLog
from flywheel_tools.reports.page import check_report_path
from flywheel_tools.reports.run_report import RunReport
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.progress import console, worked_ahead

_LOG_PERIOD, _LIVE_LOG_PERIOD = 10.0, 5.0  # s
_MOST_UNJUDGED = 0.05  # of the duration
_LAST_OUTPUTS_TIME = 0.5  # s
_READING = "Reading the file"


def _reading(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel=_READING, **settings)


def run(
    file: Annotated[Path, typer.Argument(help="A rosbag2's folder or file, a ROS 1 bag, or a CSV file.")],
    rig_name: options.Rig = "reference",
    models: options.Models = None,
    speed_rpm: Annotated[
        float | None, options.number("The rotor's.", min=0, show_default="the recorded, or the nominal")
    ] = None,
    report_file: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE", help="The HTML report.", show_default="flywheel-replay-NAME.html"),
    ] = None,
    as_json: options.Json = False,
    health_models: options.HealthModels = None,
    live: Annotated[bool, typer.Option("--live", help="First play it to a live graph in /replay.")] = False,
    rate: Annotated[float, options.number("With --live, how many times faster to play.", min=0.01, max=100)] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="With --live, play until Ctrl-C.")] = False,
    axes: Annotated[
        str | None,
        _reading("Where the sensor's x, y and z point.", metavar="forward,left,up", show_default="the rig's"),
    ] = None,
    accel_unit: Annotated[Literal["m/s2", "g", "mg"] | None, _reading("Where the file does not say.")] = None,
    gyro_unit: Annotated[Literal["rad/s", "deg/s"] | None, _reading("Where the file does not say.")] = None,
    no_gravity: Annotated[
        bool, typer.Option("--no-gravity", help="The logger has taken gravity out.", rich_help_panel=_READING)
    ] = False,
    columns: Annotated[
        str | None, _reading("CSV: each column in turn, or - to skip it.", metavar="time,ax,ay,az,gx,gy,gz")
    ] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None, _reading("CSV: where neither the file nor its steps tell.")
    ] = None,
    sample_rate: Annotated[
        float | None,
        options.number("CSV: instead of a column of times.", metavar="HZ", rich_help_panel=_READING, min=1, max=1e6),
    ] = None,
    gyro: Annotated[Path | None, _reading("CSV: the gyroscope's own file, on the same clock.", metavar="FILE")] = None,
    topic: Annotated[str | None, _reading("Bag: the IMU's topic; or ACCEL,GYRO for two.", metavar="NAME")] = None,
    definition: Annotated[Path | None, _reading("Bag: the .msg file of a message of your own.", metavar="FILE")] = None,
) -> int:
    if not live and (loop or rate != 1):
        raise InputError("--rate and --loop go with --live. The rate of a CSV file without times is --sample-rate")
    models, rig = checked_models(models), load_rig(find("rig", rig_name))
    if (speed_rpm or 0) * RPM > (fastest := permitted_speed(rig)):
        raise InputError(f"--speed-rpm: expected at most {fastest / RPM:.0f}, the most that this rig is permitted")
    name = file.resolve().parent.name if file.name == "metadata.yaml" else file.resolve().stem
    report_file = report_file or Path(f"flywheel-replay-{name}.html")
    check_report_path(report_file)
    csv = CsvOptions(columns, accel_unit, gyro_unit, time_unit, sample_rate, gyro)
    read = functools.partial(Recording, file, ReadOptions(axes, no_gravity, topic, definition, csv), rig.imu.axes)
    if live:
        _play_live(read, rig_name, models, speed_rpm, rate, loop=loop)
    return _judge(read(), rig, models, health_models, speed_rpm, report_file, as_json)


def _judge(
    recording: Recording,
    rig: Rig,
    models: Path,
    health_models: Path | None,
    speed_rpm: float | None,
    report_file: Path,
    as_json: bool,
) -> int:
    console.print(f"Reading {recording.description}. A first run may also compile, for half a minute.")
    comparison = recompute(recording, rig, models)
    usual_speed = rig.motor.nominal_speed_rpm * RPM
    if comparison and comparison.top_speed is not None:
        usual_speed = comparison.top_speed
    speed = min(usual_speed, permitted_speed(rig)) if speed_rpm is None else speed_rpm * RPM

    report = RunReport(rig)
    wear = MountWear(rig, health_models)
    notices, faults, duration = _drive(recording, report, wear, models, speed)
    notices = [
        *recording.notices,
        *notices,
        *[hidden.WITHOUT_GYROSCOPE] * (not recording.has_gyroscope),
        *[hidden.WITHOUT_GRAVITY] * recording.options.no_gravity,
    ]
    hides = hidden.hidden_by_rate(rig, recording.rate, speed)
    is_covered = report.unjudged <= _MOST_UNJUDGED * duration
    judged = f"{duration - report.unjudged:.1f} of {duration:.1f} s"
    if report.unjudged > 0:
        judged += f"; {report.unjudged:.2f} s ({report.unjudged / duration:.1%}) have no usable data"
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
    report.publish(report_file, recording.path.resolve().name, introduction, rows, extra if as_json else None)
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
                f"{stretch.start / 60:6.1f} min of the recording  peak {report.summary.peak_displacement * 1e6:5.1f} µm"
            )
    if not report.summary.modes:
        raise InputError(f"{recording.path}: no two usable samples follow each other. {' '.join(ingestion.notices())}")
    rotor.finish()
    end = report.summary.modes[-1].end
    if ingestion.tail:
        report.add_unjudged(np.array([[end, end + ingestion.tail]]))
    notices = [*([f"{mismatch}."] if mismatch else []), *ingestion.notices(), *rotor.notices()]
    return notices, rotor.faults, end + ingestion.tail


def _play_live(
    read: Callable[[], Recording], rig: str, models: Path, speed_rpm: float | None, rate: float, *, loop: bool
) -> None:
    """To the graph of replay.launch.py."""
    from flywheel_tools.nodes.player import Player  # these load ROS
    from flywheel_tools.nodes.watcher import Watcher

    recording = read()
    graph = replay_graph(rig, models, axes=recording.axes, speed_rpm=speed_rpm)
    console.print(
        f"Starting the graph in {graph.namespace}. `flywheel monitor --namespace {graph.namespace}` shows it."
    )
    with graph.processes() as running, Watcher(graph.namespace) as watcher:
        player, log_at = Player(watcher.node, rate), 0.0

        def check_nodes() -> None:
            if ended := running.exit_statuses():
                raise RunError(f"{', '.join(ended)} has ended")

        def on_progress(played: float) -> None:
            nonlocal log_at
            check_nodes()
            reports = watcher.listen(0)
            if time.monotonic() >= log_at:
                log_at = time.monotonic() + _LIVE_LOG_PERIOD
                console.print(f"{played:6.1f} s  {reports.get('mode_classifier', {}).get('message', '')}")

        while not (watcher.listen().get("rotor_sim", {}).get("ready") == "True" and player.is_heard):
            check_nodes()
        player.play(worked_ahead(recording.blocks()), on_progress)
        while loop:
            player.play(worked_ahead(read().blocks()), on_progress)
        time.sleep(_LAST_OUTPUTS_TIME)
        faults = FaultLog()
        faults.add_diagnosis(watcher.next_report("bearing_controller"))
        console.print(f"Faults of the live loop: {faults.describe()}.")
