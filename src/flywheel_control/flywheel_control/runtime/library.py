"""The precompiled library: the compiled code that a bench's processes call, as an extension module without Numba.

Numba and LLVM would more than double each process's memory and start-up time. A call that the library lacks, or a
missing library, costs only that: the call then goes to Numba.
"""

import functools
import hashlib
import importlib.util
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from flywheel_control.compile_cache import cache_folder
from flywheel_control.compiled import Compiled

MODULE_NAME = "flywheel_precompiled"
_dtype_of: Any = vars(np.generic)["dtype"].__get__
_view_of: Any = np.generic.__array__
_NUMBERS = {bool, int, float}
_X86_64_V3 = {"avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"}


def target_processor() -> str:
    """With fused multiply-adds where there are any, so that the rounding is that of Numba's own code in a replay."""
    with Path("/proc/cpuinfo").open() as lines:
        flags = next((line.split() for line in lines if line.startswith("flags")), [])
    return "x86-64-v3" if _X86_64_V3.issubset(flags) else ""


def library_path() -> Path:
    name = f"{MODULE_NAME}-{target_processor()}-numpy{np.__version__}{sysconfig.get_config_var('EXT_SUFFIX')}"
    return cache_folder(Path(__file__).with_name("library_build.py")) / name


def use_library() -> None:
    """From now on, in this process. It has to be built before the first compiled call."""
    Compiled.find_precompiled = _Library().find


def entry_name(function: Compiled, arguments: tuple[Any, ...]) -> str:
    return "entry_" + hashlib.sha256(repr((function.name, _kind(arguments))).encode()).hexdigest()[:16]


class _Library:
    def __init__(self) -> None:
        self._entries = dict[Any, Any]()

    @functools.cached_property
    def _module(self) -> ModuleType | None:
        spec = importlib.util.spec_from_file_location(MODULE_NAME, library_path())
        try:
            return importlib.util.module_from_spec(spec) if spec else None
        except ImportError:  # it is missing, or lies where no program may run
            return None

    def find(self, function: Compiled, arguments: tuple[Any, ...]) -> Callable[[], Any] | None:
        """Precompiled code does not check its arguments, so it is found by their types."""
        key = function, *map(_kind, arguments)
        if (found := self._entries.get(key)) is None:
            entry = getattr(self._module, entry_name(function, arguments), None)
            found = self._entries[key] = entry, record_places(arguments)
        entry, places = found
        return functools.partial(entry, as_passed(places, arguments)) if entry else None


def record_places(arguments: tuple[Any, ...]) -> list[int]:
    """These go as arrays without an axis. For a record, Numba would have all its fields described on each call."""
    return [place for place, value in enumerate(arguments) if issubclass(type(value), np.void)]


def as_passed(places: list[int], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    passed = list(arguments)
    for place in places:
        passed[place] = _view_of(passed[place])
    return tuple(passed)


def _kind(value: Any) -> Any:
    """All that decides a value's type in Numba. Within one version of the source, names and size identify a record."""
    kind = type(value)  # a record's attributes are slow to get, and `isinstance` gets one
    if issubclass(kind, np.ndarray):
        dtype, flags = value.dtype, value.flags
        return dtype.names or dtype, dtype.itemsize, value.ndim, flags.c_contiguous, flags.behaved
    if issubclass(kind, np.void):
        return (dtype := _dtype_of(value)).names, dtype.itemsize
    if not issubclass(kind, tuple):
        return kind
    kinds = tuple(map(type, value))
    return kind, kinds if _NUMBERS.issuperset(kinds) else tuple(map(_kind, value))
