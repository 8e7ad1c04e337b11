"""A CSV log whose columns have fixed names, in any order and letter case."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_tools.recordings.csv_table import Table
from flywheel_tools.recordings.csv_time import column_clock

TIME = "time_s"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


class Log:
    def __init__(self, path: Path, notices: list[str]) -> None:
        self.path, self._table = path, Table(path, notices)
        self._names = max(
            ([_plain(cell) for cell in row] for row in self._table.headings),
            key=lambda row: _plain(TIME) in row,
            default=[],
        )

    def has(self, name: str) -> bool:
        return _plain(name) in self._names

    def blocks(self, names: Sequence[str], longest_step: float = np.inf) -> Iterator[tuple[Array, Array]]:
        """Times (s), and values [row, name] with NaN for an empty cell."""
        if missing := [name for name in (TIME, *names) if not self.has(name)]:
            raise InputError(f"{self.path}: has no column {', '.join(missing)}. Expected {', '.join([TIME, *names])}")
        if repeated := [name for name in (TIME, *names) if self._names.count(_plain(name)) > 1]:
            raise InputError(f"{self.path}: has several columns named {repeated[0]}")
        time, *columns = (self._names.index(_plain(name)) for name in (TIME, *names))
        clock = None
        for rows in self._table.blocks():
            is_first, clock = clock is None, clock or column_clock(self._table, rows, [time], "s")
            times = clock.times(rows).astype(float)
            if is_first and len(times) > 2 and np.mean(np.diff(times) > 0) < 0.5:
                raise InputError(f"{self.path}: {TIME} does not go up from row to row. Sort the rows, oldest first")
            if is_first and len(times) > 2 and (step := np.nanmedian(np.diff(times))) > longest_step:
                raise InputError(
                    f"{self.path}: {TIME} goes up by {step:g} a row; expected seconds, and at most {longest_step:g}"
                )
            yield times, np.stack([self._table.numbers(rows[column]) for column in columns], axis=1)

    def whole(self, names: Sequence[str], period: float) -> Array:
        """[step, name], interpolated at a uniform period. For training, which needs it all in memory anyway."""
        times, values = (np.concatenate(parts) for parts in zip(*self.blocks(names), strict=True))
        usable = np.isfinite(times) & np.isfinite(values).all(axis=1)
        times, values = times[usable], values[usable]
        if len(times) < 2 or times[-1] == times[0] or (np.diff(times) < 0).any() or times[-1] - times[0] > 1e7 * period:
            raise InputError(f"{self.path}: expected one run, whose time goes up, of at most {1e7 * period:g} s")
        even = times[0] + period * np.arange(int((times[-1] - times[0]) / period + 1e-6) + 1)
        if (rows := round(period / np.median(np.diff(times)[np.diff(times) > 0]))) > 1:  # averaged, as on the vehicle
            values = uniform_filter1d(values, rows, axis=0, mode="nearest", origin=(rows - 1) // 2)
        return np.stack([np.interp(even, times, column) for column in values.T], axis=1)
