"""A ROS parameter file, as the launch files take it.

The nodes never read it. A value that has a launch argument becomes that argument, so that it is checked, and the
launcher and all the nodes agree on it.
"""

import difflib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, StrictBool

from flywheel_control.files.config import InputError, Number, Section, read_yaml, validated
from flywheel_control.machine.mounting import body_from_sensor


def _checked_axes(axes: str) -> str:
    body_from_sensor(axes)
    return axes


class OwnParameters(Section):
    """Those that concern only their own node, which gets them as they are."""

    fixed_gains: Annotated[list[Number], Field(min_length=6, max_length=6)] | None = None
    imu_feedforward: StrictBool | None = None
    gains_delay_s: Annotated[Number, Field(ge=0, le=1)] | None = None
    axes: Annotated[str, AfterValidator(_checked_axes)] | None = None
    use_sim_time: StrictBool | None = None


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _launchers(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "")


# Each node's parameters, with the argument that each stands for. Without one, only the launcher may set it.
PARAMETERS = {
    "bearing_controller": {
        **_same("rig", "controller", "loop", "listen", "peer", "levitate", "cpu", "black_box", "black_box_mb"),
        **_same("fixed_gains", "imu_feedforward", "gains_delay_s"),
        **_launchers("levitate_ticket", "simulated"),
    },
    "imu_ingest": _same("rig", "axes"),
    "mode_classifier": _same("models"),
    "gain_scheduler": _same("rig", "models"),
    "imu_driver": {"device": "imu"},
    "bench_driver": _same("rig", "listen") | _launchers("publish_imu"),
    "vehicle_sim": _same("rig", "scenario", "loop", "listen", "peer", "cpu")
    | _launchers("vehicle", "wait_for", "result", "pieces"),
    "rotor_sim": _same("rig", "speed_rpm", "listen", "peer", "cpu"),
    "recorder": {
        **_same("rig", "listen"),
        **_launchers("prefix", "wait_for"),
        "bag": "record",
        "budget_mb": "record_mb",
        "every_sample": "record_all",
    },
    **{
        f"{kind}_health": {"rig": "rig", "models": "health_models", "state": f"{kind}_state"}
        for kind in ("motor", "battery", "fatigue")
    },
}
# These mean something else to other nodes, so they count only in a section that names the node.
_NEVER_BY_WILDCARD = {"imu", "record", "health_models", "motor_state", "battery_state", "fatigue_state", ""}


class _Entry(NamedTuple):
    pattern: str  # of the nodes' names
    values: dict[Any, Any]

    def names(self, node: str) -> bool:
        return self.pattern.rpartition("/")[2] == node

    def applies_to(self, node: str, namespace: str) -> bool:
        """As in ROS, except that a bare name means the node in our namespace."""
        wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
        parts = (wildcards.get(part, f"/{re.escape(part)}") for part in self.pattern.strip("/").split("/"))
        return self.pattern == node or re.fullmatch("".join(parts), f"{namespace}/{node}") is not None


@dataclass
class ParamsFile:
    arguments: dict[str, str] = field(default_factory=dict)
    own: dict[str, dict[str, Any]] = field(default_factory=dict)  # by node
    notices: list[str] = field(default_factory=list)


def read_params_file(path: Path, namespace: str, nodes: Collection[str], arguments: Collection[str]) -> ParamsFile:
    """What the file says to these nodes, under a launch file that has these arguments."""
    entries, result, unused = list(_entries(path, read_yaml(path) or {})), ParamsFile(), set()
    for node in nodes:
        own = {}
        for name, value in _values(path, entries, node, namespace).items():
            if (argument := PARAMETERS[node].get(name, "")) in arguments:
                text = _as_argument(f"{path}: {node}: {name}", value)
                if text and result.arguments.setdefault(argument, text) != text:
                    raise InputError(
                        f"{path}: {name} is both {result.arguments[argument]} and {text}; the nodes must agree on it"
                    )
            elif name in OwnParameters.model_fields:
                own[name] = value
            else:
                unused.add(name)
        result.own[node] = validated(own, OwnParameters, f"{path}: {node}").model_dump(exclude_none=True)
    if unused:
        result.notices.append(f"{path}: {', '.join(sorted(unused))}: not used, since this launch file sets its own")
    for entry in entries:
        last = entry.pattern.rpartition("/")[2]
        for node in difflib.get_close_matches(last, nodes, n=1, cutoff=0.9):
            if not any(each.names(node) and each.applies_to(node, namespace) for each in entries):
                result.notices.append(f"{path}: {entry.pattern} does not apply to {namespace}/{node}")
    return result


def _entries(path: Path, data: Any, pattern: str = "") -> Iterator[_Entry]:
    """A namespace may be a level of its own."""
    if not isinstance(data, dict):
        raise InputError(f"{path}: {pattern or 'the file'}: expected nodes' names, each with ros__parameters below it")
    for key, inner in data.items():
        if key != "ros__parameters":
            yield from _entries(path, inner, f"{pattern.rstrip('/')}/{str(key).lstrip('/')}" if pattern else str(key))
        elif pattern and isinstance(inner, dict | None):
            yield _Entry(pattern, inner or {})
        else:
            raise InputError(f"{path}: expected a node's name above ros__parameters, and names with values below it")


def _values(path: Path, entries: list[_Entry], node: str, namespace: str) -> dict[str, Any]:
    """A section that names the node wins over a wildcard, and its full name over `/**/name`."""
    known, values = PARAMETERS[node] | _same("use_sim_time"), {}
    for entry in sorted(entries, key=lambda entry: (entry.names(node), "*" not in entry.pattern)):
        for name, value in entry.values.items() if entry.applies_to(node, namespace) else ():
            if not entry.names(node):
                if known.get(name, "") not in _NEVER_BY_WILDCARD:
                    values[name] = value
            elif name not in known:
                usable = [each for each, argument in known.items() if argument]
                expected = difflib.get_close_matches(str(name), usable, n=1) or usable
                raise InputError(f"{path}: {node} has no parameter {name}; expected {', '.join(expected)}")
            elif not known[name]:
                raise InputError(f"{path}: {node}: only the launcher may set {name}")
            else:
                values[name] = value
    return values


def _as_argument(place: str, value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(f"{place}: expected a single value")
    return str(value).lower() if isinstance(value, bool) else str(value)
