"""Parameter sweeps."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from flywheel._arguments import check_rig
from flywheel_control.machine.rig import Rig
from flywheel_tools.offline.sweep import swept


def sweep(
    rig: Rig, key: str, values: Iterable[Any], measure: Callable[[Rig], Mapping[str, Any]], *, jobs: int | None = None
) -> pd.DataFrame:
    """Measure a rig with each of several values for one key, on all cores.

    Args:
        rig: The rig to start from.
        key: As `change_rig` takes it, such as "amplifier.max_current_a".
        values: In the unit that the key names.
        measure: Takes the changed rig, and returns a dict of figures. It may be a lambda. It runs in other processes,
            so it cannot change your variables.
        jobs: How many processes share the work: one for each core, unless it is given. With 1, it runs in this one.

    Returns:
        A row for each value, which is its index, and a column for each figure. The last column, `refused`, is empty,
        unless the change or `measure` raised InputError. Then it has the message, and that row's figures are NaN.
    """
    check_rig(rig)
    return swept(rig, key, values, measure, jobs)
