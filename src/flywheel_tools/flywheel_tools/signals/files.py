"""Signals as .csv, .parquet or .mat files, written and read piece by piece."""

import contextlib
import errno
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io

from flywheel_control.files.config import InputError
from flywheel_tools.signals import names
from flywheel_tools.terminal.outputs import head

Write = Callable[[pd.DataFrame], None]

_PIECE_ROWS = 100_000
_MOST_MAT_ROWS = 2**31 // 8 - 32  # MATLAB reads no variable above 2 GiB, and time takes 8 bytes
_UNREADABLE = (pa.ArrowException, scipy.io.matlab.MatReadError, NotImplementedError, ValueError, IndexError, OSError)


class Format(NamedTuple):
    writing: Callable[[Path], AbstractContextManager[Write]]  # every piece has the columns of the first
    columns: Callable[[Path], list[str]]
    pieces: Callable[[Path, list[str]], Iterator[pd.DataFrame]]


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: expected a file name that ends in .csv, .parquet or .mat")
    return _FORMATS[path.suffix.lower()]


def is_export(path: Path) -> bool:
    try:
        return format_of(path).columns(path)[:2] == [names.TIME, names.RECORDED]
    except _UNREADABLE:
        return False


def read_signals(path: Path, wanted: Collection[str]) -> Iterator[pd.DataFrame]:
    """Those of the wanted columns that an export has, as floats."""
    kind = format_of(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        found = kind.columns(path)
        if names.TIME not in found:
            hint = ", whose first line has the names with commas between them" * (path.suffix.lower() == ".csv")
            raise InputError(f"{path}: has no column {names.TIME}; expected a file as --export writes it{hint}")
        for piece in kind.pieces(path, [name for name in found if name in wanted]):
            if not np.isfinite(piece[names.TIME]).all():
                raise InputError(
                    f"{path}: {names.TIME} has a value that is no number; expected a file as --export writes it"
                )
            yield piece.astype(float)
    except _UNREADABLE as error:
        raise InputError(f"{path}: expected a file as --export writes it. {str(error)[:200]}") from error


@contextlib.contextmanager
def _writing_csv(path: Path) -> Iterator[Write]:
    def write(signals: pd.DataFrame) -> None:
        flags = {name: np.uint8 for name, kind in signals.dtypes.items() if kind.kind == "b"}  # which all tools read
        options = pyarrow.csv.WriteOptions(include_header=file.tell() == 0, quoting_header="none")
        pyarrow.csv.write_csv(pa.Table.from_pandas(signals.astype(flags), preserve_index=False), file, options)

    with path.open("wb") as file:
        yield write


def _csv_columns(path: Path) -> list[str]:
    first_line = next(iter(head(path).decode("utf-8-sig", errors="replace").splitlines()), "")
    return [name.strip('"') for name in first_line.split(",")]


def _csv_pieces(path: Path, columns: list[str]) -> Iterator[pd.DataFrame]:
    options = pyarrow.csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.float64()))
    with path.open("rb") as file:
        for batch in pyarrow.csv.open_csv(file, pyarrow.csv.ReadOptions(block_size=2**22), convert_options=options):
            yield batch.to_pandas().dropna(how="all")  # a spreadsheet may add empty rows


@contextlib.contextmanager
def _writing_parquet(path: Path) -> Iterator[Write]:
    writer = None

    def write(signals: pd.DataFrame) -> None:
        nonlocal writer
        table = pa.Table.from_pandas(signals, preserve_index=False)
        options = {"compression": "zstd", "use_dictionary": False}
        writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(file, table.schema, **options))
        writer.write_table(table)

    with path.open("wb") as file, contextlib.ExitStack() as stack:
        yield write


def _parquet_columns(path: Path) -> list[str]:
    with path.open("rb") as file:
        return pyarrow.parquet.read_schema(file).names


def _parquet_pieces(path: Path, columns: list[str]) -> Iterator[pd.DataFrame]:
    with path.open("rb") as file:
        for batch in pyarrow.parquet.ParquetFile(file, pre_buffer=False).iter_batches(_PIECE_ROWS, columns=columns):
            yield batch.to_pandas()


@contextlib.contextmanager
def _writing_mat(path: Path) -> Iterator[Write]:
    """The format holds one whole signal after another, so each waits in a file of its own until the end."""
    waiting: dict[str, tuple[Path, np.dtype]] = {}
    rows = 0

    def write(signals: pd.DataFrame) -> None:
        nonlocal rows
        if (rows := rows + len(signals)) > _MOST_MAT_ROWS:
            raise OSError(errno.EFBIG, f"a .mat file holds at most {_MOST_MAT_ROWS} samples; export as .parquet")
        for name, column in signals.items():
            column_path, _ = waiting.setdefault(name, (Path(folder, str(len(waiting))), column.dtype))
            with column_path.open("ab") as column_file:
                column_file.write(column.to_numpy().tobytes())

    with path.open("wb") as file, tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield write
        for name, (column_path, dtype) in waiting.items():
            scipy.io.savemat(file, {name: np.fromfile(column_path, dtype)}, oned_as="column")
            column_path.unlink()


def _mat_columns(path: Path) -> list[str]:
    return [name for name, _, _ in scipy.io.whosmat(path)]


def _mat_pieces(path: Path, columns: list[str]) -> Iterator[pd.DataFrame]:
    stored = scipy.io.loadmat(path, variable_names=columns)
    signals = pd.DataFrame({name: stored[name].ravel() for name in columns}, copy=False)
    for first in range(0, len(signals), _PIECE_ROWS):
        yield signals.iloc[first : first + _PIECE_ROWS]


_FORMATS = {
    ".csv": Format(_writing_csv, _csv_columns, _csv_pieces),
    ".parquet": Format(_writing_parquet, _parquet_columns, _parquet_pieces),
    ".mat": Format(_writing_mat, _mat_columns, _mat_pieces),
}
