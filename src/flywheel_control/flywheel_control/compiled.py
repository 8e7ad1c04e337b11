"""Numba compilation, and small helpers for compiled code.

Numba is imported only when something has to be compiled or loaded from its cache. So a process whose calls are all in
the precompiled library (see `runtime/library.py`) never carries the compiler.
"""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from flywheel_control.compile_cache import cache_folder
from flywheel_control.records import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Fused multiply-adds and reciprocals change only the rounding. NaN and infinity keep their meaning.
# The control step is many small functions, whose calls would cost a tenth of its time.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "arcp"}, "error_model": "numpy", "forceinline": True}
_making = threading.RLock()


class Deferred:
    """Stands for an object of Numba's, which `make` makes from the module `numba` when it is first needed."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make, self._made = make, None

    @property
    def target(self) -> Any:
        if self._made is None:
            import numba

            with _making:
                self._made = self._made or self._make(numba)
        return self._made

    @property
    def _numba_type_(self) -> Any:
        """Numba asks an unknown object for this."""
        import numba

        return numba.typeof(self.target)


class Compiled(Deferred):
    # Gives the precompiled code for a call, if there is any, bound to the arguments.
    find_precompiled: ClassVar[Callable[["Compiled", tuple[Any, ...]], Callable[[], Any] | None] | None] = None

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(functools.partial(_dispatcher, function))
        self.name, self.__wrapped__ = f"{function.__module__}.{function.__qualname__}", function

    def __call__(self, *arguments: Any) -> Any:
        if Compiled.find_precompiled and (precompiled := Compiled.find_precompiled(self, arguments)):
            return precompiled()
        return self.target(*arguments)


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero follows IEEE 754, and never raises."""
    return cast(Function, Compiled(function))


def bound(function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
    """A compiled function with arguments that change only in place, so that their types are looked at only once."""
    precompiled = Compiled.find_precompiled and Compiled.find_precompiled(cast(Compiled, function), arguments)
    return precompiled or functools.partial(function, *arguments)


def c_function(name: str, result: str, *parameters: str) -> Any:
    """One that the process already has, as from libc, for compiled code to call. The types are named as in Numba."""

    def make(numba: Any) -> Any:
        types = vars(numba.types)
        return numba.types.ExternalFunction(name, types[result](*(types[each] for each in parameters)))

    return Deferred(make)


def _dispatcher(function: Callable[..., Any], numba: Any) -> Any:
    config = vars(numba.config)
    users_folder = config["CACHE_DIR"]
    config["CACHE_DIR"] = str(cache_folder(Path(function.__code__.co_filename)))
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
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
