"""imu/data, driving_mode and bearing/status in; bearing/gains out."""

import math
from collections import deque

from flywheel_control.inference.modes import Mode
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS, GainScheduler
from flywheel_control.inference.window import Backlog
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.imu_bytes import ImuFields
from flywheel_control.nodes.messages import header, request_message, vehicle_speed_fields
from flywheel_control.recording.message_fields import to_ns, validated_speed
from flywheel_msgs.msg import BearingGains, BearingStatus, DrivingMode

_MODE_LIFETIME_NS = 500_000_000


class GainSchedulerNode(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("gain_scheduler")
        self._scheduler = GainScheduler(self.models_setting())
        self._modes: deque[tuple[int, int, float]] = deque(maxlen=50)  # each with its stamp and the vehicle's speed
        self._speed: float | None = None
        self._scheduling = False
        self._mismatch = self._scheduler.mismatch(self.rig_setting())
        if self._mismatch:
            self.get_logger().warning(self._mismatch)
            return
        self._output = self.output(BearingGains, "bearing/gains")
        self.inputs.add(DrivingMode, "driving_mode", self._on_mode, wakes=False)
        self.inputs.add(BearingStatus, "bearing/status", self._on_status, wakes=False)
        self._backlog = Backlog(SCHEDULER_PERIOD_NS)
        self.inputs.add_imu("imu/data", self._on_sample)

    def _on_mode(self, message: DrivingMode) -> None:
        if message.mode < len(Mode):
            self._modes.appendleft((to_ns(message.header.stamp), message.mode, validated_speed(message)))

    def _on_status(self, message: BearingStatus) -> None:
        self._speed = message.rotor_speed

    def _on_sample(self, imu: ImuFields) -> None:
        if self._speed is None:
            return
        stamp_ns = imu.stamp_ns
        # A mode with this very stamp may still be on its way, so it never counts.
        earlier = (each for each in self._modes if 0 < stamp_ns - each[0] < _MODE_LIFETIME_NS)
        _, mode, vehicle_speed = next(earlier, (0, int(Mode.CRUISE), math.nan))
        for run in self._backlog.add(stamp_ns, imu.sample, mode, self._speed, vehicle_speed):
            for gains in self._scheduler.add(*run)[1]:  # only for this sample, since the earlier ones were not due
                self._scheduling = True
                record = {"mode": mode, "rotor_speed": self._speed, "unbroken_samples": self._scheduler.window.unbroken}
                record |= vehicle_speed_fields(vehicle_speed)
                self._output.publish(request_message(gains, header=header(stamp_ns), **record))

    def diagnose(self) -> Diagnosis:
        scheduling, self._scheduling = self._scheduling, False
        if scheduling:
            return Diagnosis(OK, "scheduling", {})
        return Diagnosis(
            WARN, self._mismatch or "no gains: IMU samples are missing or frozen, or bearing/status is missing", {}
        )


def main() -> None:
    run_node(GainSchedulerNode)


if __name__ == "__main__":
    main()
