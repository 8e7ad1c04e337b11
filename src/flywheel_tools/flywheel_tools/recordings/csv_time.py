"""The time of each row of a CSV file: from a number in any unit, a time of day, or a sample rate."""

import re

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.config import InputError
from flywheel_tools.recordings.csv_columns import TIME, UNITS
from flywheel_tools.recordings.csv_table import MISSING, Rows, Table

_DAY = 86_400  # s
# The date is not needed, so any spelling will do. After a third colon comes a count, perhaps without its zeros.
_CLOCK = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d+)|:(\d+))?\s*([ap]m)?", re.IGNORECASE)
# Steps (s) that tell their unit, since the units lie a thousand times apart.
_SHORTEST_STEP, _LONGEST_STEP = 0.6e-3, 0.07
_SURELY_AN_EPOCH = 1e11


class Clock:
    """Gives seconds on a scale of the file's own, and NaN for a row without a time."""

    description: str

    def times(self, rows: Rows) -> Array:
        raise NotImplementedError


class CountedClock(Clock):
    def __init__(self, table: Table, rate: float, counter: int | None = None) -> None:
        self._table, self._rate, self._counter = table, rate, counter
        self._count, self._last = 0, np.nan
        self.description = f"counted at {rate:g} Hz"

    def times(self, rows: Rows) -> Array:
        steps = np.ones(len(rows.cells))
        if self._counter is not None:  # it shows lost samples, and wraps at 16 bits
            counts = self._table.numbers(rows, self._counter)
            steps, self._last = np.nan_to_num(np.diff(counts, prepend=self._last) % 2**16, nan=1), counts[-1]
        counted = self._count + np.cumsum(steps)
        self._count = counted[-1]
        return counted / self._rate


class NumberClock(Clock):
    def __init__(self, table: Table, first: Rows, columns: list[int], unit: str | None) -> None:
        """Of two columns, the first holds whole seconds, and the unit is the second's."""
        self._table, self._columns = table, columns
        unit = unit or _unit_from_steps(table, table.numbers(first, columns[0]), columns[0])
        self._factors = [1.0, UNITS[TIME][unit]][-len(columns) :]
        self.description = f"in {'s and ' * (len(columns) > 1)}{unit}"

    def times(self, rows: Rows) -> Array:
        # The extra bits keep the microseconds of a time since 1970.
        parts = np.array([self._table.numbers(rows, column) for column in self._columns], np.longdouble)
        return np.array(self._factors) @ parts


class DayClock(Clock):
    description = "as the time of day"

    def __init__(self, table: Table, first: Rows, column: int) -> None:
        self._table, self._column = table, column
        counts = (found[5] for cell in first.column(column) if (found := _CLOCK.search(cell)) and found[5])
        self._counts_per_second = 10 ** max(map(len, counts), default=0)
        self._last, self._days = np.nan, 0

    def times(self, rows: Rows) -> Array:
        times = np.full(len(rows.cells), np.nan)
        for at, cell in enumerate(rows.column(self._column)):
            if cell.strip().lower() in MISSING:
                continue
            if not (found := _CLOCK.search(cell)):
                raise self._table.complaint(rows, at, self._column, "a time such as 14:51:17.023")
            hours, minutes, seconds, fraction, count, half = found.groups()
            hour = int(hours or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hours or 0)
            part = float(f"0.{fraction or 0}") + int(count or 0) / self._counts_per_second
            time = (hour * 60 + int(minutes)) * 60 + int(seconds) + part
            self._days += time < self._last - _DAY / 2
            self._last, times[at] = time, time + self._days * _DAY
        return times


def column_clock(table: Table, first: Rows, columns: list[int], unit: str | None) -> Clock:
    return (
        NumberClock(table, first, columns, unit)
        if first.holds_numbers(columns[0])
        else DayClock(table, first, columns[0])
    )


def _unit_from_steps(table: Table, values: Array, column: int) -> str:
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
    if not len(steps) or np.mean(steps == 0) > 0.8:
        return "s"  # too coarse in any unit, which the reader will say
    may_be_counter = step == 1 and abs(values[0]) < _SURELY_AN_EPOCH
    for unit, factor in UNITS[TIME].items():
        if _SHORTEST_STEP <= step * factor <= _LONGEST_STEP and not may_be_counter:
            return unit
    if step < 0.6:  # no smaller unit fits
        return "s"
    raise InputError(
        f"{table.path}: column {column + 1}: the time goes up by {step:g} a row, which does not tell its unit. "
        "Give --time-unit; or, if it only counts the rows, --sample-rate"
    )
