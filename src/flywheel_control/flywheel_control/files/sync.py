"""Makes a file, or the entries of a folder, outlast a power cut."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path, unfinished: Path) -> Iterator[Path]:
    """Write `unfinished` in this block. It then takes the place of `path`, which is never seen half written."""
    try:
        yield unfinished
        sync(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
