"""One key of a rig, set to each of several values, and measured on all cores."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_tools.offline.rig_changes import changed_rig, key_steps

Measure = Callable[[Rig], Mapping[str, Any]]

REFUSED = "refused"


def swept(rig: Rig, key: str, values: Iterable[Any], measure: Measure, jobs: int | None = None) -> pd.DataFrame:
    """A row for each value. `jobs` processes share the work: one for each core, unless it is given."""
    # Processes, since a design holds the interpreter's lock. Unlike multiprocessing's, joblib's do not run the user's
    # script again, and they can be sent a lambda or a notebook's function.
    import joblib

    key_steps(key)
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable) or not (values := list(values)):
        raise InputError(f"values: expected a list with at least one value for {key}")
    if not callable(measure):
        raise InputError("measure: expected a function that takes a rig, and returns a dict of figures")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: expected at least 1, found {jobs}")
    parallel = joblib.Parallel(min(jobs or joblib.cpu_count(), len(values)), batch_size=1)
    rows = parallel(joblib.delayed(_row)(rig, key, value, measure, Path.cwd()) for value in values)
    table = pd.DataFrame(rows, pd.Index(values, name=key, tupleize_cols=False))
    table[REFUSED] = table.pop(REFUSED)  # as the last column
    return table


def _row(rig: Rig, key: str, value: Any, measure: Measure, folder: Path) -> dict[str, Any]:
    try:
        with contextlib.chdir(folder):  # a process that is left from an earlier sweep is still in that one's folder
            figures = measure(changed_rig(rig, {key: value}))
    except InputError as error:
        return {REFUSED: str(error)}
    if not isinstance(figures, Mapping) or REFUSED in figures:
        raise InputError(f"measure: expected it to return a dict of figures, none of which is named {REFUSED!r}")
    return {**figures, REFUSED: ""}
