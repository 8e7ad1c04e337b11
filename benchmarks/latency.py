"""Frame-to-command latency at 10 kHz with the whole graph running, beside a bare compiled echo and the topics loop.

The loop and the echo are timed over the same seconds, with the same client and the same priority.
"""

import argparse
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import rclpy

from flywheel_bringup.graph import NodeSpec
from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.link import udp
from flywheel_control.link.frames import COMMAND_DTYPE, COMMAND_MAGIC, SENSOR_DTYPE
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import FlywheelNode
from flywheel_control.records import Array
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.runtime.real_time import LOOP_PRIORITY, lock_memory, raise_priority
from flywheel_msgs.msg import BearingCommand, RotorState
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Scenario
from live import RIG, Player, bench_graph

SAMPLES = 300_000
CPU = 0  # the loop, the echo and their clients, as a bench's interrupt and its loop would share a core


def echo_forever(descriptor: int) -> None:
    frame, command = np.zeros(1, SENSOR_DTYPE), np.zeros(1, COMMAND_DTYPE)
    command[0].magic = COMMAND_MAGIC
    while True:
        if udp.receive(descriptor, frame, True) > 0:
            command[0].sequence = frame[0].sequence
            udp.send(descriptor, command)


def echo(listen: udp.Address, peer: udp.Address) -> None:
    compiled = numba.njit("void(int64)")(echo_forever)
    connection = udp.open_link(listen, peer, 1.0)
    os.sched_setaffinity(0, {CPU})
    lock_memory()
    raise_priority(LOOP_PRIORITY)
    compiled(connection.fileno())


def topics_round_trips(count: int) -> Array:
    spec = NodeSpec("bearing_controller", {"rig": str(find("rig", "reference")), "loop": "topics", "levitate": True})
    with subprocess.Popen(spec.program("/latency").command) as controller:
        rclpy.init(args=["--ros-args", "-r", "__ns:=/latency"])
        node, answers, times = FlywheelNode("client"), [], []
        states = node.output(RotorState, "rotor/state")
        node.inputs.add(BearingCommand, "bearing/command", answers.append)
        frame = np.zeros(1, SENSOR_DTYPE)
        while len(times) < count + 100:
            frame["sequence"], frame["time_ns"] = frame["sequence"] + 1, frame["time_ns"] + 100_000
            message, start = messages.rotor_state_message(frame), time.perf_counter_ns()
            states.publish(message)
            node.inputs.handle(0.5)
            if answers:
                times.append(time.perf_counter_ns() - start)
                answers.clear()
        controller.send_signal(signal.SIGINT)
        rclpy.shutdown()
    return np.array(times[100:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--watched", action="store_true", help="With the panel, a recorder and the health nodes too.")
    if not parser.parse_args().watched:
        measure()
        return
    command = [Path(sys.executable).with_name("flywheel"), "monitor", "--namespace=/flywheel"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, env=os.environ | {"QT_QPA_PLATFORM": "offscreen"}) as panel,
    ):
        try:
            measure(f"--record={folder}/bag", "--health=all", f"--fatigue-state={folder}/fatigue.yaml")
        finally:
            panel.terminate()


def measure(*options: str) -> None:
    loop, loop_peer, echoer, echo_peer = free_loopback_addresses(4)
    cruise = drive(Scenario(format_version=1, duration_s=120, speed_kmh=50), shipped_vehicle("car1"), RIG)
    echo_process = multiprocessing.get_context("spawn").Process(target=echo, args=(echoer, echo_peer), daemon=True)
    echo_process.start()
    with bench_graph(loop, loop_peer, f"--cpu={CPU}", *options) as (_, memory):
        direct = Player(loop_peer, loop, cruise, lockstep=True, timed=SAMPLES + 30_000, cpu=CPU)
        bare = Player(echo_peer, echoer, cruise, lockstep=True, timed=SAMPLES + 30_000, cpu=CPU)
        direct.wait_for(SAMPLES + 30_000)
        bare.wait_for(SAMPLES + 30_000)
        bare.stop()
        assert not memory.samples(memory.written - 1, memory.written)["fallback"][0], "the graph was not at work"
        topics = topics_round_trips(5000)
        print(f"Real-time priority: {memory.published.real_time}. Locked memory: {memory.published.memory_locked}.\n")
    direct.stop()
    echo_process.kill()

    rows = {
        "Bare echo": bare.round_trips_ns[-SAMPLES:],
        "Direct loop": direct.round_trips_ns[-SAMPLES:],
        "Topics loop": topics,
    }
    echo_median, echo_tail = np.percentile(rows["Bare echo"], [50, 99.9])
    print("| Path | Median (µs) | 99.9 % (µs) | Median / echo | 99.9 % / echo |\n|---|---|---|---|---|")
    for name, times in rows.items():
        median, tail = np.percentile(times, [50, 99.9])
        print(
            f"| {name} | {median / 1e3:.1f} | {tail / 1e3:.0f} | {median / echo_median:.2f} | {tail / echo_tail:.2f} |"
        )
    print(f"\nThe topics loop's median is {np.median(topics) / np.median(rows['Direct loop']):.0f} times the direct's.")


if __name__ == "__main__":
    main()
