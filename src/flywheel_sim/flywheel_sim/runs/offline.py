"""The closed loop without ROS or sockets, for training, evaluation and replay, with the live one's control step."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.sample import Sample
from flywheel_control.core.status import Status, status_of
from flywheel_control.core.step import control_step
from flywheel_control.core.supervisor import Request
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.machine.axes import GROUP_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.drive import BENCH_STREAM, Drive
from flywheel_sim.plant import bench as simulated_bench
from flywheel_sim.plant.bench import SimulatedBench
from flywheel_sim.plant.samples import BenchSample, note_after_step, note_before_step
from flywheel_sim.plant.trace import ROW, ROW_NS, ControlStatus, new_trace, note_sample
from flywheel_sim.runs.node_inputs import NodeInputs, Schedule, deliver, node_inputs_for
from flywheel_sim.runs.result import RunPiece

_PART_ROWS = 2000  # of the trace, in one compiled call
_NO_SAMPLES = np.zeros(0, BenchSample.dtype)
_designing = threading.Lock()  # or each thread of a suite designs the same rig, before the first has cached it


def simulate(rig: Rig, drive: Drive, schedule: Schedule | None = None, *, plant: Rig | None = None) -> Array:
    """The trace of a run from the backup bearings, on fallback gains without a schedule.

    `plant` is the machine that is really there, if it differs from the rig file that the loop has.
    """
    run = OfflineRun(rig, drive, plant)
    return run.advance(drive.motion, 0, node_inputs_for(rig, drive, schedule), round(drive.duration * NS_PER_S))[0]


class OfflineRun:
    def __init__(self, rig: Rig, drive: Drive, plant: Rig | None = None) -> None:
        with _designing:
            self._bench, self.core = simulated_bench.new_bench(plant or rig, drive, rig), new_control_loop(rig)
        self._rng = drive.rng(BENCH_STREAM)
        self._mailbox = Mailbox(request=Request.LEVITATE, request_serial=1)
        self.time_ns = 0
        self._drawer = ThreadPoolExecutor(1)
        self._next_noise = self._drawer.submit(np.empty, (0, self._bench.noise_count))

    def status(self) -> Status:
        return status_of(self.core, self._mailbox)

    def pieces(
        self, drive: Drive, node_inputs: NodeInputs, mode_times: Array, modes: Array
    ) -> Iterator[tuple[Array, RunPiece]]:
        """A whole drive, 10 s at a time: the trace and every sample. The detected modes are only passed on."""
        end_ns = round(drive.duration * NS_PER_S)
        while self.time_ns < end_ns:
            start, until_ns = self.time_ns / NS_PER_S, min(self.time_ns + _PART_ROWS * ROW_NS, end_ns)
            trace, statuses, samples = self.advance_sampled(drive.motion, 0, node_inputs, until_ns)
            status_times = start + np.arange(len(trace)) * ROW
            yield trace, RunPiece(samples["time_ns"] / NS_PER_S, samples, status_times, statuses, mode_times, modes)

    def advance_sampled(
        self, motion: Array, motion_start_ns: int, node_inputs: NodeInputs, end_ns: int
    ) -> tuple[Array, Array, Array]:
        """Like `advance`, and also gives every sample."""
        samples = np.empty(max(-((self._bench.time_ns - end_ns) // self._bench.period_ns), 0), BenchSample.dtype)
        return *self.advance(motion, motion_start_ns, node_inputs, end_ns, samples), samples

    def advance(
        self, motion: Array, motion_start_ns: int, node_inputs: NodeInputs, end_ns: int, samples: Array = _NO_SAMPLES
    ) -> tuple[Array, Array]:
        """Run on to a bench time. Gives the trace from where it was, and a status for each of its rows."""
        trace = new_trace((end_ns - self.time_ns) / NS_PER_S)
        statuses, self._bench.drive_start_ns = np.zeros(len(trace), ControlStatus.dtype), motion_start_ns
        loop = (self.core, self._mailbox, Sample(), node_inputs)
        first_ns = self._bench.time_ns
        motion = np.ascontiguousarray(motion)  # Numba would compile the whole loop again for another memory layout
        for first in range(0, len(trace), _PART_ROWS):
            rows, start_ns = slice(first, first + _PART_ROWS), self.time_ns + first * ROW_NS
            remaining_ns = min(start_ns + _PART_ROWS * ROW_NS, end_ns) - self._bench.time_ns
            noise = self._take_noise(-(-remaining_ns // self._bench.period_ns))
            unfilled = samples[(self._bench.time_ns - first_ns) // self._bench.period_ns :]
            _run(self._bench, motion, noise, *loop, start_ns, end_ns, trace[rows], statuses[rows], unfilled)
        self.time_ns = end_ns
        return trace, statuses

    def _take_noise(self, samples: int) -> Array:
        """Drawing it takes a tenth of the time, so on a long run another thread draws the next part's meanwhile."""
        noise = self._topped_up(self._next_noise.result(), samples)
        self._next_noise = self._drawer.submit(self._topped_up, noise[samples:], samples * (self._bench.time_ns > 0))
        return noise

    def _topped_up(self, noise: Array, samples: int) -> Array:
        if len(noise) >= samples:
            return noise
        more = self._rng.standard_normal((samples - len(noise), self._bench.noise_count))
        return np.concatenate([noise, more]) if len(noise) else more


@compiled
def _run(
    bench: SimulatedBench,
    motion: Array,
    noise: Array,
    loop: ControlLoop,
    mailbox: Mailbox,
    sample: Sample,
    node_inputs: NodeInputs,
    start_ns: int,
    end_ns: int,
    trace: Array,
    statuses: Array,
    samples: Array,
) -> None:
    step = due_ns = 0
    for row, status in enumerate(statuses):
        while bench.time_ns < min(start_ns + (row + 1) * ROW_NS, end_ns):
            if bench.time_ns >= due_ns:
                due_ns = deliver(node_inputs, mailbox, bench.time_ns)
            simulated_bench.sense_with(bench, motion, noise[step], sample.frame)
            simulated_bench.run_core(bench, sample.frame)
            control_step(loop, mailbox, sample, False)
            note_sample(trace, bench.time_ns - start_ns, bench.rotor)
            if step < len(samples):
                note_before_step(samples[step], bench, sample.frame, sample.command)
            simulated_bench.step(bench, motion, sample.command)
            if step < len(samples):
                note_after_step(samples[step], bench)
            step += 1
        for group in range(GROUP_COUNT):
            status.gains[group, 0], status.gains[group, 1] = sample.gains[group, 0], sample.gains[group, 1]
        status.fallback, status.source = sample.fallback, sample.source
