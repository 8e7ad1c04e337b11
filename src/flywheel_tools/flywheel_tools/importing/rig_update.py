"""Putting a rotor's values into the text of a rig file, whose comments and other keys stay."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from flywheel_control.files.bounded_yaml import parse_yaml
from flywheel_control.files.config import InputError, validated
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.rig_formats import MOUNT_KEYS, MOUNTS

DAMPING_RATIO = 0.002  # of bare steel; less damping is the harder case for a controller

_COMMENT = re.compile(r"(?:^|[ \t])(#.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Update:
    text: str
    rig: Rig
    changes: dict[str, tuple[Any, Any]]  # each key's old and new value; None where there is none


def with_rotor(text: str, values: dict[str, dict[str, Any]], damping_ratio: float | None = None) -> Update:
    """`text` is a valid rig file. Without a damping ratio, each mode keeps the file's, which may have been measured."""
    written = parse_yaml(text.encode())
    old = Rig.model_validate(written).model_dump(mode="json")
    kept = dict(enumerate(mode["damping_ratio"] for mode in old["rotor"]["bending_modes"]))
    modes = [
        {"frequency_hz": mode["frequency_hz"], "damping_ratio": damping_ratio or kept.get(index, DAMPING_RATIO)} | mode
        for index, mode in enumerate(values["rotor"]["bending_modes"])
    ]
    values = values | {"rotor": values["rotor"] | {"bending_modes": modes}}
    rig = validated(old | {name: old[name] | each for name, each in values.items()}, Rig, "with the imported rotor")

    yaml, stream = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text)
    changes = {"format_version": (1, 2)} if _to_format_2(document) else {}
    _merged(document, values)
    yaml.dump(document, stream)
    new_text = stream.getvalue()
    # A comment belongs to the value before it, and would go with one that is replaced.
    new_text += "".join(f"{comment}\n" for comment in _COMMENT.findall(text) if comment not in new_text)
    if validated(parse_yaml(new_text.encode()), Rig, "with the imported rotor") != rig:
        raise InputError("the rotor's values are shared with other keys; write out the rig file's aliases")
    return Update(new_text, rig, changes | dict(_changes("", old, rig.model_dump(mode="json"))))


def _to_format_2(document: CommentedMap) -> bool:
    """Whether it was in format 1."""
    if float(document[version := _spelt(document, "format_version")]) == 2:
        return False
    document[version] = 2
    rotor, housing = (document.get(_spelt(document, name)) for name in ("rotor", "housing"))
    if mode := rotor.pop(_spelt(rotor, "bending_mode"), None):
        rotor["bending_modes"] = CommentedSeq([mode])
    if housing:
        mount = {key: housing.pop(_spelt(housing, key)) for key in MOUNT_KEYS}
        housing.update({name: _styled(mount) for name in MOUNTS})
    return True


def _spelt(mapping: CommentedMap, key: str) -> str:
    """The key in the file's letter case."""
    return next((each for each in mapping if each.lower() == key), key)


def _merged(old: Any, new: Any) -> Any:
    """Mappings and lists of modes change in place, so that their comments stay where they are."""
    if isinstance(old, CommentedMap):
        place = _place_for_keys(old)
        for name, value in new.items():
            if (key := _spelt(old, name)) in old:
                old[key] = _merged(old[key], value)
            elif value not in (None, []):
                old.insert(place, key, _styled(value))
                place += 1
        return old
    if isinstance(old, CommentedSeq) and new and isinstance(new[0], dict):
        while len(old) > len(new):
            old.pop()
        for each, value in zip(old, new, strict=False):
            _merged(each, value)
        old.extend(map(_styled, new[len(old) :]))
        return old
    return old if old == new else _styled(new)


def _place_for_keys(mapping: CommentedMap) -> int:
    """After the last number that no blank line or line of comment follows; those introduce what comes next."""
    for place, key in reversed(list(enumerate(mapping, 1))):
        comment = mapping.ca.items.get(key, [None] * 3)[2]
        if isinstance(mapping[key], int | float) and not (comment and comment.value.count("\n") > 1):
            return place
    return 0


def _styled(value: Any) -> Any:
    """One line for each mode, mount or row."""
    if not isinstance(value, dict | list):
        return value
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return CommentedSeq(map(_styled, value))
    line = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    line.fa.set_flow_style()
    return line


def _changes(key: str, old: Any, new: Any) -> Iterator[tuple[str, tuple[Any, Any]]]:
    if key.endswith("bending_modes"):
        for index in range(max(len(old), len(new))):
            yield from _changes(f"{key}[{index}]", *(each[index] if index < len(each) else {} for each in (old, new)))
    elif isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(f"{key}.{name}".lstrip("."), old.get(name), new.get(name))
    elif old != new:
        yield key, (old, new)
