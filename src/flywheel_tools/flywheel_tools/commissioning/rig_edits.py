"""Puts measured values into the text of the user's rig file, and leaves its comments, order and format as they are."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.tokens import CommentToken

from flywheel_control.files.bounded_yaml import parse_yaml
from flywheel_control.machine.axes import GROUPS, LOWER_X, UPPER_X
from flywheel_control.machine.rig import Rig

_Path = tuple[str | int, ...]
_CAUTIOUS_LINE = re.compile(r"^cautious *: *false.*\n", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    path: _Path  # as in format 2
    old: Any
    new: Any  # None if the key goes

    @property
    def key(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).lstrip(".")

    def __str__(self) -> str:
        if self.new is None:
            return f"{self.key}: removed"
        return f"{self.key}: {'not given' if self.old is None else _shown(self.old)} → {_shown(self.new)}"


def changes(filed: Rig, found: Rig) -> list[Change]:
    old, new = filed.model_dump(mode="json"), found.model_dump(mode="json")
    if not found.radial:  # each bearing is compared with what held for it before
        old |= {"radial": None, "upper": filed.bearings[UPPER_X].model_dump(mode="json")}
        old["lower"] = filed.bearings[LOWER_X].model_dump(mode="json")
    if filed.cautious and not found.cautious:
        new["cautious"] = None
    return list(_differences((), old, new))


def edited(text: bytes, filed: Rig, found: Rig) -> str | None:
    """The text that gave `filed`, changed to give `found`. None if it cannot be, as when an alias shares a value."""
    yaml, result = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        document = yaml.load(text)
        if _is_format_1(document) and not _fits_format_1(filed, found):
            _to_format_2(document)
        for change in changes(filed, found):
            _apply(document, change)
        yaml.dump(document, result)
        written = _CAUTIOUS_LINE.sub("", result.getvalue()) if filed.cautious else result.getvalue()
        is_right = Rig.model_validate(parse_yaml(written.encode())) == found
    except Exception:  # ruamel raises anything for YAML that it can read but not keep
        return None
    return written if is_right else None


def _differences(path: _Path, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new:
            yield from _differences((*path, key), old[key], new[key])
    elif isinstance(old, list) and isinstance(new, list) and new and isinstance(new[0], dict | list):
        for index, pair in enumerate(itertools.zip_longest(old, new)):
            yield from _differences((*path, index), *pair)
    elif old != new:
        yield Change(path, old, new)


def _apply(document: Any, change: Change) -> None:
    section, path = document, change.path
    if path[:2] == ("rotor", "bending_modes") and _is_format_1(document):
        path = ("rotor", "bending_mode", *path[3:])
    for part, inner in itertools.pairwise(path):
        if isinstance(part, str) and section.get(_key(section, part)) in (None, []):
            _add(section, part, CommentedSeq() if isinstance(inner, int) else CommentedMap())
        section = section[_key(section, part)]
    if change.new is None and change.key == "cautious":
        section[_key(section, "cautious")] = False  # and then its line goes, but not the comments that it holds
        return
    if change.new is None:
        section.pop(_key(section, path[-1]), None)
        return
    key, value = _key(section, path[-1]), _in_flow_style(change.new)
    if isinstance(key, str) and key not in section:
        _add(section, key, value)
    elif key == len(section):  # an item more
        if closing := _take_closing_comments(section):
            section.ca.items[key] = [CommentToken(f"\n{closing}", CommentMark(0)), None, None, None]
        section.append(value)
    else:
        section[key] = value


def _in_flow_style(value: Any) -> Any:
    """A line for each mode, and for each row of a matrix."""
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap({key: _in_flow_style(each) for key, each in value.items()})
    elif isinstance(value, list):
        styled = CommentedSeq(map(_in_flow_style, value))
    else:
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if not (isinstance(value, list) and isinstance(value[0], list)):
        styled.fa.set_flow_style()
    return styled


def _take_closing_comments(node: Any) -> str:
    """The lines that follow a list, which its last value holds after the comment on its own line."""
    if not (isinstance(node, CommentedMap | CommentedSeq) and node):
        return ""
    last = next(reversed(node)) if isinstance(node, dict) else len(node) - 1
    for token in node.ca.items.get(last, []):
        if isinstance(token, CommentToken):
            own, newline, closing = token.value.partition("\n")
            token.value = own + newline
            return str(closing)
    return _take_closing_comments(node[last])


def _add(section: Any, name: str, value: Any) -> None:
    """Not at the end, since the last key holds the blank line and the comments that follow its section."""
    following = _key(section, "axial") if name in ("upper", "lower") else next(reversed(section), "")
    if (key := _key(section, name)) in section or following not in section:
        section[key] = value
    else:
        section.insert(list(section).index(following), key, value)


def _key(section: Any, name: str | int) -> str | int:
    """As the file spells it."""
    return name if isinstance(name, int) else next((key for key in section if str(key).lower() == name), name)


def _is_format_1(document: Any) -> bool:
    return str(document[_key(document, "format_version")]) == "1"


def _fits_format_1(filed: Rig, found: Rig) -> bool:
    has_same_modes = len(found.rotor.bending_modes) == len(filed.rotor.bending_modes)
    return bool(found.radial and has_same_modes and not found.rotor.gyroscopic_matrix)


def _to_format_2(document: Any) -> None:
    document[_key(document, "format_version")] = 2
    rotor, housing = document[_key(document, "rotor")], document.get(_key(document, "housing"))
    if (key := _key(rotor, "bending_mode")) in rotor:
        place, mode = list(rotor).index(key), rotor.pop(key)
        rotor.insert(place, "bending_modes", CommentedSeq([mode] if mode else []))
        if comment := rotor.ca.items.pop(key, None):
            rotor.ca.items["bending_modes"] = comment
    if housing:
        mount = {name: housing.pop(_key(housing, name)) for name in ("frequency_hz", "damping_ratio")}
        housing.update({f"{group}_mount": dict(mount) for group in GROUPS})


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each)}" for key, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.7g}" if isinstance(value, float) else str(value).lower()
