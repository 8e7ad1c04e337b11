"""The kinds of file that both the commands and the Python API write."""

from pathlib import Path

import numpy as np
import scipy

from flywheel_control.files.config import InputError, read_yaml
from flywheel_control.machine.system_file import read_system
from flywheel_tools.terminal.outputs import Kind

_ARRAY_COUNT = 6


def _is_rig_file(path: Path) -> bool:
    """By its sections, so that one with a wrong value counts too."""
    try:
        values = read_yaml(path)
    except InputError:
        return False
    return isinstance(values, dict) and {"format_version", "rotor", "motor"} <= {str(key).lower() for key in values}


RIG_FILE = Kind("a rig file", _is_rig_file)


def _is_system_file(path: Path) -> bool:
    """With nothing else in it, unlike a saved workspace."""
    try:
        read_system(path)
    except InputError:
        return False
    if path.suffix.lower() == ".mat":
        return len(scipy.io.whosmat(path)) == _ARRAY_COUNT
    with np.load(path) as arrays:
        return len(arrays) == _ARRAY_COUNT


SYSTEM_FILE = Kind("a plant or a controller alone", _is_system_file)
