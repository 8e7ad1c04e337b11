"""What the API's functions have in common: how they take a path, a rig and a speed."""

import math
import os
from numbers import Real
from pathlib import Path

from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM

StrPath = str | os.PathLike[str]


def check_rig(rig: Rig) -> None:
    """The commands take a rig by its name, so that is an easy mistake."""
    if not isinstance(rig, Rig):
        raise InputError(f"rig: expected what flywheel.load_rig returns, found {type(rig).__name__}")


def speed_of(speed_rpm: float) -> float:
    """rad/s"""
    if not (isinstance(speed_rpm, Real) and 0 <= speed_rpm < math.inf):
        raise InputError(f"speed_rpm: expected a number, at least 0, found {speed_rpm!r}")
    return float(speed_rpm) * RPM


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def check_choice(name: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name}: expected {' or '.join(choices)}, found {value!r}")
