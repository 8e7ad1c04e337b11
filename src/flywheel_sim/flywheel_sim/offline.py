"""The closed loop without ROS or sockets, for training, evaluation and replay, with the live one's controller."""

import numpy as np

from flywheel_control.compiled import Array, Record, compiled, new_record
from flywheel_control.controller import answer, new_controller
from flywheel_control.mailbox import MAILBOX
from flywheel_control.rig import Rig
from flywheel_control.sample import SAMPLE
from flywheel_control.supervisor import Request
from flywheel_control.units import NS_PER_S
from flywheel_sim import bench as simulated_bench
from flywheel_sim.advice import Advice, Schedule, advice_for, deliver
from flywheel_sim.drive import BENCH_STREAM, Drive
from flywheel_sim.trace import ROW_NS, STATUS, new_trace, note_sample


def simulate(rig: Rig, drive: Drive, schedule: Schedule | None = None, *, plant: Rig | None = None) -> Array:
    """The trace of a run from the backup bearings, on fallback gains without a schedule.

    `plant` is the machine that is really there, if it differs from the rig file that the controller has.
    """
    run = OfflineRun(rig, drive, plant)
    return run.advance(drive.motion, 0, advice_for(rig, drive, schedule), round(drive.duration * NS_PER_S))[0]


class OfflineRun:
    def __init__(self, rig: Rig, drive: Drive, plant: Rig | None = None) -> None:
        self._bench, self._rng = simulated_bench.new_bench(plant or rig, drive), drive.rng(BENCH_STREAM)
        self._mailbox = new_record(MAILBOX, request=Request.LEVITATE, request_serial=1)
        self.controller = new_controller(rig)
        self.time_ns = 0

    def advance(self, motion: Array, motion_start_ns: int, advice: Advice, end_ns: int) -> tuple[Array, Array]:
        """Run on to a bench time. Gives the trace from where it was, and a status for each of its rows."""
        trace = new_trace((end_ns - self.time_ns) / NS_PER_S)
        statuses, self._bench.drive_start_ns = np.zeros(len(trace), STATUS), motion_start_ns
        loop = (self.controller, self._mailbox, new_record(SAMPLE), advice)
        _run(self._bench, motion, self._rng, *loop, self.time_ns, end_ns, trace, statuses)
        self.time_ns = end_ns
        return trace, statuses


@compiled
def _run(
    bench: Record,
    motion: Array,
    rng: np.random.Generator,
    controller: Record,
    mailbox: Record,
    sample: Record,
    advice: Advice,
    start_ns: int,
    end_ns: int,
    trace: Array,
    statuses: Array,
) -> None:
    advice_due_ns = 0
    for row, status in enumerate(statuses):
        while bench.time_ns < min(start_ns + (row + 1) * ROW_NS, end_ns):
            if bench.time_ns >= advice_due_ns:
                advice_due_ns = deliver(advice, mailbox, bench.time_ns)
            simulated_bench.sense(bench, motion, rng, sample.frame)
            answer(controller, mailbox, sample, False)
            note_sample(trace, bench.time_ns - start_ns, bench.rotor)
            simulated_bench.step(bench, motion, sample.command)
        for group in range(3):
            status.gains[group, 0], status.gains[group, 1] = sample.gains[group, 0], sample.gains[group, 1]
        status.fallback, status.source = sample.fallback, sample.source
