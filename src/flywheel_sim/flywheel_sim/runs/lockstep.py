"""The simulated bench, stepped one frame and its command at a time."""

import socket
import time

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.link import udp
from flywheel_control.link.frames import (
    COMMAND_BYTES,
    COMMAND_DTYPE,
    COMMAND_MAGIC,
    SENSOR_DTYPE,
    CommandFrame,
    SensorFrame,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.driving.drive import BENCH_STREAM, Drive
from flywheel_sim.plant.bench import SimulatedBench, new_bench, run_core, sense, step
from flywheel_sim.plant.samples import BenchSample, note_after_step, note_before_step
from flywheel_sim.plant.trace import new_trace, note_sample

PATIENCE = 20.0  # s of wall time for one command


class NoCommandError(Exception):
    def __init__(self) -> None:
        super().__init__(f"the bearing loop has sent no command for {PATIENCE:g} s")


class LockstepBench:
    def __init__(self, rig: Rig, drive: Drive, kept_time: float = 0.0) -> None:
        """`kept_time` (s) is how far back `take_samples` can reach."""
        self._ring, self._taken = np.zeros(round(kept_time / rig.period), BenchSample.dtype), 0
        self.trace = new_trace(drive.duration)
        self._bench, self._motion, self._rng = new_bench(rig, drive, rig), drive.motion, drive.rng(BENCH_STREAM)
        self._frame = np.zeros(1, SENSOR_DTYPE)
        sense(self._bench, self._motion, self._rng, self._frame[0])
        run_core(self._bench, self._frame[0])

    @property
    def time_ns(self) -> int:
        return int(self._bench.time_ns)

    @property
    def frame(self) -> Array:
        """The frame that waits for its command, as a block of one."""
        return self._frame

    def compile(self) -> None:
        """Pay for compilation now, rather than in the first block."""
        _exchange(-1, self._bench, self._motion, self._rng, self._frame, self._frame[:0], self.trace, self._ring)

    def follow(self, motion: Array, start_ns: int) -> None:
        """Carry on with another series of motion, which begins at this bench time. The trace is then of no use."""
        self._motion, self._bench.drive_start_ns = motion, start_ns
        self.trace[-1]["samples"] = 0

    def apply(self, command: CommandFrame) -> None:
        _apply(self._bench, self._motion, self._rng, self._frame[0], command, self.trace, self._ring)

    def take_samples(self, end_ns: int) -> Array:
        """Those before a bench time that have not been taken yet."""
        first, self._taken = self._taken, -(-end_ns // int(self._bench.period_ns))
        return self._ring.take(np.arange(first, self._taken), mode="wrap")

    def exchange_until(self, end_ns: int, connection: socket.socket) -> Array:
        """Run over the bench link, and give the frames that got their command."""
        frames = np.zeros(max(-((self.time_ns - end_ns) // int(self._bench.period_ns)), 0), SENSOR_DTYPE)
        done, last_command = 0, time.monotonic()
        while True:
            bench = (self._bench, self._motion, self._rng, self._frame)
            exchanged = _exchange(connection.fileno(), *bench, frames[done:], self.trace, self._ring)
            done += exchanged
            if done == len(frames):
                return frames
            if exchanged:
                last_command = time.monotonic()
            elif time.monotonic() - last_command > PATIENCE:
                raise NoCommandError
            time.sleep(0.01)  # a closed port refuses at once


@compiled
def _apply(
    bench: SimulatedBench,
    motion: Array,
    rng: np.random.Generator,
    frame: SensorFrame,
    command: CommandFrame,
    trace: Array,
    ring: Array,
) -> None:
    note_sample(trace, bench.time_ns, bench.rotor)
    slot = bench.time_ns // bench.period_ns % max(len(ring), 1)
    if len(ring):
        note_before_step(ring[slot], bench, frame, command)
    step(bench, motion, command)
    if len(ring):
        note_after_step(ring[slot], bench)
    sense(bench, motion, rng, frame)
    run_core(bench, frame)


@compiled
def _exchange(
    descriptor: int,
    bench: SimulatedBench,
    motion: Array,
    rng: np.random.Generator,
    frame: Array,
    sent: Array,
    trace: Array,
    ring: Array,
) -> int:
    """Fill `sent` with frames that get their command. Returns how many, which is fewer if the socket timed out."""
    command = np.zeros(1, COMMAND_DTYPE)
    for count in range(len(sent)):
        udp.send(descriptor, frame)
        while True:
            length = udp.receive(descriptor, command, True)
            if length < 0:
                return count
            is_command = length == COMMAND_BYTES and command[0].magic == COMMAND_MAGIC
            if is_command and command[0].sequence == frame[0].sequence:
                break
        sent[count] = frame[0]
        _apply(bench, motion, rng, frame[0], command[0], trace, ring)
    return len(sent)
