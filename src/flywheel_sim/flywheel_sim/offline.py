"""The closed loop without ROS or sockets, for training and evaluation: the same controller on the same bench."""

import numpy as np

from flywheel_control.compiled import Array, Record, compiled, new_record
from flywheel_control.controller import SAMPLE, answer, new_controller
from flywheel_control.mailbox import MAILBOX
from flywheel_control.rig import Rig
from flywheel_control.supervisor import Request
from flywheel_control.units import NS_PER_S
from flywheel_sim import bench as simulated_bench
from flywheel_sim.advice import Advice, Schedule, advice_for, deliver
from flywheel_sim.drive import BENCH_STREAM, Drive
from flywheel_sim.trace import new_trace, note_sample


def simulate(rig: Rig, drive: Drive, schedule: Schedule | None = None, *, plant: Rig | None = None) -> Array:
    """The trace of a run from the backup bearings, on fallback gains without a schedule.

    `plant` is the machine that is really there, if it differs from the rig file that the controller has.
    """
    trace = new_trace(drive.duration)
    _run(
        simulated_bench.new_bench(plant or rig, drive),
        drive.motion,
        drive.rng(BENCH_STREAM),
        new_controller(rig),
        new_record(MAILBOX, request=Request.LEVITATE, request_serial=1),
        new_record(SAMPLE),
        advice_for(rig, drive, schedule),
        round(drive.duration * NS_PER_S),
        trace,
    )
    return trace


@compiled
def _run(
    bench: Record,
    motion: Array,
    rng: np.random.Generator,
    controller: Record,
    mailbox: Record,
    sample: Record,
    advice: Advice,
    end_ns: int,
    trace: Array,
) -> None:
    advice_due_ns = 0
    while bench.time_ns < end_ns:
        if bench.time_ns >= advice_due_ns:
            advice_due_ns = deliver(advice, mailbox, bench.time_ns)
        simulated_bench.sense(bench, motion, rng, sample.frame)
        answer(controller, mailbox, sample, False)
        note_sample(trace, bench.time_ns, bench.rotor)
        simulated_bench.step(bench, motion, sample.command)
