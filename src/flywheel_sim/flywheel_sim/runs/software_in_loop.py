"""Software in the loop: the emulator wired to the control step, so that requests and faults play without sockets."""

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.sample import Sample
from flywheel_control.core.step import control_step
from flywheel_control.core.supervisor import State
from flywheel_control.link.frames import SENSOR_BYTES, SENSOR_DTYPE, SENSOR_MAGIC
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_sim.driving.drive import BENCH_STREAM, Drive
from flywheel_sim.emulation.emulator import MOST_DATAGRAMS, Emulator, compose, finish, new_emulator, receive
from flywheel_sim.emulation.injection import parse_injections
from flywheel_sim.runs.node_inputs import NodeInputs, deliver, new_node_inputs

_SOCKET_FRAMES = 256  # that Linux queues by default


class SoftwareInLoop:
    def __init__(
        self,
        rig: Rig,
        drive: Drive,
        *faults: str,
        plant: Rig | None = None,
        node_inputs: NodeInputs | None = None,
        plain: bool = False,
    ) -> None:
        self._node_inputs = node_inputs or new_node_inputs()
        self.loop, self.emulator = TopicsLoop(rig), new_emulator(plant or rig, drive, None if plain else rig)
        self.observed, self.rotor = self.emulator.observed, self.emulator.bench.rotor
        self._period, self._motion, self._rng = rig.period, drive.motion, drive.rng(BENCH_STREAM)
        self._injections = parse_injections(list(faults), rig.period)

    @property
    def state(self) -> State:
        return State(self.loop.status().state)

    def stall(self, seconds: float) -> None:
        """The bench goes on while the loop does not. The loop then finds the oldest frames waiting."""
        waiting = np.zeros(_SOCKET_FRAMES, Sample.dtype)
        count = _stall(self.emulator, self._motion, self._rng, self._injections, round(seconds / self._period), waiting)
        _catch_up(self.loop.core, self.loop.mailbox, waiting[:count])

    def run(self, seconds: float) -> Array:
        """The samples that the loop made in that time."""
        steps = round(seconds / self._period)
        samples, loop = np.zeros(steps * MOST_DATAGRAMS, Sample.dtype), self.loop
        bench = (self.emulator, self._motion, self._rng, self._injections)
        made = _run(*bench, loop.core, loop.mailbox, self._node_inputs, steps, samples)
        return samples[:made]


@compiled
def _stall(
    emulator: Emulator, motion: Array, rng: np.random.Generator, injections: Array, steps: int, waiting: Array
) -> int:
    frames, lengths = np.zeros(MOST_DATAGRAMS, SENSOR_DTYPE), np.zeros(MOST_DATAGRAMS, np.int64)
    count = 0
    for _ in range(steps):
        if compose(emulator, motion, rng, injections, frames, lengths) and count < len(waiting):
            waiting[count].frame = frames[0]
            count += 1
        finish(emulator, motion, injections)
    return count


@compiled
def _catch_up(loop: ControlLoop, mailbox: Mailbox, waiting: Array) -> None:
    for index in range(len(waiting)):
        control_step(loop, mailbox, waiting[index], True)


@compiled
def _run(
    emulator: Emulator,
    motion: Array,
    rng: np.random.Generator,
    injections: Array,
    loop: ControlLoop,
    mailbox: Mailbox,
    node_inputs: NodeInputs,
    steps: int,
    samples: Array,
) -> int:
    frames, lengths = np.zeros(MOST_DATAGRAMS, SENSOR_DTYPE), np.zeros(MOST_DATAGRAMS, np.int64)
    made = node_inputs_due_ns = 0
    for _ in range(steps):
        if emulator.bench.time_ns >= node_inputs_due_ns:
            node_inputs_due_ns = deliver(node_inputs, mailbox, emulator.bench.time_ns)
        for index in range(compose(emulator, motion, rng, injections, frames, lengths)):
            if lengths[index] == SENSOR_BYTES and frames[index].magic == SENSOR_MAGIC:
                samples[made].frame = frames[index]
                control_step(loop, mailbox, samples[made], False)
                receive(emulator, samples[made].command)
                made += 1
        finish(emulator, motion, injections)
    return made
