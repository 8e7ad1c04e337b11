"""`flywheel health`: an estimator over a log."""

import csv
import json
import math
import tempfile
from collections import Counter
from pathlib import Path

from flywheel_bringup.shipped import find
from flywheel_control.config import InputError
from flywheel_control.rig import load_rig
from flywheel_health.model import HealthModel
from flywheel_tools.health.logs import LOGS
from flywheel_tools.progress import console
from flywheel_tools.recordings.named_columns import TIME, Log


def run(kind: str, file: Path, out: Path, rig_name: str, models: Path | None, as_json: bool) -> int:
    rig, model, notices = load_rig(find("rig", rig_name)), HealthModel(models, kind), list[str]()
    log, estimator = Log(file, notices), LOGS[kind](model, rig)
    if out.exists() and (not out.is_file() or out.samefile(file)):
        raise InputError(f"--out {out}: expected the name of a CSV file, and not that of the log")
    rows, flagged, known = 0, Counter[str](), False
    try:
        # A file that was there stays whole until the new one is.
        with tempfile.TemporaryDirectory(prefix=".health-", dir=out.parent) as folder:
            with (unfinished := Path(folder) / "out.csv").open("w", newline="", encoding="utf-8") as stream:
                writer = csv.writer(stream, lineterminator="\n")
                writer.writerow([TIME, *estimator.columns, "out_of_range"])
                for time, estimates, outside in estimator.rows(log):
                    names = model.names(outside)
                    writer.writerow([_cell(time, 15), *(_cell(value, 7) for value in estimates), " ".join(names)])
                    rows, known = rows + 1, known or not math.isnan(estimates[0])
                    flagged.update(names)
            if not known:
                raise InputError(f"{file}: too few whole rows for any estimate")
            unfinished.replace(out)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from error

    card, advisory = model.card, model.only_advises(getattr(rig.health, kind))
    notices += [f"The model was made for {card.machine}, from {card.data} ({card.licence}). {card.caveat}"] * advisory
    notices += [
        f"{name} is missing, or beyond its training, in {count} of {rows} rows." for name, count in flagged.items()
    ]
    for notice in notices:
        console.print(notice)
    summary = {
        name: None if math.isnan(value) else float(f"{value:.6g}") for name, value in estimator.summary().items()
    }
    if as_json:
        about = {"rows": rows, "advisory": advisory, "out_of_range": flagged, "out": str(out.resolve())}
        print(
            json.dumps(summary | about | {"model": card.model_dump(include={"machine", "data", "licence", "caveat"})})
        )
    else:
        lines = (f"  {name:<26}{'unknown' if value is None else f'{value:.4g}'}" for name, value in summary.items())
        print(f"{rows} rows in {out}.{' A limit was exceeded.' * estimator.exceeded}", *lines, sep="\n")
    return int(estimator.exceeded)


def _cell(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:.{digits}g}"
