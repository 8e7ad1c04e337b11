"""Numba compilation, and small helpers for compiled code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from flywheel_control.compile_cache import cache_folder
from flywheel_control.records import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds and reciprocals change only the rounding. NaN and infinity keep their meaning.
# The control step is many small functions, whose calls would cost a tenth of its time.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "arcp"}, "error_model": "numpy", "forceinline": True}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero follows IEEE 754, and never raises."""
    config = vars(numba.config)
    users_folder = config["CACHE_DIR"]
    config["CACHE_DIR"] = str(cache_folder(Path(function.__code__.co_filename)))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        config["CACHE_DIR"] = users_folder


@compiled
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compiled
def scaled(value: complex, factor: float) -> complex:
    """Like `value * factor`, for which Numba would make the factor complex and double the work."""
    return complex(value.real * factor, value.imag * factor)


@compiled
def copy_into(target: Array, source: Array) -> None:
    """Like `target[:] = source`, which in Numba may allocate."""
    for index in range(len(target)):
        target[index] = source[index]


@compiled
def all_finite(values: Array) -> bool:
    finite = True
    for value in values.flat:
        finite &= np.isfinite(value)
    return finite
