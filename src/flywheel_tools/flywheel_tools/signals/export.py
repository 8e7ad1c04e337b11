"""The file that `--export` names: checked before the work, and written during it."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import pandas as pd

from flywheel_control.files.config import InputError
from flywheel_tools.signals.files import Write, format_of, is_export
from flywheel_tools.terminal.errors import RunError, fail_at_exit
from flywheel_tools.terminal.outputs import Kind, check_output, replacing

_EXPORT = Kind("an export of ours", is_export, "the export")


def check_export_path(path: Path, inputs: Iterable[Path | None] = (), option: str = "--export") -> None:
    format_of(path)
    check_output(path, option, _EXPORT, inputs)


@contextlib.contextmanager
def exporting(path: Path, option: str = "--export") -> Iterator[Write]:
    """Gives a function that takes the signals, whole or in pieces. The file appears if the block ends well."""
    with replacing(path) as unfinished:
        with format_of(path).writing(unfinished) as write:
            yield write
        check_export_path(path, option=option)  # again, since the work may have taken hours


class Export:
    """For a command, whose result a failure here must not cost: it exits with 3. Without a path, nothing is done."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._rows = path, 0
        self._stack = contextlib.ExitStack()
        self._write: Write | None = None

    def __enter__(self) -> Self:
        self._write = self._stack.enter_context(exporting(self._path)) if self._path else None
        return self

    def add(self, signals: pd.DataFrame) -> None:
        if self._write:
            with self._going_on(), self._stack as stack:
                self._write(signals)
                self._rows, self._stack = self._rows + len(signals), stack.pop_all()

    def __exit__(self, *failure: Any) -> None:
        with self._going_on():
            self._stack.__exit__(*failure)

    def rows(self, rotor: str) -> dict[str, str]:
        """For the summary, afterwards. `rotor` is "recorded" or "simulated"."""
        if not self._path:
            return {}
        return {"Export": f"{self._path}: {self._rows} samples of the {rotor} rotor" if self._write else "not written"}

    def as_json(self, rotor: str) -> dict[str, str | None]:
        if not self._path:
            return {}
        return {"export": str(self._path.resolve()) if self._write else None, "export_rotor": rotor}

    @contextlib.contextmanager
    def _going_on(self) -> Iterator[None]:
        try:
            yield
        except (InputError, RunError) as error:
            self._write = None
            fail_at_exit(str(error))
