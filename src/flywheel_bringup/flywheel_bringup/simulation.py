"""The graph against the simulator."""

import os
from dataclasses import dataclass
from pathlib import Path

from flywheel_bringup.graph import (
    BENCH_NAMESPACE,
    Graph,
    NodeSpec,
    Parameters,
    checked_models,
    claim_namespace,
    scheduling_nodes,
)
from flywheel_bringup.health import Health
from flywheel_bringup.own_control import check_control, chosen_rig, files_for_nodes
from flywheel_bringup.recording import BagOptions
from flywheel_bringup.shipped import find_drive_files
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.drive import Drive
from flywheel_sim.runs.node_inputs import TOPIC_DELAY_NS
from flywheel_sim.runs.setup import load_drive

LOOPS = ("direct", "topics")


@dataclass(frozen=True)
class Simulation:
    """The files of a simulated run, found and checked."""

    rig: Rig
    drive: Drive
    rig_file: Path
    own_control: Parameters  # of bearing_controller
    scenario_file: Path
    vehicle_file: Path
    models: Path

    @classmethod
    def load(
        cls,
        scenario: str,
        rig_name: str = "reference",
        models: Path | None = None,
        controller: Path | None = None,
        gains: str | None = None,
    ) -> "Simulation":
        rig, (scenario_file, vehicle_file) = chosen_rig(rig_name, controller, gains), find_drive_files(scenario)
        check_control(rig)
        drive = load_drive(scenario_file, vehicle_file, rig)
        return cls(rig, drive, *files_for_nodes(rig, rig_name), scenario_file, vehicle_file, checked_models(models))

    def graph(
        self,
        loop: str = "direct",
        namespace: str = "",
        result: Path | None = None,
        record: BagOptions | None = None,
        health: Health | None = None,
        pieces: Path | None = None,
    ) -> Graph:
        if loop not in LOOPS:
            raise InputError(f"loop: expected {' or '.join(LOOPS)}, found {loop!r}")
        bench, controller = simulated_loop(self.rig_file, loop)
        bench |= {"scenario": str(self.scenario_file), "vehicle": str(self.vehicle_file), "result": str(result or "")}
        bench["pieces"] = str(pieces or "")
        control = (
            *scheduling_nodes(self.rig_file, self.models),
            NodeSpec(
                "bearing_controller", controller | self.own_control | {"gains_delay_s": TOPIC_DELAY_NS / NS_PER_S}
            ),
        )
        ring = str(controller["listen"]) if loop == "direct" else ""
        others = (
            *control,
            *(record.nodes(self.rig_file, ring, wait_for=[node.name for node in control]) if record else ()),
        )
        simulator = NodeSpec("vehicle_sim", bench | {"wait_for": [node.name for node in others]}, "flywheel_sim")
        return Graph(
            claim_simulated_namespace(namespace, "/sim"),
            (simulator, *others, *(health.nodes(self.rig_file) if health else [])),
        )


def simulated_loop(rig_file: Path, loop: str) -> tuple[Parameters, Parameters]:
    """The parameters that join a simulated bench and its bearing_controller."""
    bench, controller = (str(address) for address in free_loopback_addresses(2))
    # In lockstep the two take turns, and waking a thread on another core takes several times as long.
    cpus = sorted(os.sched_getaffinity(0))
    shared: Parameters = {"rig": str(rig_file), "loop": loop, "cpu": cpus[os.getpid() % len(cpus)]}
    return (
        shared | {"listen": bench, "peer": controller},
        shared | {"listen": controller, "peer": bench, "levitate": True, "simulated": True},
    )


def claim_simulated_namespace(asked: str, default: str) -> str:
    if asked.lstrip("/") == BENCH_NAMESPACE.lstrip("/"):
        raise InputError(f"namespace: {BENCH_NAMESPACE} is kept for a real bench")
    return claim_namespace(asked, default)
