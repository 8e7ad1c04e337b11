"""The sensors in a CSV file: their columns, units and clock, from the headings and the options."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_tools.recordings.column_names import COLUMNS_OPTION, ECHOED_IMU, FRACTION
from flywheel_tools.recordings.csv_table import Table, holds_numbers
from flywheel_tools.recordings.csv_time import Clock, CountedClock, column_clock, unit_from_steps
from flywheel_tools.recordings.headings import ACCEL, GYRO, TIME, UNITS, Heading, axes_of, families, known_unit

COLUMNS_HELP = "Name the columns with --columns, such as time,ax,ay,az,gx,gy,gz, with - for one to skip"
_STATED_RATE = re.compile(r"(?:sampl\w+|update)[ _]?(?:rate|frequency)\W*(\d+(?:[.,]\d+)?)\s*hz", re.IGNORECASE)
_STATED_SPEED_UNIT = re.compile(r"^velocity (kmh|mph|knots)\s*$", re.IGNORECASE | re.MULTILINE)  # VBOX
_QUANTITIES = {ACCEL: "acceleration", GYRO: "angular rate"}
_MOST_IMUS = 8


@dataclass(frozen=True)
class CsvOptions:
    columns: str | None = None
    accel_unit: str | None = None
    gyro_unit: str | None = None
    time_unit: str | None = None
    sample_rate: float | None = None
    gyro_file: Path | None = None
    speed_unit: str | None = None


class CsvSensors:
    def __init__(self, path: Path, kinds: list[str], options: CsvOptions, notices: list[str]) -> None:
        """The first kind has to be there, and columns that are named only x, y and z are taken for it."""
        self._table, self._options, self._notices = Table(path, notices), options, notices
        self.path, self._first = path, next(self._table.blocks())
        self.headings = self._read_headings()
        self._imu = self._one_of_several_imus()
        self._first = next(self._rows())
        self.columns: dict[str, list[Heading]] = {}
        for kind in kinds:
            self.columns[kind] = self._choose(kind, is_needed=kind == kinds[0])
        self.units = {kind: self._unit(self.columns[kind], kind) for kind in kinds}
        index = self.columns[kinds[0]][0].index
        sampled = (rows[np.isfinite(self._table.numbers(rows[index]))] for rows in self._rows())
        self._sampled = next((rows for rows in sampled if len(rows) > 1), self._first)
        steps = np.diff(self.clock().times(self._sampled))
        if np.sum(steps < 0) > np.sum(steps > 0) + 1:
            raise self._refuse("its time runs backwards. Sort the rows by time, oldest first")

    def describe(self, kind: str) -> str:
        names = ", ".join(heading.text for heading in self.columns[kind])
        return names and f"{_QUANTITIES[kind]} from {names} in {self.units[kind] or next(iter(UNITS[kind]))}; "

    def blocks(self, *others: Heading) -> Iterator[tuple[Array, Array]]:
        """Times (s), and samples as written, with NaN for an absent sensor; followed by any other columns."""
        clock = self.clock()
        for rows in self._rows():
            samples = np.full((len(rows), 6), np.nan)
            for kind, columns in self.columns.items():
                sensor = samples[:, :3] if kind == ACCEL else samples[:, 3:]
                for heading in columns:
                    sensor[:, "xyz".index(str(heading.axis))] = self._table.numbers(rows[heading.index])
                if len(columns) == 1:
                    sensor[np.isfinite(sensor[:, 2]), :2] = 0.0
            further = [self._table.numbers(rows[heading.index], strict=False) for heading in others]
            yield clock.times(rows), np.column_stack([samples, *further])

    def varies(self, heading: Heading) -> bool:
        """Within the first rows. A logger writes every channel that it knows, also those that are not connected."""
        values = self._table.numbers(self._first[heading.index], strict=False)
        return len(np.unique(values[np.isfinite(values)])) > 1

    def clock(self) -> Clock:
        table, first = self._table, self._sampled
        counter = next((each.index for each in self.headings if each.is_named("counter")), None)
        times = [each for each in self.headings if each.kind == TIME and first[each.index].count()]
        stated = _STATED_RATE.search(table.preamble)
        is_counted = stated and not any(time.unit for time in times) and (counter is not None or not times)
        if rate := self._options.sample_rate or (stated and is_counted and float(stated[1].replace(",", "."))):
            return CountedClock(table, rate, counter)
        if not times:
            raise self._refuse(f"has no column for the time. Give --sample-rate. Or: {COLUMNS_HELP}")
        # A sensor's own stamp is better than the time of arrival.
        times = [heading for heading in times if "header" in heading.family] or times
        whole, *part = sorted(times[:2], key=lambda heading: heading.unit != "s")
        in_two = (
            part and whole.unit == "s" and re.search(FRACTION, part[0].text.lower()) and part[0].unit in UNITS[TIME]
        )
        if in_two and not (table.numbers(first[whole.index]) % 1 > 0).any():
            return column_clock(table, first, [whole.index, part[0].index], str(part[0].unit))
        time = max(times, key=lambda heading: first[heading.index].nunique())  # the first of the finest
        if not self._is_numeric(time):
            return column_clock(table, first, [time.index], "s")
        unit = self._unit([time], TIME) or unit_from_steps(table, first, time.index, in_ticks=time.is_named("ticks"))
        return column_clock(table, first, [time.index], unit)

    def _refuse(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    def _is_numeric(self, heading: Heading) -> bool:
        return holds_numbers(self._first[heading.index])

    def _read_headings(self) -> list[Heading]:
        rows, width = self._table.headings, self._table.width
        # Of several rows, such as names, units and sources, the names say the most. The units stand below them.
        scores = [
            sum(bool(each.axis) or each.kind == TIME for each in map(Heading.of, range(width), row)) for row in rows
        ]
        names, *below = rows[int(np.argmax(scores)) :] if rows else [[""] * width]
        below = [[cell.strip("()[]") for cell in row] for row in below]
        units = next((row for row in below if any(map(known_unit, row))), [""] * width)
        texts = [f"{name} ({unit})" if unit.strip("-") else name for name, unit in zip(names, units, strict=True)]
        if stated := _STATED_SPEED_UNIT.search(self._table.preamble):
            texts = [f"{text} ({stated[1]})" if text.lower() == "velocity" else text for text in texts]
        headings = list(map(Heading.of, range(width), texts))
        if self._options.columns:
            asked = [name.strip().lower() for name in self._options.columns.split(",")]
        elif rows:
            return headings
        elif width == len(ECHOED_IMU) and not holds_numbers(self._first[2]):
            asked = ECHOED_IMU
        else:
            raise self._refuse(f"has no header. {COLUMNS_HELP}")
        named = [name for name in asked if name not in ("", "-")]
        if len(asked) > width or len(set(named)) < len(named) or not set(named) <= COLUMNS_OPTION:
            raise self._refuse(f"has {width} columns, which --columns {','.join(asked)} does not fit. {COLUMNS_HELP}")
        for new, old in zip(map(Heading.of, range(width), asked), headings, strict=False):
            if new.kind and old.kind and new.kind != old.kind and old.unit in UNITS[old.kind]:
                raise self._refuse(f"--columns takes '{old.text}' for {new.text}, which its unit contradicts")
            if new.kind or not old.is_named("instance"):
                unit = new.unit or (None if old.is_indirect and not known_unit(old.unit or "") else old.unit)
                headings[new.index] = replace(new, text=old.text or new.text, unit=unit)
        return headings[: len(asked)]

    def _one_of_several_imus(self) -> dict[int, str]:
        """Where their rows take turns, as in ArduPilot's logs: the column that tells them apart, and which to read."""
        for heading in (each for each in self.headings if each.is_named("instance")):
            names = next(self._table.blocks([heading.index]))[heading.index].dropna()
            if names.nunique() <= _MOST_IMUS and (names != names.shift()).sum() - 1 > max(len(names) / 20, 20):
                self._notices.append(f"Of several IMUs, the one whose {heading.text} is {names.min()} was read.")
                return {heading.index: names.min()}
        return {}

    def _rows(self) -> Iterator[pd.DataFrame]:
        for rows in self._table.blocks(self._imu):
            for column, name in self._imu.items():
                rows = rows[rows[column] == name]
            if len(rows):
                yield rows

    def _choose(self, kind: str, is_needed: bool) -> list[Heading]:
        is_gyro_file = kind == ACCEL and self.path.name.lower().startswith(("gyro", "giro"))
        partial = families(self.headings, kind, bare_axes=is_needed and not is_gyro_file)
        found = [family for family in partial if axes_of(family) == "xyz"]
        if kind == ACCEL and len(found) > 1:  # of acceleration with and without gravity, we need the one with
            found = [family for family in found if self._holds_gravity(family)] or found
        if accel := self.columns.get(ACCEL):  # of several gyroscopes, the one on the accelerometer's topic
            topic = accel[0].text.rsplit("/", 2)[0] + "/"
            found = [family for family in found if family[0].text.startswith(topic)] or found
        if len(found := [family for family in found if not family[0].is_indirect] or found) > 1:
            names = " or ".join(family[0].text for family in found)
            raise self._refuse(f"has several sensors that may be meant: {names}. {COLUMNS_HELP}")
        if not found and kind == GYRO and partial and all(axes_of(family) == "z" for family in partial):
            self._notices.append(
                "The file has a yaw rate only. Roll and pitch rates, which load the bearings, are not judged."
            )
            return min(partial, key=lambda family: len(family[0].family))  # "Yaw Rate" before "GPS Yaw Rate"
        if not found and (partial := [family for family in partial if is_needed or not family[0].is_indirect]):
            names = ", ".join(heading.text for heading in max(partial, key=len))
            raise self._refuse(f"expected one column each for x, y and z, found {names}. {COLUMNS_HELP}")
        if not found and is_needed:
            hint = ". A gyroscope's own file goes with --gyro" * (kind == ACCEL)
            raise self._refuse(f"no columns of {_QUANTITIES[kind]}. {COLUMNS_HELP}{hint}")
        return found[0] if found else []

    def _holds_gravity(self, family: list[Heading]) -> bool:
        mean = [np.nanmean(np.append(self._table.numbers(self._first[heading.index]), 0)) for heading in family]
        return float(np.linalg.norm(mean)) * UNITS[ACCEL].get(family[0].unit or "", 1.0) > 5

    def _unit(self, columns: list[Heading], kind: str) -> str | None:
        asked, stated = getattr(self._options, f"{kind}_unit"), {heading.unit for heading in columns if heading.unit}
        known = stated & UNITS[kind].keys()
        if len(known) > 1:
            raise self._refuse(f"the columns {', '.join(heading.text for heading in columns)} differ in their units")
        if asked and known and known != {asked}:
            raise self._refuse(f"'{columns[0].text}' is in {known.pop()}, which contradicts --{kind}-unit {asked}")
        if not asked and stated - known:
            raise self._refuse(f"'{columns[0].text}' is in no unit that is known here. Give --{kind}-unit")
        return asked or next(iter(known), None)
