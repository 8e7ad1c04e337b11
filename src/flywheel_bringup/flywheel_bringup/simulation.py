"""The graph against the simulator."""

import os
from dataclasses import dataclass
from pathlib import Path

from flywheel_bringup.graph import BENCH_NAMESPACE, Graph, NodeSpec, advisers, checked_models, claim_namespace
from flywheel_bringup.shipped import find, find_drive_files
from flywheel_control.config import InputError
from flywheel_control.rig import Rig, load_rig
from flywheel_control.udp import free_loopback_addresses
from flywheel_control.units import NS_PER_S
from flywheel_sim.advice import TOPIC_DELAY_NS
from flywheel_sim.drive import Drive
from flywheel_sim.run_setup import load_drive

LOOPS = ("direct", "topics")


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
        rig_file, (scenario_file, vehicle_file) = find("rig", rig), find_drive_files(scenario)
        loaded_rig = load_rig(rig_file)
        drive = load_drive(scenario_file, vehicle_file, loaded_rig)
        return cls(loaded_rig, drive, rig_file, scenario_file, vehicle_file, checked_models(models))

    def graph(self, loop: str = "direct", namespace: str = "", result: Path | None = None) -> Graph:
        if loop not in LOOPS:
            raise InputError(f"loop: expected {' or '.join(LOOPS)}, found {loop!r}")
        if namespace.strip("/") == BENCH_NAMESPACE.strip("/"):
            raise InputError(f"namespace: {BENCH_NAMESPACE} is kept for a real bench")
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
                    "simulated": True,
                    "gains_delay_s": TOPIC_DELAY_NS / NS_PER_S,
                },
            ),
        )
        return Graph(claim_namespace(namespace, "/sim"), nodes)
