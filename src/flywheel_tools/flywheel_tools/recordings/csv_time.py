"""The time of each row of a CSV file: from a number in any unit, a time of day, or a sample rate.

A clock gives seconds on a scale of the file's own, and NaN for a row without a time.
"""

import re

import numpy as np
import pandas as pd

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_tools.recordings.csv_table import Table, holds_numbers
from flywheel_tools.recordings.headings import TIME, UNITS

_DAY = 86_400  # s
# The date is not needed, so any spelling will do. After a third colon comes a count, perhaps without its zeros.
_CLOCK = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d+)|:(\d+))?\s*([ap]m)?", re.IGNORECASE)
# Steps (s) that tell their unit, since the units lie a thousand times apart.
_SHORTEST_STEP, _LONGEST_STEP = 0.6e-3, 0.07
_SURELY_AN_EPOCH = 1e11
_TICKS = "ticks of 0.1 ms"


class CountedClock:
    def __init__(self, table: Table, rate: float, counter: int | None) -> None:
        self._table, self._rate, self._counter = table, rate, counter
        self._count, self._last = 0, np.nan
        self.description = f"counted at {rate:g} Hz"

    def times(self, rows: pd.DataFrame) -> Array:
        steps = np.ones(len(rows))
        if self._counter is not None:  # it shows lost samples, and wraps at 16 bits
            counts = np.append(self._last, self._table.numbers(rows[self._counter]))
            steps, self._last = np.nan_to_num(np.diff(counts) % 2**16, nan=1), counts[-1]
        start, self._count = self._count, self._count + steps.sum()
        return (start + np.cumsum(steps)) / self._rate


class NumberClock:
    def __init__(self, table: Table, columns: list[int], unit: str) -> None:
        """Of two columns, the first holds whole seconds, and the unit is the second's."""
        self._table, self._columns = table, columns
        self._factors = [1.0, (UNITS[TIME] | {_TICKS: 1e-4})[unit]][-len(columns) :]
        self._may_be_packed, self._is_packed = self._factors == [1.0], "[column names]" in table.preamble
        self._first, self._last, self._days = np.nan, np.nan, 0
        self.description = "as HHMMSS" if self._is_packed else f"in {'s and ' * (len(columns) > 1)}{unit}"

    def times(self, rows: pd.DataFrame) -> Array:
        # The extra bits keep the microseconds of a time since 1970.
        parts = np.array([self._table.numbers(rows[column]) for column in self._columns], np.longdouble)
        times = np.array(self._factors) @ parts
        if self._may_be_packed and (known := np.isfinite(times)).any():
            times[known] = self._unpacked(times[known])
        return times

    def _unpacked(self, values: Array) -> Array:
        """VBOX and GPS loggers write HHMMSS.sss. Unlike seconds, that steps from 59.9 straight to the next hundred."""
        self._first = values[0] if np.isnan(self._first) else self._first
        both, self._last = np.append(self._last, values), values[-1]
        steps = np.diff(_seconds_of_day(both))
        self._may_be_packed = self._is_packed or bool(((values % 100 < 60) & (values >= 0) & (values < 240_000)).all())
        self._is_packed |= self._may_be_packed and bool(((abs(np.diff(both)) > 39) & (steps % _DAY < 0.26)).any())
        if not self._is_packed:
            return values
        days = self._days + np.cumsum(steps < -_DAY / 2) - np.cumsum(steps > _DAY / 2)
        self._days = days[-1]
        return _seconds_of_day(values) + days * _DAY + (self._first - _seconds_of_day(self._first))


class DayClock:
    description = "as the time of day"

    def __init__(self, table: Table, first: pd.Series) -> None:
        self._table, self._column = table, first.name
        counts = first.astype(str).str.extract(_CLOCK)[4].dropna()
        self._counts_per_second = 10 ** max(map(len, counts), default=0)
        self._last, self._days = np.nan, 0

    def times(self, rows: pd.DataFrame) -> Array:
        times = np.array([self._time(str(cell)) for cell in rows[self._column].tolist()])
        self._table.refuse_unread(rows[self._column][np.isnan(times)], "a time such as 14:51:17.023")
        return times

    def _time(self, cell: str) -> float:
        if not (found := _CLOCK.search(cell)):
            return np.nan
        hours, minutes, seconds, fraction, count, half = found.groups()
        hour = int(hours or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hours or 0)
        part = float(f"0.{fraction or 0}") + int(count or 0) / self._counts_per_second
        time = (hour * 60 + int(minutes)) * 60 + int(seconds) + part
        self._days, self._last = self._days + (time < self._last - _DAY / 2), time
        return time + self._days * _DAY


Clock = CountedClock | NumberClock | DayClock


def column_clock(table: Table, first: pd.DataFrame, columns: list[int], unit: str) -> Clock:
    cells = first[columns[0]]
    return NumberClock(table, columns, unit) if holds_numbers(cells) else DayClock(table, cells)


def unit_from_steps(table: Table, first: pd.DataFrame, column: int, *, in_ticks: bool) -> str:
    """`in_ticks` is for Xsens, whose wired sensors count at 10 kHz and whose wireless ones count microseconds."""
    values = (values := table.numbers(first[column]))[np.isfinite(values)]
    span = min(len(values) // 4 + 1, 60)  # rows; stamps may come in bunches
    step = float(np.median(values[span:] - values[:-span])) / span if len(values) > 1 else 0.0
    if in_ticks:
        return _TICKS if step <= 2500 else "us"
    may_be_counter = step and np.median(np.diff(values)) == 1 and step < 1.5 and abs(values[0]) < _SURELY_AN_EPOCH
    for unit, factor in UNITS[TIME].items():
        if _SHORTEST_STEP <= step * factor <= _LONGEST_STEP and not may_be_counter:
            return unit
    if step < 0.6:  # no smaller unit fits
        return "s"
    raise InputError(
        f"{table.path}: column {column + 1}: the time goes up by {step:g} a row, which does not tell its unit. "
        "Give --time-unit; or, if it only counts the rows, --sample-rate"
    )


def _seconds_of_day(packed: Array | float) -> Array | float:
    return packed - 40 * (packed // 100) - 2400 * (packed // 10_000)
