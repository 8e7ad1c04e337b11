"""Rigs: loading, changing and saving them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flywheel._arguments import StrPath, check_rig
from flywheel_bringup.shipped import find
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError, load, save
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM
from flywheel_tools.offline.rig_changes import changed_rig
from flywheel_tools.terminal.file_kinds import RIG_FILE
from flywheel_tools.terminal.outputs import check_output, replacing


def load_rig(source: StrPath) -> Rig:
    """Read and check a rig file. Its keys become attributes, such as `rig.rotor.mass_kg`.

    Args:
        source: A rig file, or the name of a shipped rig, such as "reference".
    """
    return load(find("rig", os.fspath(source)), Rig)


def change_rig(rig: Rig, changes: Mapping[str, Any]) -> Rig:
    """A copy of a rig with other values, which are checked together, as those of a file are.

    Args:
        rig: The rig to start from. It keeps a controller that `with_controller` has given it.
        changes: Values by key, such as `{"rotor.mass_kg": 25, "rotor.bending_modes[0].frequency_hz": 850}`, in the
            units that the keys name. A key under `radial` changes both radial bearings. None removes a key.
    """
    check_rig(rig)
    if not isinstance(changes, Mapping):
        raise InputError(f"changes: expected a dict such as {{'rotor.mass_kg': 25}}, found {type(changes).__name__}")
    return changed_rig(rig, changes)


def save_rig(rig: Rig, path: StrPath) -> None:
    """Write a rig file, which every command takes as `--rig`. It has every value, and none of the original's comments.

    Args:
        rig: A rig without a controller of your own, which a rig file cannot hold.
        path: The file. One that exists is replaced only if it is a rig file.
    """
    check_rig(rig)
    if rig.controller:
        raise InputError(
            "a rig file cannot hold your own controller. Save that with save_controller, and the rest with "
            "save_rig(with_controller(rig, None), path)"
        )
    check_output(Path(path), "`path`", RIG_FILE)
    with replacing(Path(path)) as unfinished:
        save(unfinished, rig, "Written by flywheel.save_rig. docs/files.md explains every key.")


def permitted_speed_rpm(rig: Rig) -> float:
    """The speed (r/min) above which the loop withdraws the spin permit. For a refused rig, InputError says why.

    Args:
        rig: The rig, on the controller that it would run.
    """
    check_rig(rig)
    return float(permitted_speed(rig) / RPM)
