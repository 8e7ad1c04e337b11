"""The vehicle's speed in a CSV file: which column holds it, in what unit, and its value at each row."""

import math
from collections.abc import Iterator

import numpy as np

from flywheel_bringup.bag_metadata import NO_SOURCE
from flywheel_control.files.config import InputError
from flywheel_control.imu.vehicle_speed import SpeedIntake
from flywheel_control.records import Array
from flywheel_tools.recordings import plausibility
from flywheel_tools.recordings.csv_sensor import CsvSensors
from flywheel_tools.recordings.headings import SPEED, UNITS, Heading


class CsvSpeed:
    def __init__(self, file: CsvSensors, column: Heading, asked_unit: str | None) -> None:
        self._file, self.column, self._intake = file, column, SpeedIntake(fastest=math.inf)  # it has no unit yet
        if asked_unit and column.unit in UNITS[SPEED] and column.unit != asked_unit:
            raise InputError(
                f"{file.path}: '{column.text}' is in {column.unit}, which contradicts --speed-unit {asked_unit}"
            )
        self.unit = asked_unit or (column.unit if column.unit in UNITS[SPEED] else None)

    @classmethod
    def find(cls, file: CsvSensors, asked: str | None, asked_unit: str | None) -> "CsvSpeed | None":
        if asked and asked.lower() == NO_SOURCE:
            return None
        if asked:
            found = [each for each in file.headings if _plain(asked) in (_plain(each.text), _plain(each.name))]
        else:
            found = [each for each in file.headings if each.is_vehicle_speed]
        if not found and (asked or asked_unit):
            speeds = [each.name for each in file.headings if each.kind == SPEED]
            raise InputError(
                f"{file.path}: has no column {repr(asked) if asked else 'of the speed'}. "
                f"Give --vehicle-speed a heading{f', such as {speeds[0]!r}' if speeds else ''}; or name it in --columns"
            )

        def doubts(column: Heading) -> tuple[int, ...]:
            return (
                not file.varies(column),
                column.unit not in UNITS[SPEED],
                bool(column.unit),
                len(column.family.split()),
            )

        return cls(file, min(found, key=doubts), asked_unit) if found else None

    @property
    def description(self) -> str:
        return f"the column '{self.column.name}' in {self.unit}"

    @property
    def problem(self) -> str:
        """Once no row has had a speed."""
        return "its values are beyond any vehicle's" if self._intake.readings else "it holds no numbers"

    def find_unit(self, to_body: Array, *, has_gravity: bool) -> str | None:
        """Where it is not stated. `to_body` turns a sample into SI units and body axes. Gives what to tell the user."""
        if self.unit:
            return None

        def in_body_axes() -> Iterator[tuple[Array, Array]]:
            for times, values in self._file.blocks(self.column):
                yield times, np.column_stack([np.nan_to_num(values[:, :6]) @ to_body.T, values[:, 6]])

        factor = None if self.column.unit else plausibility.speed_factor(in_body_axes(), has_gravity=has_gravity)
        self.unit = plausibility.speed_unit(factor) if factor else None
        if self.unit:
            return f"The column '{self.column.name}' states no unit. The acceleration shows it to be in {self.unit}."
        if self.column.unit:
            why = f"{self.column.unit} is no unit of speed that is known here"
        elif factor:
            why = f"it states no unit, and by the acceleration one of its units would be {factor:.2g} m/s"
        else:
            why = "it states no unit, and the acceleration does not show one"
        return f"The column '{self.column.name}' was not used: {why}. If it is the vehicle's speed, give --speed-unit."

    def at(self, stamps_ns: Array, cells: Array) -> Array:
        """For the next rows, as written. A row's own cell counts, and an empty one is no reading."""
        speeds = []
        for stamp_ns, cell in zip(stamps_ns.tolist(), cells.tolist(), strict=True):
            self._intake.at(stamp_ns - 1)
            if not math.isnan(cell):
                self._intake.add(0, cell)
            speeds.append(self._intake.at(stamp_ns))
        return np.array(speeds)


def _plain(name: str) -> str:
    return " ".join(name.lower().split())
