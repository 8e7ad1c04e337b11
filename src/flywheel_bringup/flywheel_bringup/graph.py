"""The graph, described once. The launch files and the `flywheel` command both start it from here."""

import itertools
import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from flywheel_bringup.shipped import find
from flywheel_control.classifier import CLASSIFIER_FILE
from flywheel_control.config import InputError, load
from flywheel_control.loop_memory import private_folder, try_lock
from flywheel_control.network import SHIPPED_MODELS, Network
from flywheel_control.rig import Rig, load_rig
from flywheel_control.scheduler import SCHEDULER_FILE
from flywheel_control.udp import free_loopback_addresses
from flywheel_control.units import NS_PER_S
from flywheel_sim.drive import Drive
from flywheel_sim.offline import TOPIC_DELAY_NS
from flywheel_sim.run_setup import load_drive
from flywheel_sim.scenario import Scenario

LOOPS = ("direct", "topics")

_claimed_namespaces: list[IO[str]] = []  # locks, held for the life of the process


@dataclass(frozen=True)
class NodeSpec:
    name: str
    parameters: dict[str, str | float]
    package: str = "flywheel_control"

    @property
    def program(self) -> list[str]:
        """The interpreter that describes the graph also runs it, so nodes see the same packages."""
        return [sys.executable, "-m", f"{self.package}.nodes.{self.name}"]

    def command(self, namespace: str) -> list[str]:
        # ROS reads each value as YAML, of which JSON is a part. Quoted, a path stays text whatever is in it.
        values = [f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in self.parameters.items()]
        return [*self.program, "--ros-args", "-r", f"__ns:={namespace}", *(part for v in values for part in ("-p", v))]


@dataclass(frozen=True)
class Graph:
    namespace: str
    nodes: tuple[NodeSpec, ...]


@dataclass(frozen=True)
class Simulation:
    """The files of a simulated run, found and checked."""

    rig: Rig
    drive: Drive
    rig_file: Path
    scenario_file: Path
    vehicle_file: Path
    models: Path

    @classmethod
    def load(cls, scenario: str, rig: str = "reference", models: Path | None = None) -> "Simulation":
        rig_file, scenario_file = find("rig", rig), find("scenario", scenario)
        loaded_rig, vehicle = load_rig(rig_file), load(scenario_file, Scenario).vehicle
        try:
            vehicle_file = find("vehicle", vehicle, scenario_file.parent)
        except InputError as error:
            raise InputError(f"{scenario_file}: vehicle: {error}") from None
        drive = load_drive(scenario_file, vehicle_file, loaded_rig)
        return cls(loaded_rig, drive, rig_file, scenario_file, vehicle_file, checked_models(models))

    def graph(self, loop: str = "direct", namespace: str = "", result: Path | None = None) -> Graph:
        if loop not in LOOPS:
            raise InputError(f"loop: expected {' or '.join(LOOPS)}, found {loop!r}")
        bench, controller = (str(address) for address in free_loopback_addresses(2))
        # In lockstep the two take turns, and waking a thread on another core takes several times as long.
        cpus = sorted(os.sched_getaffinity(0))
        shared: dict[str, str | float] = {"rig": str(self.rig_file), "loop": loop, "cpu": cpus[os.getpid() % len(cpus)]}
        simulator: dict[str, str | float] = {
            "scenario": str(self.scenario_file),
            "vehicle": str(self.vehicle_file),
            "result": str(result or ""),
        }
        nodes = (
            NodeSpec("vehicle_sim", {**shared, **simulator, "listen": bench, "peer": controller}, "flywheel_sim"),
            *advisers(self.rig_file, self.models),
            NodeSpec(
                "bearing_controller",
                {
                    **shared,
                    "listen": controller,
                    "peer": bench,
                    "levitate": True,
                    "gains_delay_s": TOPIC_DELAY_NS / NS_PER_S,
                },
            ),
        )
        return Graph(claim_namespace(namespace, "/sim"), nodes)


def advisers(rig_file: Path, models: Path) -> tuple[NodeSpec, ...]:
    """The nodes that turn IMU samples into gains. The rotor stays up without any of them."""
    return (
        NodeSpec("imu_ingest", {}),
        NodeSpec("mode_classifier", {"models": str(models)}),
        NodeSpec("gain_scheduler", {"models": str(models), "rig": str(rig_file)}),
    )


def checked_models(folder: Path | None) -> Path:
    folder = (folder or SHIPPED_MODELS).resolve()
    Network(folder / CLASSIFIER_FILE, "classifier")
    Network(folder / SCHEDULER_FILE, "scheduler")
    return folder


def environment() -> dict[str, str]:
    """The variables to set for every node."""
    defaults = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",  # DDS would otherwise trust the whole subnet
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] {name}: {message}",
    }
    one_thread = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | one_thread


def claim_namespace(asked: str, default: str) -> str:
    """Two graphs in one namespace would feed each other's nodes. A second one on the default gets a numbered one."""
    if asked and not re.fullmatch(r"/?[A-Za-z]\w{0,60}(/[A-Za-z]\w{0,60}){0,2}", asked, re.ASCII):
        raise InputError(f"namespace: expected a ROS name such as {default}, found {asked!r}")
    numbered = (f"{default}_{number}" for number in itertools.count(2))
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    for namespace in ["/" + asked.lstrip("/")] if asked else itertools.chain([default], numbered):
        lock = (private_folder() / f"namespace-{domain}{namespace}".replace("/", "-")).open("w")
        if try_lock(lock):
            _claimed_namespaces.append(lock)
            return namespace
        lock.close()
    raise InputError(f"namespace: another graph is running in {asked}")
