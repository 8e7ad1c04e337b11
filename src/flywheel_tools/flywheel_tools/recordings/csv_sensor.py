"""One sensor in a CSV file: its three columns, their unit and their clock, from the headings and the options."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.config import InputError
from flywheel_control.imu import LONGEST_GAP_NS
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.csv_columns import ACCEL, TIME, UNITS, Heading, known_unit, triples
from flywheel_tools.recordings.csv_table import Rows, Table, is_number
from flywheel_tools.recordings.csv_time import Clock, CountedClock, column_clock

_MOST_REPEATED = 0.3  # of the stamps
_STATED_RATE = re.compile(r"(?:sampl\w+|update)[ _]?(?:rate|frequency)\W*(\d+(?:[.,]\d+)?)\s*hz", re.IGNORECASE)
_FRACTION = re.compile(r"(n|nano|u|micro)sec(ond)?s?$", re.IGNORECASE)
COLUMNS_HELP = "Name the columns with --columns, such as time,ax,ay,az,gx,gy,gz, with - for one to skip"

# `ros2 topic echo --csv` writes a sensor_msgs/Imu without a header.
_ECHOED_IMU = ["sec", "nanosec", *"-" * 14, "gx", "gy", "gz", *"-" * 9, "ax", "ay", "az", *"-" * 9]
_COLUMN_NAMES = {"time", "sec", "nanosec", "ax", "ay", "az", "gx", "gy", "gz"}


@dataclass(frozen=True)
class CsvOptions:
    columns: str | None = None
    accel_unit: str | None = None
    gyro_unit: str | None = None
    time_unit: str | None = None
    sample_rate: float | None = None
    gyro_file: Path | None = None


class CsvSensor:
    def __init__(self, path: Path, kind: str, options: CsvOptions, notices: list[str], *, bare_axes: bool) -> None:
        """With `bare_axes`, columns that are named only x, y and z will do. `columns` is empty if there are none."""
        self._table, self._options = Table(path, notices), options
        first = next(self._table.blocks())
        self._headings = self._read_headings(first)
        self.columns = self._choose(first, kind, bare_axes)
        asked = options.accel_unit if kind == ACCEL else options.gyro_unit
        self.unit = self._unit(self.columns, kind, asked)
        self._factor = UNITS[kind][self.unit] if self.unit else 1.0
        if self.columns:
            self._check_times(self._clock(first).times(first)[np.isfinite(self.values(first)[:, 0])])
        self.clock = self._clock(first)

    def describe(self) -> str:
        return ", ".join(heading.text for heading in self.columns)

    def blocks(self, other: "CsvSensor | None" = None) -> Iterator[tuple[Array, Array]]:
        """Times (s) and values in SI; followed by those of another sensor in the same file."""
        for rows in self._table.blocks():
            values = [self.values(rows), *([other.values(rows)] if other else [])]
            yield self.clock.times(rows), np.hstack(values)

    def values(self, rows: Rows) -> Array:
        return np.stack([self._table.numbers(rows, each.index) for each in self.columns], axis=1) * self._factor

    def _refuse(self, problem: str) -> InputError:
        return InputError(f"{self._table.path}: {problem}")

    def _read_headings(self, first: Rows) -> list[Heading]:
        rows, width = self._table.headings, self._table.width
        names = rows[-1] if rows else [""] * width
        if len(rows) == 2 and any(known_unit(cell.strip("()[]")) for cell in names):
            names = [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in zip(*rows, strict=True)]
        headings = [Heading.of(index, name) for index, name in enumerate(names)]
        if self._options.columns:
            asked = [name.strip().lower() for name in self._options.columns.split(",")]
        elif not rows and width == len(_ECHOED_IMU) and not is_number(first.cells[0][2]):
            asked = _ECHOED_IMU
        elif not rows:
            raise self._refuse(f"has no header. {COLUMNS_HELP}")
        else:
            return headings
        named = [name for name in asked if name not in ("", "-")]
        if len(asked) > width or len(set(named)) < len(named) or not set(named) <= _COLUMN_NAMES:
            raise self._refuse(
                f"has {width} columns, which --columns {self._options.columns} does not fit. {COLUMNS_HELP}"
            )
        renamed = [Heading.of(index, name) for index, name in enumerate(asked)]
        for new, old in zip(renamed, headings, strict=False):
            if new.kind and old.kind and new.kind != old.kind and old.unit in UNITS[old.kind]:
                raise self._refuse(f"--columns takes '{old.text}' for {new.text}, which its unit contradicts")
        return [
            replace(new, text=old.text or new.text, unit=new.unit or old.unit)
            for new, old in zip(renamed, headings, strict=False)
        ]

    def _choose(self, first: Rows, kind: str, bare_axes: bool) -> list[Heading]:
        found = triples(self._headings, kind) or (triples(self._headings, None) if bare_axes else [])
        for triple in found:
            if [heading.axis for heading in triple] != list("xyz") and len(found) == 1:
                names = ", ".join(heading.text for heading in triple)
                raise self._refuse(f"expected one column each for x, y and z, found {names}. {COLUMNS_HELP}")
        found = [triple for triple in found if [heading.axis for heading in triple] == list("xyz")]
        if kind == ACCEL and len(found) > 1:  # of acceleration with and without gravity, we need the one with
            found = [triple for triple in found if self._holds_gravity(first, triple)] or found
        if len(found) > 1:
            names = " or ".join(triple[0].text for triple in found)
            raise self._refuse(f"has several sensors that may be meant: {names}. {COLUMNS_HELP}")
        return found[0] if found else []

    def _holds_gravity(self, first: Rows, triple: list[Heading]) -> bool:
        mean = [np.nanmean(np.append(self._table.numbers(first, heading.index), 0)) for heading in triple]
        return float(np.linalg.norm(mean)) * UNITS[ACCEL].get(triple[0].unit or "", 1.0) > 5

    def _unit(self, columns: list[Heading], kind: str, asked: str | None) -> str | None:
        stated = {heading.unit for heading in columns if heading.unit}
        known = stated & UNITS[kind].keys()
        if len(stated) > 1:
            raise self._refuse(f"the columns {', '.join(heading.text for heading in columns)} differ in their units")
        if asked and known and known != {asked}:
            raise self._refuse(f"'{columns[0].text}' is in {known.pop()}, which contradicts --{kind}-unit {asked}")
        if not asked and stated - known:
            raise self._refuse(f"'{columns[0].text}' is in no unit that is known here. Give --{kind}-unit")
        return asked or next(iter(known), None)

    def _clock(self, first: Rows) -> Clock:
        counters = [each.index for each in self._headings if re.fullmatch(r"(packet ?|sample ?)?counter", each.family)]
        times = [heading for heading in self._headings if heading.kind == TIME]
        stated = _STATED_RATE.search(self._table.preamble)
        if self._options.sample_rate or (stated and not any(time.unit for time in times) and (counters or not times)):
            rate = self._options.sample_rate or float(stated[1].replace(",", ".") if stated else 0) or 1.0
            return CountedClock(self._table, rate, counters[0] if counters else None)
        if not times:
            raise self._refuse(f"has no column for the time. Give --sample-rate. Or: {COLUMNS_HELP}")
        # A sensor's own stamp is better than the time of arrival.
        times = [heading for heading in times if "header" in heading.family] or times
        if len(times) > 1 and times[0].unit == "s" and _FRACTION.search(times[1].text) and times[1].unit in UNITS[TIME]:
            whole = self._table.numbers(first, times[0].index)
            if not (whole % 1 > 0).any():
                return column_clock(self._table, first, [heading.index for heading in times[:2]], times[1].unit)
        time = max(times, key=lambda heading: len(set(first.column(heading.index))))  # the first of the finest
        unit = self._unit([time], TIME, self._options.time_unit) if first.holds_numbers(time.index) else None
        return column_clock(self._table, first, [time.index], unit)

    def _check_times(self, times: Array) -> None:
        steps = np.diff(times[np.isfinite(times)])
        if len(steps) and np.mean(steps < 0) > _MOST_REPEATED:
            raise self._refuse("its time runs backwards. Sort the rows by time, oldest first")
        if np.count_nonzero(steps < -LONGEST_GAP_NS / NS_PER_S) > 3:
            raise self._refuse(f"its time keeps jumping back, as a fraction of a second would. {COLUMNS_HELP}")
        if len(steps) and np.mean(steps == 0) > _MOST_REPEATED:
            raise self._refuse(
                f"{np.mean(steps == 0):.0%} of its rows repeat the time before, as when a spreadsheet has rounded it. "
                "Export it again, or give --sample-rate"
            )
