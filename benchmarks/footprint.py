"""The bench graph's memory, processor time and start-up time, beside five bare rclpy nodes and another installation.

The graph has all its processes: the launcher, five nodes, the loop, its standby and the black box. The emulator runs in
lockstep, at no more than real time, and is not counted. Each graph is first run once, to fill its caches. A ratio is
taken within each turn, since a virtual machine's speed drifts from minute to minute.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.link.frames import ENABLE_AMPLIFIERS
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Scenario
from live import RIG, Player

SETTLING_TIME, MEASURED_TIME = 3.0, 6.0  # s of bench time, after the lift-off
BARE_NODE = "import os, rclpy; rclpy.init(); rclpy.spin(rclpy.create_node(f'bare_{os.getpid()}'))"
CRUISE = drive(Scenario(format_version=1, duration_s=60, speed_kmh=50, roughness="B"), shipped_vehicle("car1"), RIG)


class Footprint(NamedTuple):
    memory_mb: Counter[str]  # by process, as its proportional set size
    cores: Counter[str]
    first_command_s: float
    lift_off_s: float  # which a node asks for

    @property
    def totals(self) -> tuple[float, float, float, float]:
        return self.memory_mb.total(), self.cores.total(), self.first_command_s, self.lift_off_s


@contextlib.contextmanager
def started(*commands: list[str]) -> Iterator[str]:
    """Gives a state folder of their own, by which their detached processes are found too."""
    with tempfile.TemporaryDirectory() as folder:
        # Another installation has its own ROS wheels.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("_ROS_WHEELS", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "PYTHONPATH"))
        } | {"XDG_STATE_HOME": folder}
        launched = [subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) for command in commands]
        try:
            yield folder
        finally:
            for process in launched:
                process.send_signal(signal.SIGINT)
            for process in launched:
                process.wait()


def processes_of(folder: str) -> list[psutil.Process]:
    found = psutil.process_iter(["environ"])
    return [each for each in found if (each.info["environ"] or {}).get("XDG_STATE_HOME") == folder]


def name_of(process: psutil.Process) -> str:
    words = process.cmdline()
    if "-m" not in words:
        return "launcher" if "bench" in words else words[0].split()[0]
    module, first_argument = words[words.index("-m") + 1 :][:2]
    return first_argument if module.endswith("loop_process") else module.rpartition(".")[2]


def measure(command: Path) -> Footprint:
    listen, peer = free_loopback_addresses(2)
    player = Player(peer, listen, CRUISE, lockstep=True)
    time.sleep(3)  # for it to load its compiled code
    start = time.monotonic()
    with started([str(command), "bench", f"--listen={listen}", f"--peer={peer}", "--imu=link", "--levitate"]) as folder:
        while player.emulator.observed.samples < 2:
            time.sleep(0.01)
        first_command = time.monotonic() - start
        while not player.emulator.newest.flag_bits & ENABLE_AMPLIFIERS:
            time.sleep(0.01)
        lift_off = time.monotonic() - start
        player.wait_for(player.emulator.observed.samples + round(SETTLING_TIME / RIG.period))
        graph, first, cores, memory_mb = processes_of(folder), player.emulator.observed.samples, Counter(), Counter()
        before = [sum(each.cpu_times()[:2]) for each in graph]
        player.wait_for(first + round(MEASURED_TIME / RIG.period))
        bench_time = (player.emulator.observed.samples - first) * RIG.period
        for process, earlier in zip(graph, before, strict=True):
            cores[name_of(process)] += (sum(process.cpu_times()[:2]) - earlier) / bench_time
        for process in graph:
            memory_mb[name_of(process)] += process.memory_full_info().pss / 1e6
    player.stop()
    return Footprint(memory_mb, cores, first_command, lift_off)


def bare_memory_mb() -> float:
    with started(*[[sys.executable, "-c", BARE_NODE]] * 5) as folder:
        time.sleep(6)
        return sum(each.memory_full_info().pss for each in processes_of(folder)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="The `flywheel` command of another installation.")
    parser.add_argument("--turns", type=int, default=7)
    arguments = parser.parse_args()
    commands = {"This": Path(sys.executable).with_name("flywheel")}
    commands |= {"The other": arguments.beside} if arguments.beside else {}
    _, *turns = ({name: measure(each) for name, each in commands.items()} for _ in range(1 + arguments.turns))
    bare = bare_memory_mb()

    print("| Process |", " | ".join(f"{name}: MB | cores" for name in commands), "|")
    for process in sorted(turns[-1]["This"].cores):
        cells = (f"{each.memory_mb[process]:.0f} | {each.cores[process]:.3f}" for each in turns[-1].values())
        print(f"| {process} |", " | ".join(cells), "|")
    print(f"\nMedians of {len(turns)} turns. Five bare nodes take {bare:.0f} MB.")
    totals = {name: np.array([turn[name].totals for turn in turns]) for name in commands}
    for name, figures in totals.items():
        memory_mb, cores, first_command, lift_off = np.median(figures, axis=0)
        print(
            f"{name}: {memory_mb:.0f} MB, or {memory_mb / bare:.2f} times that; {cores:.3f} of a core; "
            f"the first command after {first_command:.2f} s, and the lift-off after {lift_off:.2f} s"
        )
    if arguments.beside:
        ratios = totals["This"] / totals["The other"]
        for name, each in zip(("memory", "processor time", "first command", "lift-off"), ratios.T, strict=True):
            print(f"Ratio of the {name}: {np.median(each):.3f}, from {each.min():.2f} to {each.max():.2f}")


if __name__ == "__main__":
    main()
