"""A table of numbers as loggers and spreadsheets save it: any separator, either decimal mark, titles and empty rows."""

import csv
import gzip
import io
import itertools
import re
import reprlib
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flywheel_control.files.config import InputError
from flywheel_control.records import Array

BLOCK = 10_000  # rows
LONGEST_LINE = 100_000  # characters
_HEAD = 400  # lines, from which the layout is worked out

_SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*|\s*(?i:nan)\s*")
_COMMENT = re.compile(r"//|#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error
_MISSING = {"", "nan", "inf", "na", "n/a", "#n/a", "null", "none", "-"}
_SUMS = {"total", "sum", "average", "mean", "min", "max"}  # with which a spreadsheet's footer begins


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def holds_numbers(cells: pd.Series) -> bool:
    return bool(cells.dropna().head(_HEAD).astype(str).map(is_number).mean() > 0.5)


class Table:
    def __init__(self, path: Path, notices: list[str]) -> None:
        self.path, self._notices = path, notices
        head = list(itertools.islice(self._lines(), _HEAD))
        if any("\0" in line for line in head):
            raise InputError(f"{path}: expected a bag, or a CSV file in UTF-8. From a spreadsheet, save as 'CSV UTF-8'")
        self._separator = max(_SEPARATORS, key=lambda separator: _fit(head, separator))
        numbered = enumerate(head, 1)
        rows = [(line, cells) for line, text in numbered if any(cells := self._cells(line, text, numbered))]
        usual = int(np.median([_count_numbers(cells) for _, cells in rows[len(rows) // 2 :]] or [0]))
        data = [index for index, (_, cells) in enumerate(rows) if _is_data(cells, usual)]
        # A line such as "Beacon Markers, 61.2, 120.9" is a title, unless most rows begin with a word.
        plain = [
            index for index in data if not re.fullmatch(r"(?!(?i:nan|n/?a|null|none)$)[^\W\d][^\d]*", rows[index][1][0])
        ]
        data = plain if 2 * len(plain) > len(data) else data
        if usual < 2 or all(_is_sum(rows[index][1]) for index in data):
            raise InputError(f"{path}: no rows of numbers in its first {_HEAD} lines")
        self._first_line, self.width = rows[data[0]][0], max(_used_width(rows[index][1]) for index in data[:20])

        above = [cells for _, cells in rows[: data[0]]]
        above = [cells for cells in above if any(re.search(r"[^\W_]|°", cell) for cell in cells)]  # not a row of dashes
        self.preamble = "\n".join(head[: self._first_line - 1])
        above = [cells for cells in above if sum(map(bool, cells)) > 1 and not is_number(cells[0])]
        wide = [index for index, cells in enumerate(above) if _used_width(cells) >= self.width][-3:]
        headings = above[wide[0] :] if wide else []
        if above and not headings and sum(map(bool, above[-1])) > 2:
            raise InputError(
                f"{path}: line {self._first_line} has {self.width} cells, but the header has {_used_width(above[-1])}. "
                "With decimal commas, save the file with semicolons between the cells"
            )
        self.width = max([self.width, *map(_used_width, headings)])
        self._least_cells = min(len(rows[data[0]][1]), self.width)  # some writers leave out empty cells at the end
        sample = [cell for index in data for cell in rows[index][1] if is_number(cell)]
        self._decimal_comma = sum("," in cell for cell in sample) > sum("." in cell for cell in sample)
        # The last rows above the data, from one that is as wide as it: such as names, units and sources.
        self.headings = [self._padded(cells) for cells in headings]

    def blocks(self, text_columns: Iterable[int] = ()) -> Iterator[pd.DataFrame]:
        """Indexed by the line in the file, from 1."""
        lines = self._data_lines()
        while block := dict(itertools.islice(lines, BLOCK)):
            yield pd.read_csv(
                io.StringIO("".join(block.values()).replace("\0", "␀")),  # pandas would end the cell there
                sep=self._separator,
                decimal="," if self._decimal_comma else ".",
                header=None,
                usecols=range(self.width),
                dtype=dict.fromkeys(text_columns, str),
                skipinitialspace=True,
                low_memory=False,
            ).set_axis(np.fromiter(block, int))

    def numbers(self, cells: pd.Series, *, strict: bool = True) -> Array:
        """NaN where a cell is empty; or, unless `strict`, anything but a number."""
        if cells.dtype.kind in "iuf":
            return np.array(cells, float)
        marks = str.maketrans("−,.", "-.?") if self._decimal_comma else str.maketrans("−", "-")
        values = pd.to_numeric(cells.astype(str).str.translate(marks).str.strip(), errors="coerce")
        mark = "comma" if self._decimal_comma else "point"
        if strict:
            self.refuse_unread(cells[values.isna()], f"a number, with a decimal {mark} and no grouping")
        return np.array(values, float)

    def refuse_unread(self, cells: pd.Series, expected: str) -> None:
        """Unless they are empty, or say that the value is missing."""
        for line, cell in cells.dropna().astype(str).items():
            if cell.strip().lower() not in _MISSING:
                place = f"line {line}, column {cells.name + 1}"
                raise InputError(f"{self.path}: {place}: expected {expected}, found {reprlib.repr(cell)}")

    def _data_lines(self) -> Iterator[tuple[int, str]]:
        """Each with all its cells, since pandas would take a row that is cut short for one with empty cells.

        Such a row, or one without numbers, may only come last: a logger's end, or a spreadsheet's footer.
        """
        odd, separator = 0, self._separator
        forms = deque[bytes](maxlen=8)  # of good rows, without their numbers. One of the same form needs no closer look
        lines = itertools.islice(enumerate(self._lines(), 1), self._first_line - 1, None)
        for line, text in lines:
            text = " ".join(text.split()) + "\n" if separator == " " else text
            form = text.encode().translate(None, b"0123456789.-")
            if odd or form not in forms or len(form) == len(text):
                cells = self._cells(line, text, lines)
                if not any(cells) or _COMMENT.match(cells[0]) or self._padded(cells) in self.headings:
                    continue
                is_dropout = cells[0][:1].isdigit() and {cell.lower() for cell in cells[1:]} <= _MISSING
                is_sample = is_dropout or _is_data(cells) or is_number(self._padded(cells)[self.width // 2])
                if _is_sum(cells) or len(cells) < self._least_cells or not is_sample:
                    odd = odd or line
                    continue
                if odd or any(cells[self.width :]):
                    problem = f"expected a row of {self.width} cells, like the others"
                    raise InputError(f"{self.path}: line {odd or line}: {problem}")
                if len(cells) >= self.width and text.count('"') % 2 == 0:
                    forms.append(form)
                text = separator.join('"' + cell.replace('"', '""') + '"' for cell in self._padded(cells)) + "\n"
            yield line, text
        notice = f"{self.path.name} ends in something other than data, from line {odd}; that was left out."
        if odd and notice not in self._notices:
            self._notices.append(notice)

    def _lines(self) -> Iterator[str]:
        try:
            opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
            with opener(self.path, "rt", encoding="utf-8-sig", errors="replace") as file:
                while line := file.readline(LONGEST_LINE + 1):
                    if len(line) > LONGEST_LINE:
                        raise InputError(f"{self.path}: a line is longer than the limit of {LONGEST_LINE} characters")
                    yield line
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from error

    def _cells(self, line: int, text: str, following: Iterator[tuple[int, str]]) -> list[str]:
        """A quoted cell may go on in the following lines."""
        texts = itertools.chain([text.strip() if self._separator == " " else text], (text for _, text in following))
        try:
            return [cell.strip() for cell in next(csv.reader(texts, delimiter=self._separator, skipinitialspace=True))]
        except csv.Error as error:
            raise InputError(f"{self.path}: line {line}: {error}; is a quotation mark unclosed?") from error

    def _padded(self, cells: list[str]) -> list[str]:
        return [*cells, *[""] * self.width][: self.width]


def _fit(lines: list[str], separator: str) -> float:
    """The cells that are numbers, weighted by their fraction of all."""
    text = separator.join(lines[len(lines) // 2 :]).replace('"', "")
    cells = [cell for cell in text.split(separator) if cell.strip()]
    return _count_numbers(cells) ** 2 / max(len(cells), 1)


def _count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _is_data(cells: list[str], usual: int = 0) -> bool:
    return _count_numbers(cells) >= max(usual // 2, 2) and not _COMMENT.match(cells[0])


def _is_sum(cells: list[str]) -> bool:
    return cells[0].lower() in _SUMS


def _used_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)
