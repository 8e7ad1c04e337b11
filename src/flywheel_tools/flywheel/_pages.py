"""Writing a report from Python, where a failure is an exception and not an exit status."""

from collections.abc import Callable
from pathlib import Path

from flywheel_tools.reports.page import check_report_path
from flywheel_tools.terminal.errors import RunError, take_deferred_failures


def write_page(path: Path, write: Callable[[Path], Path | None]) -> None:
    check_report_path(path, "`path`")
    if write(path) is None:
        raise RunError("\n".join(take_deferred_failures()))
