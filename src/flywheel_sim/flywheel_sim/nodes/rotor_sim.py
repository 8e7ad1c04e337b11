"""Shakes the simulated rotor with imu/data, at whatever pace that is played. It speaks the bench link, in lockstep."""

import os

import numpy as np
from sensor_msgs.msg import Imu

from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.imu.resampling import IMU_PERIOD_NS, Resampler
from flywheel_control.link.udp import open_link
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import DISCOVERING, OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.recording.message_fields import imu_values, to_ns
from flywheel_control.units import RPM
from flywheel_msgs.msg import RotorState
from flywheel_sim.nodes.graph_wait import GRAPH, wait_for_graph
from flywheel_sim.runs.lockstep import LockstepBench, NoCommandError
from flywheel_sim.runs.recorded_motion import STEP_NS, RecordedMotion

_RESEND_TIME = 1.0  # s
_MOST_BEHIND = 150  # samples


class RotorSim(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("rotor_sim")
        rig = self.rig_setting()
        fastest = permitted_speed(rig) / RPM
        speed = self.setting("speed_rpm", min(rig.motor.nominal_speed_rpm, fastest), "The rotor's.", (0.0, fastest))
        self._motion, self._resampler = RecordedMotion(rig, speed * RPM), Resampler(STEP_NS)
        self._bench = LockstepBench(rig, self._motion.lead_in)
        listen = self.address_setting("listen", "from which to send frames.")
        self._link = open_link(listen, self.address_setting("peer", "of the bearing loop."), _RESEND_TIME)
        if (cpu := self.cpu_setting("to share with the bearing loop")) >= 0:
            os.sched_setaffinity(0, {cpu})
        self._waiting: list[tuple[int, tuple[float, ...]]] = []
        self._last_ns: int | None = None
        self._skipped = self._reported_skips = 0
        self._is_ready = False
        self._rotor_state = self.output(RotorState, "rotor/state")
        self.inputs.add(Imu, "imu/data", lambda imu: self._waiting.append((to_ns(imu.header.stamp), imu_values(imu))))
        self._bench.compile()
        self._resampler.add(np.empty(0, np.int64), np.empty((0, 6)))

    def run(self) -> int:
        wait_for_graph(self, set(GRAPH))
        try:
            self._catch_up()
            self._is_ready = True
            self.get_logger().info("The simulated rotor is at speed, and waits for samples.")
            while True:
                self.spin_once()
                if self._waiting:
                    self._take_samples()
                    self._catch_up()
        except NoCommandError as error:
            self.get_logger().error(str(error))
            return 3

    def _take_samples(self) -> None:
        """Behind a fast player it leaves samples out, and the processor to the classifier."""
        waiting, self._waiting = self._waiting, []
        self._skipped += max(len(waiting) - _MOST_BEHIND, 0)
        for stamp_ns, sample in waiting[-_MOST_BEHIND:]:
            if self._last_ns is None or stamp_ns != self._last_ns + IMU_PERIOD_NS:
                self._resampler = Resampler(STEP_NS)
                self._motion.bridge_to(np.array(sample))
            self._last_ns = stamp_ns
            self._motion.extend(self._resampler.add(np.array([stamp_ns]), np.array([sample])).samples)

    def _catch_up(self) -> None:
        self._bench.follow(self._motion.series, self._motion.start_ns)
        frames = self._bench.exchange_until(self._motion.known_until_ns, self._link)
        self._motion.forget_past()
        if len(frames) and self._rotor_state.get_subscription_count():
            self._rotor_state.publish(messages.rotor_state_message(frames[-1000:]))

    def diagnose(self) -> Diagnosis:
        is_behind, self._reported_skips = self._skipped > self._reported_skips, self._skipped
        values = {"ready": self._is_ready, "skipped_samples": self._skipped}
        if is_behind:
            return Diagnosis(
                WARN, "the recording plays faster than the rotor can be simulated; parts are left out", values
            )
        return Diagnosis(OK, "following imu/data" if self._is_ready else DISCOVERING, values)


def main() -> None:
    run_node(RotorSim)


if __name__ == "__main__":
    main()
