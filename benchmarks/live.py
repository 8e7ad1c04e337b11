"""What the live benchmarks share: a bench graph and an emulator on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.link.udp import Address, open_link
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.real_time import LOOP_PRIORITY, raise_priority
from flywheel_sim.driving.drive import BENCH_STREAM, Drive
from flywheel_sim.emulation.emulator import Emulator, new_emulator
from flywheel_sim.emulation.emulator_link import play
from flywheel_sim.emulation.injection import parse_injections
from independent_plant import Exchange

RIG = load_rig(find("rig", "reference"))
_SLACK, _PATIENCE = 0.001, 10.0  # s
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="101")


@contextlib.contextmanager
def cores_awake() -> Iterator[None]:
    """What the kernel's `idle=poll` does: a sleeping core, above all a virtual one, can take milliseconds to wake."""
    spin = ["setpriv", "--pdeathsig", "KILL", "chrt", "--idle", "0", "sh", "-c", "while :; do :; done"]
    spinners = [subprocess.Popen(["taskset", "--cpu-list", str(cpu), *spin]) for cpu in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@contextlib.contextmanager
def bench_graph(listen: Address, peer: Address, *options: str) -> Iterator[tuple[subprocess.Popen[bytes], LoopMemory]]:
    command = [
        Path(sys.executable).with_name("flywheel"),
        "bench",
        f"--listen={listen}",
        f"--peer={peer}",
        "--imu=link",
    ]
    with tempfile.TemporaryDirectory() as box:
        environment = os.environ | {"XDG_STATE_HOME": box}  # for the black box, and so that no run inherits a fault
        graph = subprocess.Popen([*command, "--levitate", *options], stdout=sys.stderr, env=environment)
        try:
            while (memory := LoopMemory.attach(listen)) is None:
                assert graph.poll() is None
                time.sleep(0.1)
            time.sleep(8)  # for the other nodes to finish starting
            yield graph, memory
        finally:
            graph.send_signal(signal.SIGINT)
            graph.wait()


@contextlib.contextmanager
def lockstep_graph(rig: Rig, *options: str) -> Iterator[tuple[Exchange, LoopMemory]]:
    """For the independent plant. Frames go no faster than real time, so that the topics have their real delay."""
    listen, peer = free_loopback_addresses(2)
    with bench_graph(listen, peer, *options) as (_, memory), socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(peer)
        link.connect(listen)
        link.settimeout(_PATIENCE)
        due = time.monotonic()

        def exchange(frame: bytes) -> bytes:
            nonlocal due
            due = max(due + rig.period, time.monotonic() - _SLACK)  # no racing to catch up
            if (ahead := due - time.monotonic()) > _SLACK:
                time.sleep(ahead)
            link.send(frame)
            return link.recv(64)

        try:
            yield exchange, memory
        finally:
            memory.mailbox.quit = True  # no more frames will come, so there is no spin-down to wait for


class Player:
    """The emulator, in a thread of this process."""

    def __init__(
        self, listen: Address, peer: Address, drive: Drive, *, lockstep: bool, timed: int = 0, cpu: int = -1
    ) -> None:
        self.emulator: Emulator = new_emulator(RIG, drive, RIG)
        self.round_trips_ns: Array = np.zeros(timed, np.int64)
        self.real_time = False

        def run() -> None:
            with open_link(listen, peer, 0.2) as link:
                for duration in (-np.inf, np.inf):  # the first call compiles
                    arguments = (drive.motion, drive.rng(BENCH_STREAM), parse_injections([], RIG.period), duration)
                    play(link.fileno(), self.emulator, *arguments, lockstep, self.round_trips_ns)
                    if cpu >= 0:
                        os.sched_setaffinity(0, {cpu})
                    self.real_time = raise_priority(LOOP_PRIORITY - 1)

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()

    def wait_for(self, samples: int) -> None:
        while self.emulator.observed.samples < samples:
            time.sleep(0.1)

    def stop(self) -> None:
        self.emulator.quit = True
        self._thread.join()
