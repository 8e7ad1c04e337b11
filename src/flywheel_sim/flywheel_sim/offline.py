"""The closed loop without ROS or sockets, for training and evaluation: the same controller on the same bench."""

from dataclasses import dataclass

import numpy as np

from flywheel_control.compiled import Array, Record, compiled, new_record
from flywheel_control.controller import MAILBOX, SAMPLE, answer, new_controller
from flywheel_control.law import GAINS_SHAPE
from flywheel_control.rig import Rig
from flywheel_control.supervisor import Request
from flywheel_control.units import NS_PER_S
from flywheel_sim import bench as simulated_bench
from flywheel_sim.drive import BENCH_STREAM, Drive
from flywheel_sim.trace import new_trace, note_sample

# From an IMU sample's stamp until gains made from it reach the loop: three topics, a network and the mailbox. The
# live simulation pays exactly the same, however busy the machine is.
TOPIC_DELAY_NS = 5_000_000


@dataclass(frozen=True)
class Schedule:
    """Requests for gains [request, group, term], with the stamps of the IMU samples that they were made from."""

    stamps_ns: Array
    gains: Array

    @classmethod
    def fixed(cls, gains: Array, duration: float) -> "Schedule":
        stamps_ns = np.arange(0, round(duration * NS_PER_S), NS_PER_S // 50)
        return cls(stamps_ns, np.broadcast_to(gains, (len(stamps_ns), *GAINS_SHAPE)))


def simulate(rig: Rig, drive: Drive, schedule: Schedule | None = None, *, plant: Rig | None = None) -> Array:
    """The trace of a run from the backup bearings, on fallback gains without a schedule.

    `plant` is the machine that is really there, if it differs from the rig file that the controller has.
    """
    schedule = schedule or Schedule(np.empty(0, np.int64), np.empty((0, *GAINS_SHAPE)))
    trace = new_trace(drive.duration)
    _run(
        simulated_bench.new_bench(plant or rig, drive),
        drive.motion,
        drive.rng(BENCH_STREAM),
        new_controller(rig),
        new_record(MAILBOX, request=Request.LEVITATE, request_serial=1),
        new_record(SAMPLE),
        schedule.stamps_ns.astype(np.int64) + TOPIC_DELAY_NS,
        np.array(schedule.gains, float),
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
    arrivals_ns: Array,
    gains: Array,
    end_ns: int,
    trace: Array,
) -> None:
    arrived = 0
    while bench.time_ns < end_ns:
        while arrived < len(arrivals_ns) and arrivals_ns[arrived] <= bench.time_ns:
            mailbox.gains[:] = gains[arrived]
            mailbox.gains_serial += 1
            arrived += 1
        simulated_bench.sense(bench, motion, rng, sample.frame)
        answer(controller, mailbox, sample, False)
        note_sample(trace, bench.time_ns, bench.rotor)
        simulated_bench.step(bench, motion, sample.command)
