"""Keeps a slow part of a design between runs, for as long as the code that made it stays the same."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from flywheel_control.compile_cache import cache_folder
from flywheel_control.files.sync import replacing
from flywheel_control.records import Array


def cached(source_file: str, key: str, compute: Callable[[], Array]) -> Array:
    file = cache_folder(Path(source_file)) / f"design-{hashlib.sha256(key.encode()).hexdigest()[:16]}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.load(file)
    result = compute()
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file, file.with_suffix(f".{os.getpid()}.npy")) as unfinished:
            np.save(unfinished, result)
    return result
