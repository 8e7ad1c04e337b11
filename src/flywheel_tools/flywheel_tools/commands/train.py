"""`flywheel train`: both networks for a rig, from nothing."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from flywheel_bringup.shipped import find
from flywheel_control.config import InputError
from flywheel_control.rig import Rig, load_rig
from flywheel_control.speed_limits import permitted_speed
from flywheel_control.units import MICROMETRE, RPM
from flywheel_tools.paper_suite import paper_suite
from flywheel_tools.suite_score import score_scheduled

SCORES_FILE = "scores.json"


def run(rig_name: str, out: Path, seed: int, effort: float, overwrite: bool, as_json: bool) -> int:
    rig = load_rig(find("rig", rig_name))
    highest_speed = permitted_speed(rig) / RPM
    if rig.motor.nominal_speed_rpm > highest_speed:
        raise InputError(
            f"{rig_name}: motor.nominal_speed_rpm: expected at most {highest_speed:.0f}, above which the bearings "
            "cannot be shown to hold this rig's tilt"
        )
    if not overwrite and any(out.glob("*.onnx")):
        raise InputError(f"{out} already holds models; choose another folder with --out, or pass --overwrite")
    try:
        out.mkdir(parents=True, exist_ok=True)
        unfinished = tempfile.TemporaryDirectory(prefix=".training-", dir=out)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from error

    start = time.monotonic()
    with unfinished as folder:  # models already there stay whole until all the new ones are ready
        scores = _train(rig, Path(folder), seed, effort)
        (Path(folder) / SCORES_FILE).write_text(json.dumps(scores, indent=1) + "\n")
        for path in Path(folder).iterdir():
            path.replace(out / path.name)

    suite = scores["paper_suite"]
    within_limits = suite["peak_offset_um"] * MICROMETRE <= rig.offset_limit_m and not suite["touchdowns"]
    if as_json:
        print(json.dumps(scores))
    else:
        classifier = scores["classifier"]["annealed"]
        print(
            f"Trained for the rig '{rig.name}' in {(time.monotonic() - start) / 60:.1f} min. Simulated results:",
            f"  Classifier   {classifier['named_in_time']} of {classifier['events']} held-out events named in time; "
            f"{classifier['false_events_per_minute']} false events a minute",
            f"  Paper suite  {suite['peak_offset_um']} µm at worst ({suite['worst_case']}), "
            f"{'within' if within_limits else 'BEYOND'} the limit; cruise loss {suite['cruise_loss_w']} W",
            f"  Scores       {out / SCORES_FILE}",
            f"Use the models with --models {out}",
            sep="\n",
        )
    return 0 if within_limits else 1


def _train(rig: Rig, folder: Path, seed: int, effort: float) -> dict[str, Any]:
    try:
        from flywheel_tools.training.classifier_training import train_classifier
        from flywheel_tools.training.scheduler_training import train_scheduler
    except ModuleNotFoundError as error:
        raise InputError(
            f"training needs {error.name}. In the repository, run `make setup-dev`, or `pip install '.[train]'`"
        ) from error
    return {
        "simulated": True,
        "rig": rig.name,
        "seed": seed,
        "effort": effort,
        "classifier": train_classifier(rig, folder, seed, effort),
        "scheduler": train_scheduler(rig, folder, seed, effort),
        "paper_suite": score_scheduled(rig, paper_suite(rig), folder),
    }
