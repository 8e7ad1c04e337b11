"""Standard streams whose failure, such as a closed pipe or a full disk, does not cut a command short."""

import io
import sys
from typing import Any, TextIO

from flywheel_tools.terminal.errors import fail_at_exit


class _Stream(io.FileIO):
    carries_results = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self.carries_results:
                fail_at_exit(f"stdout: not written: {error.strerror}")
            return len(data)


def guard_streams() -> None:
    sys.stdout = _guarded(sys.stdout, "replace", carries_results=True)  # a terminal without µ must not cost a result
    sys.stderr = _guarded(sys.stderr, "backslashreplace", carries_results=False)


def _guarded(stream: TextIO, errors: str, *, carries_results: bool) -> TextIO:
    if stream is None or stream not in (sys.__stdout__, sys.__stderr__):  # closed, or replaced by whoever called us
        return stream
    raw = _Stream(stream.fileno(), "w", closefd=False)
    raw.carries_results = carries_results
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, errors, line_buffering=True)
