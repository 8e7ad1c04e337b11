"""The values that a launch runs with: an argument if it is given, or else the parameter file's, or else the default."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from flywheel_bringup.graph import BENCH_NAMESPACE
from flywheel_bringup.health import Health
from flywheel_bringup.ros_launch.arguments import ARGUMENTS
from flywheel_bringup.ros_launch.params_file import ParamsFile, read_params_file
from flywheel_control.files.config import InputError

_CONTROL_NODES = ("bearing_controller", "imu_ingest", "mode_classifier", "gain_scheduler")


class Settings:
    def __init__(self, launch_file: str, given: Mapping[str, str], pushed_namespace: str = "") -> None:
        """An empty argument counts as not given."""
        self._arguments, self.given = ARGUMENTS[launch_file], {name: text for name, text in given.items() if text}
        # Where none is asked for, this ends in a slash, and the graph takes its default below it.
        asked = self.given.get("namespace", "")
        self.namespace = asked if asked.startswith("/") else f"{pushed_namespace.rstrip('/')}/{asked}"
        file = self._read_file(launch_file)
        self.own_parameters, self.notices = file.own, file.notices
        if "record" not in self.given | file.arguments:  # the file's section is for when there is a recorder
            file.arguments = {name: text for name, text in file.arguments.items() if not name.startswith("record_")}
        for name, text in file.arguments.items():
            if self.given.setdefault(name, text) != text:
                self.notices.append(f"{name}:={self.given[name]} overrides the {text} of params_file")
        for name, argument in self._arguments.items():
            if argument.choices and self[name] not in argument.choices:
                raise InputError(f"{name}: expected one of {', '.join(argument.choices)}; found {self.given[name]!r}")

    def __getitem__(self, name: str) -> str:
        text = self.given.get(name, self._arguments[name].default)
        if self._arguments[name].choices:
            return text.lower()
        if name.endswith("_topic"):
            return text
        return os.path.expanduser(text)  # noqa: PTH111 (the shell leaves the tilde of name:=~/file as it is)

    def required(self, name: str) -> str:
        if not self[name]:
            raise InputError(f"{name}:= is missing. {self._arguments[name].description}")
        return self[name]

    def switch(self, name: str) -> bool:
        return self[name] == "true"

    def path(self, name: str) -> Path | None:
        return Path(self[name]) if self[name] else None

    def number(self, name: str) -> float:
        try:
            if math.isfinite(value := float(self[name])):
                return value
        except ValueError:
            pass
        raise InputError(f"{name}: expected a number, found {self[name]!r}")

    def optional_number(self, name: str) -> float | None:
        return self.number(name) if self[name] else None

    def whole_number(self, name: str) -> int:
        if not (value := self.number(name)).is_integer():
            raise InputError(f"{name}: expected a whole number, found {self[name]!r}")
        return int(value)

    def _read_file(self, launch_file: str) -> ParamsFile:
        if (path := self.path("params_file")) is None:
            return ParamsFile()
        arguments, default = set(self._arguments), BENCH_NAMESPACE.strip("/")
        if launch_file == "replay":
            nodes, default = ["rotor_sim"], "replay"
            arguments.remove("loop")  # which is the player's there
        else:
            nodes = ["recorder", *(f"{kind}_health" for kind in Health.parse(self["health"], None).kinds)]
            if launch_file != "bench":
                nodes, default = [*nodes, "vehicle_sim"], "sim"
            else:
                nodes += ["bench_driver", *["imu_driver"] * (self["imu"].lower() not in ("link", "topic"))]
        namespace = self.namespace + default * self.namespace.endswith("/")
        return read_params_file(path, namespace, [*_CONTROL_NODES, *nodes], arguments)
