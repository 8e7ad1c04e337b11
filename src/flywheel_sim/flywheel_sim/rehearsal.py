"""The emulator wired straight to the controller, so that a timeline of requests and faults runs without sockets."""

import numpy as np

from flywheel_control import link
from flywheel_control.compiled import Array, Record, compiled
from flywheel_control.controller import answer
from flywheel_control.loops import TopicsLoop
from flywheel_control.rig import Rig
from flywheel_control.sample import SAMPLE
from flywheel_control.supervisor import State
from flywheel_sim.advice import Advice, deliver, new_advice
from flywheel_sim.drive import BENCH_STREAM, Drive
from flywheel_sim.emulator import MOST_DATAGRAMS, compose, finish, new_emulator, receive
from flywheel_sim.injection import parse_injections


class Rehearsal:
    def __init__(
        self, rig: Rig, drive: Drive, *faults: str, plant: Rig | None = None, advice: Advice | None = None
    ) -> None:
        self._advice = advice or new_advice()
        self.loop, self.emulator = TopicsLoop(rig), new_emulator(plant or rig, drive)
        self.observed, self.rotor = self.emulator.observed, self.emulator.bench.rotor
        self._period, self._motion, self._rng = rig.period, drive.motion, drive.rng(BENCH_STREAM)
        self._injections = parse_injections(list(faults), rig.period)

    @property
    def state(self) -> State:
        return State(self.loop.controller.supervisor.state)

    def run(self, seconds: float) -> Array:
        """The samples that the controller made in that time."""
        steps = round(seconds / self._period)
        samples, loop = np.zeros(steps * MOST_DATAGRAMS, SAMPLE), self.loop
        made = _run(
            self.emulator,
            self._motion,
            self._rng,
            self._injections,
            loop.controller,
            loop.mailbox,
            self._advice,
            steps,
            samples,
        )
        return samples[:made]


@compiled
def _run(
    emulator: Record,
    motion: Array,
    rng: np.random.Generator,
    injections: Array,
    controller: Record,
    mailbox: Record,
    advice: Advice,
    steps: int,
    samples: Array,
) -> int:
    frames, lengths = np.zeros(MOST_DATAGRAMS, link.SENSOR_FRAME), np.zeros(MOST_DATAGRAMS, np.int64)
    made = advice_due_ns = 0
    for _ in range(steps):
        if emulator.bench.time_ns >= advice_due_ns:
            advice_due_ns = deliver(advice, mailbox, emulator.bench.time_ns)
        for index in range(compose(emulator, motion, rng, injections, frames, lengths)):
            if lengths[index] == link.SENSOR_BYTES and frames[index].magic == link.SENSOR_MAGIC:
                samples[made].frame = frames[index]
                answer(controller, mailbox, samples[made], False)
                receive(emulator, samples[made].command)
                made += 1
        finish(emulator, motion, injections)
    return made
