"""The simulated rotor, shaken by a recording with the gains that the networks request for it."""

import math

import numpy as np

from flywheel_control.core.faults import labels
from flywheel_control.imu.resampling import EvenSamples
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.plant.trace import ROW
from flywheel_sim.runs.node_inputs import Schedule, joined, new_node_inputs
from flywheel_sim.runs.offline import OfflineRun
from flywheel_sim.runs.recorded_motion import RecordedMotion
from flywheel_sim.runs.result import RunPiece
from flywheel_tools.replay.stretches import Stretch
from flywheel_tools.reports.fault_log import FaultLog


class RotorReplay:
    def __init__(self, rig: Rig, rotor_speed: float, fault_log: FaultLog) -> None:
        self._rig, self._rotor_speed, self._fault_log = rig, rotor_speed, fault_log
        # The recording stands for the true motion, which the rig's own IMU would report this much later.
        self._imu_delay_ns = round((rig.imu.latency_s + 1 / (2 * math.pi * rig.imu.bandwidth_hz)) * NS_PER_S)
        self._faults, self._lift_offs = 0, 0
        self._lift_off()

    def run(self, stretch: Stretch, schedule: Schedule | None) -> tuple[float, Array, RunPiece]:
        """The start (s) of the trace, the trace, and every sample, in the time of the recording."""
        if stretch.follows_gap or self._run.time_ns == 0:
            self._motion.bridge_to(stretch.motion[0])
            self._run.advance(self._motion.series, self._motion.start_ns, self._node_inputs, self._motion.next_ns)
        to_bench_ns = self._motion.next_ns - stretch.start_ns
        shift_ns = round(stretch.start * NS_PER_S) - self._motion.next_ns
        start = (self._run.time_ns + shift_ns) / NS_PER_S
        self._motion.extend(stretch.motion)
        self._pass_node_inputs(stretch.imu, schedule, to_bench_ns + self._imu_delay_ns)
        end_ns = max(self._motion.known_until_ns, self._run.time_ns)
        rows, statuses, samples = self._run.advance_sampled(
            self._motion.series, self._motion.start_ns, self._node_inputs, end_ns
        )
        self._motion.forget_past()

        if latched := int(self._run.status().faults.latched):
            self._faults, self._lift_offs = self._faults | latched, self._lift_offs + 1
            self.finish()
            self._lift_off()
        times, status_times = (samples["time_ns"] + shift_ns) / NS_PER_S, start + np.arange(len(rows)) * ROW
        mode_times, modes = (np.array([getattr(span, key) for span in stretch.modes]) for key in ("start", "mode"))
        return start, rows, RunPiece(times, samples, status_times, statuses, mode_times, modes)

    def finish(self) -> None:
        """At the end of a run."""
        self._fault_log.add(self._run.status().faults)

    @property
    def faults(self) -> list[str]:
        """Those that have latched."""
        return labels(self._faults)

    def notices(self) -> list[str]:
        if not self._faults:
            return []
        return [
            f"The loop latched {', '.join(self._fault_log.latched)}, and a real one would have landed. "
            "To judge the rest of the drive, the rotor was lifted and spun up again within seconds. "
            f"Times that happened: {self._lift_offs}."
        ]

    def _lift_off(self) -> None:
        self._motion = RecordedMotion(self._rig, self._rotor_speed)
        self._run, self._node_inputs = OfflineRun(self._rig, self._motion.lead_in), new_node_inputs()

    def _pass_node_inputs(self, imu: EvenSamples, schedule: Schedule | None, shift_ns: int) -> None:
        shifted = EvenSamples(imu.stamps_ns + shift_ns, imu.samples, imu.completed_ns + shift_ns)
        gains = schedule and Schedule(schedule.stamps_ns + shift_ns, schedule.gains)
        self._node_inputs = joined(
            self._node_inputs, new_node_inputs(gains, shifted if self._rig.imu.axes_confirmed else None)
        )
