"""`flywheel train`: both networks for a rig, from simulation and any labelled recordings; or a health estimator."""

import functools
import json
import shutil
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flywheel_bringup.shipped import find
from flywheel_control.core.feedforward.selection import Source
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError
from flywheel_control.inference.classifier import CLASSIFIER_FILE
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.inference.scheduler import SCHEDULER_FILE
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.units import RPM
from flywheel_tools.commands import options
from flywheel_tools.evaluation.shortfall import SOURCE_NAMES, score_sources
from flywheel_tools.offline.paper_suite import Suite
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.terminal.progress import console
from flywheel_tools.training.labelled import LabelledRecording
from flywheel_tools.training.labelled_folder import read_folder
from flywheel_tools.training.labels_file import LABELS_FILE
from flywheel_tools.training.workplace import needing_libraries, workplace

if TYPE_CHECKING:
    from flywheel_tools.health.training_job import Job

SCORES_FILE = "scores.json"
_NO_LICENCE = "licence not stated"


def _for_health(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, case_sensitive=False, rich_help_panel="Health estimators", **settings)


def _for_data(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Your own data", **settings)


def run(
    rig_name: options.Rig = "reference",
    out: options.Out = Path("models"),
    seed: options.Seed = 0,
    effort: options.Effort = 1.0,
    scheduler_only: Annotated[
        bool, typer.Option("--scheduler-only", help="Keep the shipped classifier, which suits any rig.")
    ] = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    health: Annotated[
        options.HealthKind | None, _for_health("Train this estimator, instead of the two networks.")
    ] = None,
    data: Annotated[
        Path | None,
        _for_data(
            f"Recordings for the classifier, with a {LABELS_FILE}. With --health, a CSV log for each run.",
            metavar="FOLDER",
        ),
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        _for_data(
            "Files or vehicles to score on. May be repeated.",
            metavar="PATTERN",
            show_default="each vehicle in turn; with --health, every fifth file",
        ),
    ] = None,
    machine: Annotated[
        str | None, _for_health("What the logs are from.", metavar="NAME", show_default="the rig's")
    ] = None,
    credit: Annotated[str | None, _for_data("Whose data it is, to be named in the model.")] = None,
    licence: Annotated[str | None, _for_data("The data's licence, likewise.")] = None,
) -> int:
    if scheduler_only and (health or data):
        raise InputError("--scheduler-only cannot go with --health or --data")
    if not health and machine:
        raise InputError("--machine goes with --health")
    if not (health or data) and (hold_out or credit or licence):
        raise InputError("--hold-out, --credit and --licence go with --data")
    rig = load_rig(find("rig", rig_name)).without_own_control
    if health:
        training, held_out = _split_logs(data, hold_out or []) if data else ([], [])
        with needing_libraries():
            from flywheel_tools.health import fatigue_training
            from flywheel_tools.health.training_job import Job
        if training:
            machine, credit = machine or getattr(rig.health, health).machine, credit or "the user's own logs"
        elif health == "fatigue" and not (machine or credit or hold_out):
            machine, credit = fatigue_training.SIMULATED_MACHINE, fatigue_training.SIMULATED_DATA
        else:
            raise InputError(f"--health {health} with these options needs --data, a folder of logs")
        if not machine:
            raise InputError(
                f"name the machine that the logs are from: --machine, or health.{health}.machine in the rig file"
            )
        job = Job(health, rig, training, held_out, machine, credit, licence or _NO_LICENCE, seed, effort)
        return _train_health(job, out, overwrite, as_json)
    highest_speed = permitted_speed(rig) / RPM
    if rig.motor.nominal_speed_rpm > highest_speed:
        raise InputError(
            f"{rig_name}: motor.nominal_speed_rpm: expected at most {highest_speed:.0f}, above which the bearings "
            "cannot be shown to hold this rig's tilt"
        )
    start, notices = time.monotonic(), list[str]()
    recordings = read_folder(data, hold_out or [], rig.imu.axes, notices) if data else []
    for notice in notices:
        console.print(notice)
    source = {"data": credit or "the user's own recordings", "licence": licence or _NO_LICENCE} if data else {}
    with workplace(out, [CLASSIFIER_FILE, SCHEDULER_FILE, SCORES_FILE], overwrite) as folder:
        if not rig.motor.direction_confirmed:
            console.print("This rig is not commissioned yet. That changes its file, and it will then need new models.")
        scores = _train(rig, folder, seed, effort, recordings, source, scheduler_only=scheduler_only)
        (folder / SCORES_FILE).write_text(json.dumps(scores, indent=1) + "\n")

    by_source, held = scores["paper_suite_by_source"], sum(each.held_out for each in recordings)
    if as_json:
        print(json.dumps(scores))
    else:
        print(
            f"Trained for the rig '{rig.name}' in {(time.monotonic() - start) / 60:.1f} min. Simulated results:",
            *_classifier_verdict(scores["classifier"]),
            *(line for source, score in by_source.items() for line in _verdict(source, score)),
            *([f"  Top speed    MISSED: {scores['top_speed_missed']}."] if scores["top_speed_missed"] else []),
            f"  Scores       {out / SCORES_FILE}",
            *(_recordings_verdict(scores["classifier"]["recordings"], held) if data else []),
            f"Use the models with --models {out}",
            sep="\n",
        )
    return int(any("why" in score for score in by_source.values()))


def _classifier_verdict(scores: dict[str, Any] | None) -> list[str]:
    if scores is None:
        return ["  Classifier   the shipped one"]
    paper, field = scores["annealed"], scores["annealed"]["field"]
    return [
        f"  Classifier   {paper['named_in_time']} of {paper['events']} held-out events named in time; "
        f"{paper['false_events_per_minute']} false events a minute",
        f"               on any car and logger, {field['named_at_all']} of {field['events']} named at all; "
        f"{field['false_events_per_minute']} false a minute",
    ]


def _recordings_verdict(scores: dict[str, Any], held_out: int) -> list[str]:
    if not (groups := len(scores["left_out_by_group"])):
        return ["Your recordings were not scored: that takes a second one, to be left out of the learning."]
    where = f"the {held_out} held out" if held_out else f"{groups} vehicles or files, each left out of the learning"
    lines = [f"On your recordings ({where}):"]
    keys = ("held_out", "shipped_held_out") if held_out else ("left_out", "shipped")
    for name, score in zip(("Trained", "Shipped"), (scores[key] for key in keys), strict=True):
        named = "".join(
            f"{mode} {each['named']} of {each['events']} named; " for mode, each in score["by_mode"].items()
        )
        lines.append(f"  {name}      {named}{score['false_events']} false in {score['cruise_minutes']} min of cruise")
    return lines


def _verdict(source: str, score: dict[str, Any]) -> list[str]:
    line = (
        f"  Paper suite  {SOURCE_NAMES[Source[source.upper()]]}: {score['peak_offset_um']} µm at worst "
        f"({score['worst_case']}), of {score['target_um']:g}; cruise loss {score['cruise_loss_w']} W"
    )
    return [line, f"               MISSED: {score['why']}."] if "why" in score else [line]


def _train(
    rig: Rig,
    folder: Path,
    seed: int,
    effort: float,
    recordings: list[LabelledRecording],
    source: dict[str, str],
    *,
    scheduler_only: bool,
) -> dict[str, Any]:
    with needing_libraries():
        from flywheel_tools.training.classifier_training import train_classifier
        from flywheel_tools.training.scheduler_training import train_scheduler
    if scheduler_only:
        shutil.copyfile(SHIPPED_MODELS / CLASSIFIER_FILE, folder / CLASSIFIER_FILE)
    classifier = None if scheduler_only else train_classifier(rig, folder, seed, effort, recordings, **source)
    if classifier and recordings:
        classifier["recordings"] |= source
    scheduler = train_scheduler(rig, folder, seed, effort)
    suite = Suite(rig)
    by_source = score_sources(rig, suite, suite.schedules(functools.partial(Networks(folder).schedule, rig)))
    return {
        "simulated": True,
        "rig": rig.name,
        "seed": seed,
        "effort": effort,
        "classifier": classifier,
        "scheduler": scheduler,
        "top_speed_missed": speed_shortfall(rig),
        "paper_suite": by_source[max(by_source)],
        "paper_suite_by_source": {source.label: score for source, score in by_source.items()},
    }


def _split_logs(folder: Path, patterns: list[str]) -> tuple[list[Path], list[Path]]:
    """Those to train on, and those held out."""
    files = sorted(path for path in folder.glob("*") if path.name.lower().endswith((".csv", ".csv.gz")))
    for pattern in patterns:
        if not any(fnmatch(file.name, pattern) for file in files):
            raise InputError(f"--hold-out {pattern}: matches no CSV file in {folder}")
    held_out = [file for file in files if any(fnmatch(file.name, each) for each in patterns)] or files[2::5]
    if len(held_out) == len(files):
        raise InputError(f"--data {folder}: expected a folder with CSV files to train on, one for each run")
    return [file for file in files if file not in held_out], held_out


def _train_health(job: "Job", out: Path, overwrite: bool, as_json: bool) -> int:
    from flywheel_tools.health import battery_training, fatigue_training, motor_training

    kind, machine = job.kind, job.machine
    training = {"motor": motor_training, "battery": battery_training, "fatigue": fatigue_training}[kind]
    with workplace(out, [f"{kind}.onnx"], overwrite) as folder:
        by_run = training.train(job, folder)
        scores = {
            "machine": machine,
            "simulated": not job.training,
            "seed": job.seed,
            "effort": job.effort,
            "held_out": by_run,
        }
        (folder / f"{kind}-scores.json").write_text(json.dumps(scores, indent=1) + "\n")

    if as_json:
        print(json.dumps(scores))
    else:
        print(f"Trained for '{machine}'. {'Held out:' if by_run else 'No run was held out to score it on.'}")
        for name, each in by_run.items():
            print(f"  {name}: {', '.join(f'{key} {value}' for key, value in each.items())}")
        print(f"Use it with --health-models {out}, and with health.{kind}.machine: {machine} in the rig file.")
    return 0
