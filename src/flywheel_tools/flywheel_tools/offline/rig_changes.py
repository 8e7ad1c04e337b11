"""Changing a rig by the keys of its file, with the checks that a file gets."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, get_args, get_origin

import numpy as np
from pydantic import BaseModel

from flywheel_control.design.own_controller import with_controller
from flywheel_control.files.config import InputError, validated
from flywheel_control.machine.rig import Rig

Steps = list[str | int]  # a key of a section, or an index of a list

_KEY = re.compile(r"\w+(\.\w+|\[\d+\])*")
_RADIAL_BEARINGS = ("radial", "upper", "lower")


def changed_rig(rig: Rig, changes: Mapping[str, Any]) -> Rig:
    """Keys are written as error messages name them: `rotor.bending_modes[0].frequency_hz`. None removes a key."""
    values = rig.model_dump(mode="json", exclude_none=True)
    for key, value in changes.items():
        section, *rest = key_steps(key)
        # A loaded rig no longer tells which of its upper and lower bearings' values came from `radial`.
        is_shared = section == "radial" and rest
        for name in [each for each in _RADIAL_BEARINGS if each in values] if is_shared else [section]:
            _put(values, [name, *rest], _plain(value), key)
    changed = validated(values, Rig, f"rig '{rig.name}'")
    if rig.controller and changed.gains:
        raise InputError("gains: this rig has a controller of your own, which has no P and D")
    return with_controller(changed, rig.controller) if rig.controller else changed


def key_steps(key: str) -> Steps:
    """Raises InputError unless a rig file can have this key."""
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise InputError(f"{key!r}: expected a key such as rotor.mass_kg or rotor.bending_modes[0].frequency_hz")
    steps: Steps = [int(index) if index else name for name, index in re.findall(r"(\w+)|\[(\d+)\]", key.lower())]
    annotation: Any = Rig
    for step in steps:
        if isinstance(step, int):
            annotation = _item_type(annotation)
            if annotation is None:
                raise InputError(f"{key}: what comes before [{step}] is not a list")
            continue
        fields = _fields(annotation)
        if step not in fields:
            expected = " or ".join(difflib.get_close_matches(step, fields, n=1) or fields)
            instead = "an index such as [0]" if _item_type(annotation) else "the key to end"
            raise InputError(f"{key}: unknown key {step!r}; expected {expected or f'{instead} before it'}")
        annotation = fields[step]
    return steps


def _fields(annotation: Any) -> dict[str, Any]:
    """The keys of a section, which may be optional, with their types."""
    if get_origin(annotation) is tuple:
        return {}
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {name: field.annotation for name, field in annotation.model_fields.items() if not field.exclude}
    return next(filter(None, map(_fields, get_args(annotation))), {})


def _item_type(annotation: Any) -> Any:
    """Of a list, which may be optional. None for anything else."""
    if get_origin(annotation) is tuple:
        return get_args(annotation)[0]
    return next(filter(None, map(_item_type, get_args(annotation))), None)


def _put(values: Any, steps: Steps, value: Any, key: str) -> None:
    step, *rest = steps
    if isinstance(step, int) and step >= len(values):
        raise InputError(f"{key}: expected an index below {len(values)}, the length of this rig's list")
    if rest:
        kind = list if isinstance(rest[0], int) else dict
        if not isinstance(values[step] if isinstance(step, int) else values.get(step), kind):
            values[step] = kind()
        _put(values[step], rest, value, key)
    elif value is not None:
        values[step] = value
    elif isinstance(step, int) or step in values:
        del values[step]


def _plain(value: Any) -> Any:
    """A copy, in the types that a file gives."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, Mapping):
        return {str(key).lower(): _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value
