"""Controllers and plants as .npz or .mat files, with the arrays A, B, C, D, dt and speed_rpm."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from flywheel_control.files.config import InputError
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.records import Array
from flywheel_control.units import RPM

SUFFIXES = (".npz", ".mat")
MOST_BYTES = 200_000_000  # unpacked

_NAMES = ("A", "B", "C", "D", "dt", "speed_rpm")


def read_system(path: Path) -> ScheduledSystem:
    check_suffix(path)
    try:
        with path.open("rb") as file:
            arrays = (_npz_arrays if path.suffix.lower() == ".npz" else _mat_arrays)(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'the file is cut short'}") from error
    except NotImplementedError as error:
        raise InputError(f"{path}: MATLAB's format 7.3 cannot be read; save it with -v7") from error
    except Exception as error:  # the readers raise a dozen kinds for a damaged file
        raise InputError(f"{path}: not a readable {path.suffix.lower()} file of numbers: {error}") from error
    try:
        return system_from_arrays(arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_system(path: Path, system: ScheduledSystem) -> None:
    check_suffix(path)
    values = (system.a, system.b, system.c, system.d, system.period, np.round(system.speeds / RPM, 9))
    arrays: dict[str, Any] = dict(zip(_NAMES, values, strict=True))
    with path.open("wb") as file:
        if path.suffix.lower() == ".npz":
            np.savez_compressed(file, **arrays)
        else:
            scipy.io.savemat(file, arrays, do_compression=True)


def system_from_arrays(arrays: dict[str, Any]) -> ScheduledSystem:
    """A matrix without an axis for the speeds holds at all of them. Raises InputError."""
    a, b, c, d, period, speeds = (_numbers(arrays, name) for name in _NAMES)
    if period.size != 1 or period.item() <= 0:
        raise InputError("dt: expected one sample period, in s. Discretise a continuous system first, as with c2d")
    speeds = speeds.ravel()
    if not len(speeds) or speeds.min() < 0 or len(set(speeds)) < len(speeds):
        raise InputError("speed_rpm: expected at least one speed, none negative and none twice")
    matrices = [each if each.ndim > 2 else np.atleast_2d(each)[None] for each in (a, b, c, d)]
    # MATLAB's arrays of systems have their own axis last.
    speed_last = [np.moveaxis(each, -1, 0) if each.ndim > 2 else np.atleast_2d(each)[None] for each in (a, b, c, d)]
    if (fitted := _fitted(matrices, len(speeds)) or _fitted(speed_last, len(speeds))) is None:
        found = ", ".join(f"{name} {each.shape}" for name, each in zip("ABCD", (a, b, c, d), strict=True))
        raise InputError(
            f"expected A (k, n, n), B (k, n, m), C (k, m, n) and D (k, m, m), for the k = {len(speeds)} speeds of "
            f"speed_rpm, n states and m channels; found {found}"
        )
    order = np.argsort(speeds)
    a, b, c, d = (each[order] for each in fitted)
    return ScheduledSystem(a, b, c, d, period.item(), speeds[order] * RPM)


def _fitted(matrices: list[Array], speeds: int) -> list[Array] | None:
    """With one matrix for each speed, if their shapes fit together."""
    states, channels = matrices[0].shape[-1] * (matrices[0].size > 0), matrices[-1].shape[-1]
    shapes = [(rows, columns) for rows in (states, channels) for columns in (states, channels)]
    if not states:  # an empty matrix is saved in any shape
        matrices = [each if each.size else np.zeros((1, *shape)) for each, shape in zip(matrices, shapes, strict=True)]
    pairs = list(zip(matrices, shapes, strict=True))
    if not channels or any(each.shape not in ((1, *shape), (speeds, *shape)) for each, shape in pairs):
        return None
    return [np.broadcast_to(each, (speeds, *shape)) for each, shape in pairs]


def _numbers(arrays: dict[str, Any], name: str) -> Array:
    found = [key for key in arrays if key.lower() == name.lower()]
    if name not in arrays and len(found) != 1:
        raise InputError(f"expected the arrays {', '.join(_NAMES)}, each by itself; {name} is missing")
    given = arrays[name if name in arrays else found[0]]
    values = given.toarray() if scipy.sparse.issparse(given) else np.asarray(given)
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"{name}: expected real, finite numbers")
    return values.astype(float)


def _npz_arrays(file: Any) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(each.file_size for each in archive.infolist()))
    file.seek(0)
    with np.load(file) as arrays:
        return {name: arrays[name] for name in arrays if _is_wanted(name)}


def _mat_arrays(file: Any) -> dict[str, Any]:
    shapes = {name: shape for name, shape, _ in scipy.io.whosmat(file) if _is_wanted(name)}
    _check_size(8 * sum(map(math.prod, shapes.values())))
    return scipy.io.loadmat(file, variable_names=list(shapes))


def _is_wanted(name: str) -> bool:
    """A saved workspace holds much else."""
    return name.lower() in map(str.lower, _NAMES)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES / 1e6:.0f} MB")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: expected a file name that ends in {' or '.join(SUFFIXES)}")
