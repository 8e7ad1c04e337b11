"""`flywheel sim`: the live graph against the simulator."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.progress import BarColumn, Progress, TextColumn

from flywheel_bringup.graph import Graph
from flywheel_bringup.health import Health
from flywheel_bringup.own_control import own_control_notices
from flywheel_bringup.recording import BagOptions
from flywheel_bringup.simulation import Simulation
from flywheel_control.inference.modes import spans
from flywheel_control.recording.budget import START_FOLDER
from flywheel_sim.runs.result import RunPiece, RunResult
from flywheel_tools.commands import options
from flywheel_tools.offline.scenario_run import add_result, introduction, rotor_speeds
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.page import check_report_path
from flywheel_tools.reports.run_report import RunReport
from flywheel_tools.signals.export import Export, check_export_path
from flywheel_tools.signals.table import simulated_signals
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.progress import console

_LOG_PERIOD = 5.0  # s of the drive between lines of progress, where stderr is no terminal


def run(
    scenario: Annotated[str, typer.Argument(help="bump, turn, ramp, brake, tour, city, table, or a scenario file.")],
    rig: options.Rig = "reference",
    controller: options.Controller = None,
    gains: options.Gains = None,
    models: options.Models = None,
    loop: Annotated[
        Literal["direct", "topics"],
        typer.Option(case_sensitive=False, help="Samples travel over the bench link, or more slowly over topics."),
    ] = "direct",
    report: Annotated[Path | None, options.file("The HTML report.", "flywheel-SCENARIO.html")] = None,
    export_file: options.Export = None,
    compare: options.Compare = None,
    record: options.Record = None,
    record_mb: options.RecordBudget = None,
    record_all: options.RecordAll = False,
    health: options.Health = "none",
    health_models: options.HealthModels = None,
    as_json: options.Json = False,
) -> int:
    estimators = Health.parse(health, health_models)
    simulation = Simulation.load(scenario, rig, models, controller, gains)
    report = report or Path(f"flywheel-{simulation.scenario_file.stem}.html")
    check_report_path(report)
    if export_file:
        check_export_path(export_file, [compare, controller])
    for notice in (notices := own_control_notices(simulation.rig, rotor_speeds(simulation.drive))):
        console.print(notice)
    compared, drive = Curves.read(simulation.rig, compare) if compare else None, simulation.drive
    run_report = RunReport(simulation.rig, spans(drive.time, drive.mode, drive.duration))
    with tempfile.TemporaryDirectory(prefix="flywheel-") as folder, Export(export_file) as export:
        result_file, pieces = Path(folder, "result.npz"), Path(folder, "pieces")
        pieces.mkdir()

        def take_pieces() -> None:
            """While the run goes on, so that a long one fills neither the memory nor the disk."""
            for file in sorted(pieces.glob("*.npz")):
                signals = simulated_signals(simulation.rig, RunPiece.load(file), drive)
                file.unlink()
                run_report.curves.add(signals)
                export.add(signals)

        graph = simulation.graph(
            loop, result=result_file, pieces=pieces, record=BagOptions(record, record_mb, record_all), health=estimators
        )
        findings, diagnosis = _drive(graph, drive.duration, take_pieces)
        if not result_file.exists():
            raise RunError("the simulator ended without a result")
        take_pieces()
        result = RunResult.load(result_file)

    add_result(run_report, drive, result)
    run_report.summary.faults.add_diagnosis(diagnosis)
    if diagnosis.get("gains") == "your own":
        run_report.summary.gains = "your own, set while running"
    opening = introduction(run_report, drive, simulation.scenario_file, simulation.vehicle_file, f"on the {loop} loop")
    factor = simulation.drive.duration / result.wall_time
    rows = {
        **{f"{kind.capitalize()} health": text for kind, text in findings.items()},
        **({"Notices": "\n".join(notices)} if notices else {}),
        "Real-time factor": f"{factor:.2f}",
        **({"Recording": _describe_recording(record)} if record else {}),
        **export.rows("simulated"),
    }
    extra = {"real_time_factor": round(factor, 3), "notices": notices, **({"health": findings} if findings else {})}
    extra |= export.as_json("simulated")
    run_report.publish(report, simulation.scenario_file.stem, opening, rows, extra if as_json else None, compared)
    return 0 if run_report.summary.passes else 1


def _describe_recording(bag: Path) -> str:
    if (bag / START_FOLDER).exists():
        return f"{bag}, which reached its budget: it holds the end of the run, and {bag / START_FOLDER} its start"
    return str(bag)


def _drive(graph: Graph, duration: float, meanwhile: Callable[[], None]) -> tuple[dict[str, str], dict[str, str]]:
    """Run the graph until the simulator ends. Gives each health estimator's last word, and the controller's report."""
    from flywheel_tools.nodes.watcher import Watcher  # loads ROS

    columns = (TextColumn("{task.description}", markup=False), BarColumn())
    console.print(f"Starting the graph in {graph.namespace}. A first run may also compile, for half a minute.")
    with (
        graph.processes() as running,
        Watcher(graph.namespace) as watcher,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        task, logged = progress.add_task("starting", total=duration), -_LOG_PERIOD
        lost: set[str] = set()
        while "vehicle_sim" not in (ended := running.exit_statuses()):
            meanwhile()
            state = watcher.listen().get("vehicle_sim")
            time = float(state["time_s"]) if state else 0.0
            for name in ended.keys() - lost:
                if time == 0 and not name.endswith("_health"):
                    raise RunError(f"{name} could not start")
                console.print(f"{name} has ended; the run goes on without it.")
                lost.add(name)
            if state and time:
                line = (
                    f"{time:5.1f} of {duration:g} s  {state['detected_mode']:<6}  peak {state['peak_offset_um']:>5} µm"
                )
                progress.update(task, completed=time, description=line)
                if not console.is_terminal and time >= logged + _LOG_PERIOD:
                    console.print(line)
                    logged = time
        reports, estimators = watcher.listen(0), (node.name for node in graph.nodes if node.name.endswith("_health"))
        words = {
            name: "it ended early" if name in lost else reports.get(name, {}).get("message", "silent")
            for name in estimators
        }
        findings = {name.removesuffix("_health"): text for name, text in words.items()}
        return findings, watcher.next_report("bearing_controller")
