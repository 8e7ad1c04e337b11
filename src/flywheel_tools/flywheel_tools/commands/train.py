"""`flywheel train`: both networks for a rig, from nothing."""

import functools
import json
import shutil
import time
from pathlib import Path
from typing import Any

from flywheel_bringup.shipped import find
from flywheel_control.core.feedforward.selection import Source
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError
from flywheel_control.inference.classifier import CLASSIFIER_FILE
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.inference.scheduler import SCHEDULER_FILE
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.units import RPM
from flywheel_tools.evaluation.shortfall import SOURCE_NAMES, score_sources
from flywheel_tools.terminal.progress import console
from flywheel_tools.training.workplace import needing_libraries, workplace
from flywheel_tools.tuning.scheduled_run import Networks
from flywheel_tools.tuning.suite_score import Suite

SCORES_FILE = "scores.json"


def run(
    rig_name: str, out: Path, seed: int, effort: float, overwrite: bool, as_json: bool, *, scheduler_only: bool
) -> int:
    rig = load_rig(find("rig", rig_name))
    highest_speed = permitted_speed(rig) / RPM
    if rig.motor.nominal_speed_rpm > highest_speed:
        raise InputError(
            f"{rig_name}: motor.nominal_speed_rpm: expected at most {highest_speed:.0f}, above which the bearings "
            "cannot be shown to hold this rig's tilt"
        )
    start = time.monotonic()
    with workplace(out, [CLASSIFIER_FILE, SCHEDULER_FILE, SCORES_FILE], overwrite) as folder:
        if not rig.motor.direction_confirmed:
            console.print("This rig is not commissioned yet. That changes its file, and it will then need new models.")
        scores = _train(rig, folder, seed, effort, scheduler_only=scheduler_only)
        (folder / SCORES_FILE).write_text(json.dumps(scores, indent=1) + "\n")

    by_source = scores["paper_suite_by_source"]
    if as_json:
        print(json.dumps(scores))
    else:
        print(
            f"Trained for the rig '{rig.name}' in {(time.monotonic() - start) / 60:.1f} min. Simulated results:",
            *_classifier_verdict(scores["classifier"]),
            *(line for source, score in by_source.items() for line in _verdict(source, score)),
            *([f"  Top speed    MISSED: {scores['top_speed_missed']}."] if scores["top_speed_missed"] else []),
            f"  Scores       {out / SCORES_FILE}",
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


def _verdict(source: str, score: dict[str, Any]) -> list[str]:
    line = (
        f"  Paper suite  {SOURCE_NAMES[Source[source.upper()]]}: {score['peak_offset_um']} µm at worst "
        f"({score['worst_case']}), of {score['target_um']:g}; cruise loss {score['cruise_loss_w']} W"
    )
    return [line, f"               MISSED: {score['why']}."] if "why" in score else [line]


def _train(rig: Rig, folder: Path, seed: int, effort: float, *, scheduler_only: bool) -> dict[str, Any]:
    with needing_libraries():
        from flywheel_tools.training.classifier_training import train_classifier
        from flywheel_tools.training.scheduler_training import train_scheduler
    if scheduler_only:
        shutil.copyfile(SHIPPED_MODELS / CLASSIFIER_FILE, folder / CLASSIFIER_FILE)
    classifier = None if scheduler_only else train_classifier(rig, folder, seed, effort)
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
