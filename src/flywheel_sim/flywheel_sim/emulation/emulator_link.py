"""Runs the emulator over a real socket: free-running as hardware does, or in lockstep."""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.link import udp
from flywheel_control.link.frames import COMMAND_BYTES, COMMAND_DTYPE, SENSOR_BYTES, SENSOR_DTYPE
from flywheel_control.memory_fence import fence
from flywheel_control.records import Array
from flywheel_control.runtime.real_time import now_ns, sleep_until
from flywheel_sim.driving.drive import BENCH_STREAM, Drive
from flywheel_sim.emulation.emulator import (
    MOST_DATAGRAMS,
    Emulator,
    compose,
    drive_time,
    finish,
    has_met_deadline,
    receive,
)
from flywheel_sim.emulation.injection import parse_injections

_RETRY_NS = 5_000_000
_LONGEST_CATCH_UP_NS = 50_000_000  # in lockstep
_SHORTEST_SLEEP_NS = 1_000_000  # in lockstep; sleeping after each sample would cost more than the sample


def compile_play(emulator: Emulator, drive: Drive) -> None:
    play(
        -1,
        emulator,
        drive.motion,
        drive.rng(BENCH_STREAM),
        parse_injections([], 1),
        -math.inf,
        False,
        np.zeros(0, np.int64),
    )


@compiled
def play(
    descriptor: int,
    emulator: Emulator,
    motion: Array,
    rng: np.random.Generator,
    injections: Array,
    duration: float,
    lockstep: bool,
    round_trips_ns: Array,
) -> None:
    """Until the drive has lasted `duration`, or `emulator.quit`. In lockstep, the first round trips are timed."""
    frames, lengths = np.zeros(MOST_DATAGRAMS, SENSOR_DTYPE), np.zeros(MOST_DATAGRAMS, np.int64)
    command, clock, observed = np.zeros(1, COMMAND_DTYPE), np.zeros(2, np.int64), emulator.observed
    raw = frames.view(np.uint8).reshape(MOST_DATAGRAMS, -1)
    deadline_ns = now_ns(clock)
    while not emulator.quit and drive_time(emulator) < duration:
        count = compose(emulator, motion, rng, injections, frames, lengths)
        sent_ns = now_ns(clock)
        for index in range(count):
            udp.send(descriptor, raw[index, : lengths[index]])
        if lockstep and count and lengths[0] == SENSOR_BYTES:
            _wait_for_command(descriptor, emulator, raw[0], command, clock)
            if observed.samples < len(round_trips_ns):
                round_trips_ns[observed.samples] = now_ns(clock) - sent_ns
            deadline_ns = max(deadline_ns, now_ns(clock) - _LONGEST_CATCH_UP_NS)
        elif not lockstep:
            observed.longest_own_stall = max(observed.longest_own_stall, (sent_ns - deadline_ns) * 1e-9)

        # Hardware's clock does not stop for a busy computer, so a late emulator catches up.
        deadline_ns += emulator.bench.period_ns
        if not lockstep or deadline_ns > now_ns(clock) + _SHORTEST_SLEEP_NS:
            sleep_until(deadline_ns, clock)
        while not lockstep and _take_command(descriptor, emulator, command, False):
            pass
        finish(emulator, motion, injections)
        fence()


@compiled
def _wait_for_command(descriptor: int, emulator: Emulator, datagram: Array, command: Array, clock: Array) -> None:
    while not (has_met_deadline(emulator) or emulator.quit):
        if not _take_command(descriptor, emulator, command, True):
            sleep_until(now_ns(clock) + _RETRY_NS, clock)  # a closed port refuses at once
            udp.send(descriptor, datagram)
            fence()


@compiled
def _take_command(descriptor: int, emulator: Emulator, command: Array, wait: bool) -> bool:
    length = udp.receive(descriptor, command, wait)
    if length == COMMAND_BYTES:
        receive(emulator, command[0])
    return length >= 0
