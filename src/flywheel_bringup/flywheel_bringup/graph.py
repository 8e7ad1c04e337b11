"""The graph, described once. The launch files and the `flywheel` command both start it from here."""

import itertools
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from flywheel_control.files.config import InputError
from flywheel_control.inference.classifier import CLASSIFIER_FILE
from flywheel_control.inference.network import SHIPPED_MODELS, Network
from flywheel_control.inference.scheduler import SCHEDULER_FILE
from flywheel_control.recording.message_fields import SPEED_TOPIC
from flywheel_control.runtime.discovery import discovery_environment
from flywheel_control.runtime.locks import claim_for_life
from flywheel_control.runtime.processes import Lifetime, ProcessOwner, Program

BENCH_NAMESPACE = "/flywheel"

Parameters = dict[str, str | float | list[str]]


@dataclass(frozen=True)
class NodeSpec:
    name: str
    parameters: Parameters
    package: str = "flywheel_control"
    remappings: dict[str, str] = field(default_factory=dict)

    @property
    def module(self) -> str:
        return f"{self.package}.nodes.{self.name}"

    def program(self, namespace: str, discovery: str = "localhost") -> Program:
        # ROS reads each value as YAML, of which JSON is a part. Quoted, a path stays text whatever is in it.
        values = [f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in self.parameters.items()]
        rules = [f"{old}:={new}" for old, new in {"__ns": namespace, **self.remappings}.items()]
        options = [*(("-r", rule) for rule in rules), *(("-p", value) for value in values)]
        arguments = ["--ros-args", *itertools.chain(*options)]
        return Program(self.module, arguments, Lifetime.ENDS_WITH_OWNER, environment(discovery))


@dataclass(frozen=True)
class Graph:
    namespace: str
    nodes: tuple[NodeSpec, ...]
    discovery: str = "localhost"

    def processes(self) -> ProcessOwner:
        """Where `ros2 launch` is not used."""
        return ProcessOwner({node.name: node.program(self.namespace, self.discovery) for node in self.nodes})


def speed_remapping(topic: str | None) -> dict[str, str]:
    """For a node that reads the vehicle's speed."""
    return {SPEED_TOPIC: topic} if topic else {}


def scheduling_nodes(
    rig_file: Path, models: Path, axes: str | None = None, imu_topic: str | None = None, speed_topic: str | None = None
) -> tuple[NodeSpec, ...]:
    """The nodes that turn IMU samples into gains. The rotor stays up without any of them."""
    return (
        NodeSpec(
            "imu_ingest",
            {"rig": str(rig_file), **({"axes": axes} if axes else {})},
            remappings={"imu/data_raw": imu_topic} if imu_topic else {},
        ),
        NodeSpec("mode_classifier", {"models": str(models)}, remappings=speed_remapping(speed_topic)),
        NodeSpec("gain_scheduler", {"models": str(models), "rig": str(rig_file)}),
    )


def checked_models(folder: Path | None) -> Path:
    folder = Path(os.path.realpath(folder or SHIPPED_MODELS))
    Network(folder / CLASSIFIER_FILE, "classifier")
    Network(folder / SCHEDULER_FILE, "scheduler")
    return folder


def environment(discovery: str = "localhost") -> dict[str, str]:
    """The variables to set for every node."""
    return {
        **discovery_environment(discovery),
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": os.environ.get(
            "RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{severity}] {name}: {message}"
        ),
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    }


def check_ros_name(what: str, name: str) -> str:
    if len(name) > 150 or not re.fullmatch(r"/?[A-Za-z]\w*(/[A-Za-z]\w*)*", name, re.ASCII):
        raise InputError(f"{what}: expected a ROS name such as /front/unit_1, found {name!r}")
    return name


def claim_namespace(asked: str, default: str) -> str:
    """Two graphs in one namespace would feed each other's nodes. A second one on the default gets a numbered one.

    If `asked` ends in a slash, the default goes below it.
    """
    name = "/" + check_ros_name("namespace", asked.removesuffix("/")).lstrip("/") if asked.strip("/") else ""
    numbered = itertools.chain([name + default], (f"{name}{default}_{number}" for number in itertools.count(2)))
    for namespace in [name] if name and not asked.endswith("/") else numbered:
        if claim_for_life(f"namespace-{os.environ.get('ROS_DOMAIN_ID') or 0}{namespace}"):
            return namespace
    raise InputError(f"namespace: another graph is running in {asked}")
