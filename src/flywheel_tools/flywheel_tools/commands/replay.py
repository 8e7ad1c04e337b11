"""`flywheel replay`: a bag or a CSV file through the system, and a verdict."""

import functools
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from flywheel_bringup.bag_metadata import IMU_TYPE
from flywheel_bringup.graph import Graph, checked_models
from flywheel_bringup.own_control import check_control, chosen_rig
from flywheel_bringup.recording import check_new_bag
from flywheel_bringup.replay import replay_graph
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.units import MICROMETRE
from flywheel_tools.commands import options
from flywheel_tools.recordings.bag import Bag, is_bag
from flywheel_tools.recordings.bag_signals import rotor_namespace
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay.run import check_speed, recorded_curves, replay_recording
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.fault_log import FaultLog
from flywheel_tools.reports.page import check_report_path
from flywheel_tools.reports.run_report import print_result, write_runs
from flywheel_tools.signals.export import Export, check_export_path
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.progress import console, worked_ahead

_LOG_PERIOD, _LIVE_LOG_PERIOD = 10.0, 5.0  # s
_LAST_OUTPUTS_TIME = 0.5  # s
_READING = "Reading the file"


def _reading(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel=_READING, **settings)


def run(
    file: Annotated[Path, typer.Argument(help="A rosbag2's folder or file, a ROS 1 bag, or a CSV file.")],
    rig_name: options.Rig = "reference",
    controller: options.Controller = None,
    gains: options.Gains = None,
    models: options.Models = None,
    speed_rpm: Annotated[
        float | None, options.number("The rotor's.", min=0, show_default="the recorded, or the nominal")
    ] = None,
    report_file: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE", help="The HTML report.", show_default="flywheel-replay-NAME.html"),
    ] = None,
    export_file: options.Export = None,
    export_rotor: Annotated[
        Literal["recorded", "simulated"] | None,
        typer.Option(help="Whose signals to export.", show_default="the recorded, if the bag has them"),
    ] = None,
    compare: options.Compare = None,
    as_json: options.Json = False,
    health_models: options.HealthModels = None,
    live: Annotated[bool, typer.Option("--live", help="First play it to a live graph in /replay.")] = False,
    rate: Annotated[float, options.number("With --live, how many times faster to play.", min=0.01, max=100)] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="With --live, play until Ctrl-C.")] = False,
    upgrade: Annotated[
        Path | None, options.folder("Instead of replaying a bag, copy it there with today's message types.")
    ] = None,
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
    vehicle_speed: Annotated[
        str | None,
        _reading(
            "Its topic, or its column's heading; none to ignore it.", metavar="NAME", show_default="found by name"
        ),
    ] = None,
    speed_unit: Annotated[
        Literal["m/s", "km/h", "mph", "knots"] | None, _reading("CSV: the vehicle's, where the file does not say.")
    ] = None,
) -> int:
    if upgrade:
        if live or export_file or report_file or compare:
            raise InputError("--upgrade only copies the bag. Give --live, --export, --report or --compare without it")
        return _upgrade(file, upgrade, as_json=as_json)
    if not live and (loop or rate != 1):
        raise InputError("--rate and --loop go with --live. The rate of a CSV file without times is --sample-rate")
    models, rig = checked_models(models), chosen_rig(rig_name, controller, gains)
    check_control(rig)
    check_speed(rig, speed_rpm, "--speed-rpm")
    name = file.resolve().parent.name if file.name == "metadata.yaml" else file.resolve().stem
    report_file = report_file or Path(f"flywheel-replay-{name}.html")
    check_report_path(report_file)
    if export_file:
        check_export_path(export_file, [file, gyro, compare, controller])
    elif export_rotor:
        raise InputError("--export-rotor goes with --export")
    compared = Curves.read(rig, compare) if compare else None
    csv = CsvOptions(columns, accel_unit, gyro_unit, time_unit, sample_rate, gyro, speed_unit)
    reading = ReadOptions(axes, no_gravity, topic, definition, csv, vehicle_speed)
    read = functools.partial(Recording, file, reading, rig.imu.axes)
    if live:
        graph = functools.partial(
            replay_graph, rig_name, models, speed_rpm=speed_rpm, controller_file=controller, gains=gains
        )
        _play_live(read, graph, rate, loop=loop)
    try:
        recording = read()
    except InputError as refusal:
        if not (export_file and export_rotor != "simulated" and is_bag(file) and file.exists()):
            raise
        return _export_without_replay(file, refusal, rig, export_file, report_file, compared, as_json)
    has_rotor = rotor_namespace(recording.bag, recording.topic) is not None
    if export_rotor == "recorded" and not has_rotor:
        raise InputError(f"--export-rotor recorded: {file} holds no rotor/state that can be read")
    exported = export_rotor or ("recorded" if has_rotor else "simulated")

    console.print(f"Reading {recording.description}. A first run may also compile, for half a minute.")
    with Export(export_file) as export:
        result = replay_recording(
            recording,
            rig,
            models,
            health_models=health_models,
            speed_rpm=speed_rpm,
            on_signals=export.add if exported == "simulated" else None,
            on_recorded=export.add if exported == "recorded" else None,
            on_progress=_progress_log(),
        )
    rows = result.rows() | export.rows(exported)
    if as_json:
        differences = [f"{name} {text}" for name, text in rows.items() if text.startswith(("DIFFER", "NOT COMPARED"))]
        judged = [result.judged] * (result.report.unjudged > 0)
        console.print("\n".join([result.rate_hides, *judged, *result.notices, *differences]))
    extra = result.as_json() | export.as_json(exported) if as_json else None
    result.report.publish(report_file, recording.path.resolve().name, result.introduction, rows, extra, compared)
    return 0 if result.passes else 1


def _upgrade(file: Path, folder: Path, *, as_json: bool) -> int:
    from flywheel_tools.nodes.bag_upgrade import upgrade  # loads ROS

    if not (file.exists() and is_bag(file)):
        raise InputError(f"{file}: {'--upgrade is for bags only' if file.exists() else 'no such file'}")
    notices: list[str] = []
    bag, folder = Bag(file, notices), folder.resolve()
    check_new_bag(folder)
    if bag.path.resolve() in folder.parents:
        raise InputError(f"--upgrade: {folder} is inside the bag; choose another place")
    # So that a copy that fails or is interrupted leaves nothing that looks whole.
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".flywheel-", dir=folder.parent) as temporary:
            messages = upgrade(bag, unfinished := Path(temporary, folder.name))
            unfinished.replace(folder)
    except OSError as error:
        raise RunError(f"{folder}: cannot write the copy: {error.strerror}") from error
    if as_json:
        print(json.dumps({"bag": str(folder), "messages": messages, "notices": notices}))
    else:
        print(f"{folder}: {messages} messages, in today's types.", *notices, sep="\n")
    return 0


def _export_without_replay(
    file: Path,
    refusal: InputError,
    rig: Rig,
    export_file: Path,
    report_file: Path,
    compared: Curves | None,
    as_json: bool,
) -> int:
    """A bench on a table may have no IMU, and a black box one that had failed. Their rotor is still worth having."""
    notices: list[str] = []
    bag = Bag(file, notices)
    if (namespace := rotor_namespace(bag)) is None:
        raise refusal
    with Export(export_file) as export:
        runs = [recorded_curves(bag, namespace, rig, export.add), *([compared] if compared else [])]
    has_imu = IMU_TYPE in bag.types.values()
    introduction = (
        f"The recorded rotor, against the limits of the rig '{rig.name}'. There is no replay and no verdict"
        f"{f': {refusal}' if has_imu else ', since the bag holds no IMU'}."
    )
    written = write_runs(report_file, bag.path.resolve().name, introduction, runs)
    rows = export.rows("recorded") | ({"Notices": "\n".join(notices)} if notices else {})
    print_result(written, introduction, rows, export.as_json("recorded") | {"notices": notices} if as_json else None)
    if has_imu:
        raise refusal
    return 0


def _progress_log() -> Callable[[float, float], None]:
    log_at = time.monotonic() + _LOG_PERIOD

    def log(reached: float, peak: float) -> None:
        nonlocal log_at
        if time.monotonic() >= log_at:
            log_at = time.monotonic() + _LOG_PERIOD
            console.print(f"{reached / 60:6.1f} min of the recording  peak {peak / MICROMETRE:5.1f} µm")

    return log


def _play_live(read: Callable[[], Recording], new_graph: Callable[..., Graph], rate: float, *, loop: bool) -> None:
    """To the graph of replay.launch.py."""
    from flywheel_tools.nodes.player import Player  # these load ROS
    from flywheel_tools.nodes.watcher import Watcher

    recording = read()
    graph = new_graph(axes=recording.axes)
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
