"""The signals of a simulated run as a DataFrame, with a row for each sample. docs/reports.md lists the columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import LIFT_OFF_TIME
from flywheel_sim.runs.result import RunPiece
from flywheel_tools.signals import names


def simulated_signals(rig: Rig, piece: RunPiece, drive: Drive | None = None) -> pd.DataFrame:
    """Pieces of one run join with `pd.concat`. `drive` is the scenario's; a replay has none, and no lift-off."""
    times, samples, channels = piece.times, piece.samples, rig.channel_count
    table = {names.TIME: times, names.RECORDED: np.zeros(len(times), bool)}
    for field, columns in {
        "displacement": names.DISPLACEMENT,
        "measured": names.MEASURED,
        "command": names.COMMAND,
        "current": names.CURRENT,
        "force": names.FORCE,
        "voltage": names.VOLTAGE,
    }.items():
        table |= by_name(columns[:channels], samples[field])
    speed = samples["speed"].copy()
    table |= {
        names.SPEED: speed / RPM,
        names.ANGLE: samples["angle"].copy(),
        names.ENERGY: rig.rotor.polar_inertia_kg_m2 * speed**2 / 2,
        names.LOSS: samples["loss"].copy(),
        names.CONTACT: samples["contact"].copy(),
    }

    gains = by_name(names.GAINS, piece.statuses["gains"].reshape(-1, len(names.GAINS)).astype(np.float32))
    status = {name: values for name, values in gains.items() if _has_gain(rig, name)}
    status |= {names.FALLBACK: piece.statuses["fallback"], names.FEEDFORWARD: piece.statuses["source"]}
    table |= held(times, piece.status_times, status)
    table |= by_name(names.MOTION, samples["motion"])
    table |= held(times, piece.mode_times, {names.MODE: piece.modes.astype(np.uint8)})
    if drive:
        rows = np.minimum((times / STEP).astype(int), len(drive.mode) - 1)
        table[names.TRUE_MODE], table[names.VEHICLE_SPEED] = drive.mode[rows], drive.speed[rows].astype(np.float32)
        table[names.LIFT_OFF] = times < LIFT_OFF_TIME
    return pd.DataFrame(table, copy=False)


def by_name(columns: Sequence[str], values: Array) -> dict[str, Array]:
    """The first columns of an array [sample, column]."""
    return dict(zip(columns, np.ascontiguousarray(values[:, : len(columns)].T), strict=True))


def held(times: Array, change_times: Array, columns: dict[str, Array]) -> dict[str, Array]:
    """Slower signals at the samples' times. Each value holds until the next, and the first also before its time."""
    if not len(change_times):
        blanks = {name: np.nan if values.dtype.kind == "f" else 0 for name, values in columns.items()}
        return {name: np.full(len(times), blank, columns[name].dtype) for name, blank in blanks.items()}
    starts = np.maximum.accumulate(np.searchsorted(times, change_times[1:] - 1e-9))
    counts = np.diff(starts, prepend=0, append=len(times))
    return {name: np.repeat(values, counts) for name, values in columns.items()}


def _has_gain(rig: Rig, name: str) -> bool:
    return rig.controller is None and (rig.axial is not None or not name.startswith("axial"))
