"""`flywheel health`: an estimator over a log."""

import csv
import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from flywheel_bringup.shipped import find
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import load_rig
from flywheel_health.model import HealthModel
from flywheel_tools.commands import options
from flywheel_tools.health.logs import LOGS
from flywheel_tools.recordings.named_columns import TIME, Log
from flywheel_tools.terminal.outputs import Kind, check_output, head, replacing
from flywheel_tools.terminal.progress import console

_FLAGS = "out_of_range"
_ESTIMATES = Kind(
    "a file of estimates from `flywheel health`",
    lambda path: re.match(rf"{TIME},.*,{_FLAGS}\r?\n".encode(), head(path)) is not None,
)


def run(
    kind: Annotated[options.HealthKind, typer.Argument(case_sensitive=False, help="The estimator.")],
    file: Annotated[Path, typer.Argument(help="The log, as CSV. docs/health.md names its columns.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="The estimates: one row for each row of the log.")],
    rig_name: options.Rig = "reference",
    health_models: options.HealthModels = None,
    as_json: options.Json = False,
) -> int:
    rig_file, notices = find("rig", rig_name), list[str]()
    rig, model = load_rig(rig_file), HealthModel(health_models, kind)
    log, estimator = Log(file, notices), LOGS[kind](model, rig)
    check_output(out, "--out", _ESTIMATES, [file, rig_file])
    rows, flagged, unused, known = 0, Counter[str](), Counter[str](), False
    with replacing(out) as unfinished, unfinished.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([TIME, *estimator.columns, _FLAGS])
        for time, estimates, outside, implausible in estimator.rows(log):
            if names := model.names(outside | implausible):
                flagged.update(names)
                unused.update(model.names(implausible))
            writer.writerow([_cell(time, 15), *(_cell(value, 7) for value in estimates), " ".join(names)])
            rows, known = rows + 1, known or not math.isnan(estimates[0])
        if not known:
            raise InputError(f"{file}: too few whole rows for any estimate")

    card, advisory = model.card, model.only_advises(getattr(rig.health, kind))
    notices += [f"The model was made for {card.machine}, from {card.data} ({card.licence}). {card.caveat}"] * advisory
    notices += estimator.notices
    notices += [f"{name} is implausible, and not used, in {count} of {rows} rows." for name, count in unused.items()]
    notices += [
        f"{name} is missing, or beyond its training, in {count} of {rows} rows."
        for name, count in (flagged - unused).items()
    ]
    for notice in notices:
        console.print(notice)
    summary = {
        name: None if math.isnan(value) else float(f"{value:.6g}") for name, value in estimator.summary().items()
    }
    if as_json:
        about = {"rows": rows, "advisory": advisory, "out_of_range": flagged, "implausible": unused}
        about["out"] = str(out.resolve())
        about["model"] = card.model_dump(include={"machine", "data", "licence", "caveat"})
        print(json.dumps(summary | about))
    else:
        lines = (f"  {name:<26}{'unknown' if value is None else f'{value:.4g}'}" for name, value in summary.items())
        print(f"{rows} rows in {out}.{' A limit was exceeded.' * estimator.exceeded}", *lines, sep="\n")
    return int(estimator.exceeded)


def _cell(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:.{digits}g}"
