"""The labels.csv of a folder of recordings: which mode each file shows when, and how to read that file."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from flywheel_control.files.config import InputError
from flywheel_control.inference.modes import Mode, Span
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.headings import ACCEL, GYRO, SPEED, TIME, UNITS
from flywheel_tools.recordings.recording import ReadOptions

LABELS_FILE = "labels.csv"

_UNIT_COLUMNS = {f"{kind}_unit": UNITS[kind] for kind in (ACCEL, GYRO, TIME, SPEED)}
# These hold for a whole recording. All but the first are the options of `flywheel replay`.
_SETTINGS = ("vehicle", "axes", "no_gravity", "columns", "sample_rate", "gyro", "topic", "definition", "vehicle_speed")
_COLUMNS = ("file", "mode", "start_s", "end_s", *_SETTINGS, *_UNIT_COLUMNS)
_OTHER_NAMES = {"label": "mode", "start": "start_s", "end": "end_s"}
_SWITCH = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass
class FileLabels:
    name: str  # its path from the folder
    spans: dict[int, Span] = field(default_factory=dict)  # by line; in s from the first sample, to inf for the whole
    settings: dict[str, str] = field(default_factory=dict)

    def read_options(self, folder: Path) -> ReadOptions:
        given = self.settings.get
        gyro, definition = (folder / path if (path := given(key)) else None for key in ("gyro", "definition"))
        rate = float(self.settings["sample_rate"]) if given("sample_rate") else None
        units = given("accel_unit"), given("gyro_unit"), given("time_unit")
        options = CsvOptions(given("columns"), *units, rate, gyro, given("speed_unit"))
        no_gravity = _SWITCH[given("no_gravity", "no")]
        return ReadOptions(given("axes"), no_gravity, given("topic"), definition, options, given("vehicle_speed"))


def read_labels(folder: Path) -> list[FileLabels]:
    path, files = folder / LABELS_FILE, dict[Path, FileLabels]()
    for line, row in _rows(path):
        try:
            name = row.get("file", "").replace("\\", "/")
            if not name or not (folder / name).exists():
                raise InputError(f"file: expected a recording's path from {folder}, found {name!r}, which is not there")
            labels = files.setdefault((folder / name).resolve(), FileLabels(name))
            labels.spans[line] = _span(row)
            for key in row.keys() & {*_SETTINGS, *_UNIT_COLUMNS}:
                if (value := _setting(key, row[key])) != labels.settings.setdefault(key, value):
                    raise InputError(f"{key}: an earlier row gives {labels.settings[key]!r} for this file")
        except InputError as error:
            raise InputError(f"{path}: line {line}: {error}") from error
    if not files:
        raise InputError(f"{path}: holds no labels")
    return list(files.values())


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each with its line, and without its empty cells."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        first, separator, names = _header(path, lines)
        reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=True)
        for cells in reader:
            line, cells = first + reader.line_num, [cell.strip() for cell in cells]
            if not any(cells) or cells[0].startswith("#") or list(map(_column, cells)) == names:
                continue
            if any(cell and not name for cell, name in zip(cells, [*names, *[""] * len(cells)], strict=False)):
                raise InputError(f"{path}: line {line}: has a cell under no heading. Quote a value that has commas")
            yield line, {name: cell for name, cell in zip(names, cells, strict=False) if cell}
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. --data needs it, with the columns file,mode,start_s,end_s"
        ) from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: expected a CSV file in UTF-8: {error}") from error


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line, the separator and the columns."""
    for line, text in enumerate(lines, 1):
        for separator in ",;\t|":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            names = list(map(_column, cells))
            if not {"file", "mode"} <= {*names}:
                continue
            # Other columns are the user's own notes. But with a misspelt time, a label would cover its whole file.
            if not {"start_s", "end_s"} <= {*names} or any(names.count(name) > 1 for name in _COLUMNS):
                raise InputError(f"{path}: line {line}: expected file, mode, start_s and end_s, and no column twice")
            return line, separator, names
    raise InputError(f"{path}: expected a header with the columns file, mode, start_s and end_s")


def _column(heading: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", heading.lower())) or heading.strip()
    return _OTHER_NAMES.get(name, name)


def _span(row: dict[str, str]) -> Span:
    if (name := row.get("mode", "")).upper() not in Mode.__members__:
        raise InputError(f"mode: expected one of {', '.join(mode.label for mode in Mode)}, found {name!r}")
    if not row.keys() & {"start_s", "end_s"}:
        return Span(Mode[name.upper()], 0.0, math.inf)
    start, end = (_number(key, row.get(key, "")) for key in ("start_s", "end_s"))
    if not 0 <= start < end < math.inf:
        raise InputError(f"expected 0 <= start_s < end_s, found {start:g} and {end:g}")
    return Span(Mode[name.upper()], start, end)


def _number(key: str, cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError as error:
        raise InputError(f"{key}: expected a number, found {cell!r}") from error


def _setting(key: str, cell: str) -> str:
    if key == "sample_rate":
        if not 1 <= (rate := _number(key, cell)) <= 1e6:
            raise InputError(f"sample_rate: expected 1 to 1e6, found {cell!r}")
        return str(rate)
    choices = _SWITCH if key == "no_gravity" else _UNIT_COLUMNS.get(key)
    if choices and cell.lower() not in choices:
        raise InputError(f"{key}: expected one of {', '.join(choices)}, found {cell!r}")
    return unicodedata.normalize("NFC", cell.lower()) if choices or key == "vehicle" else cell
