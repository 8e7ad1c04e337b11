"""imu/data, driving_mode and bearing/status in; bearing/gains out."""

import math
from collections import deque

from flywheel_control.imu.pairing import Vector
from flywheel_control.inference.live_scheduler import LiveScheduler
from flywheel_control.inference.modes import Mode
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.cdr import Reader, Writer
from flywheel_control.nodes.imu_bytes import imu_reader
from flywheel_control.nodes.messages import vehicle_speed_fields
from flywheel_control.recording.message_fields import REQUEST_FIELDS
from flywheel_msgs.msg import BearingGains, BearingStatus, DrivingMode

_MODE_LIFETIME_NS = 500_000_000


class GainSchedulerNode(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("gain_scheduler")
        self._scheduler = LiveScheduler(self.models_setting())
        self._modes: deque[tuple[int, int, float]] = deque(maxlen=50)  # each with its stamp and the vehicle's speed
        self._speed: float | None = None
        self._scheduling = False
        self._mismatch = self._scheduler.mismatch(self.rig_setting())
        if self._mismatch:
            self.get_logger().warning(self._mismatch)
            return
        self._output, self._writer = self.output(BearingGains, "bearing/gains"), Writer(BearingGains)
        mode_fields = Reader(DrivingMode, "mode", "has_vehicle_speed", "vehicle_speed")
        self.inputs.add_fields(mode_fields, "driving_mode", self._on_mode, wakes=False)
        self.inputs.add_fields(Reader(BearingStatus, "rotor_speed"), "bearing/status", self._on_status, wakes=False)
        self.inputs.add_fields(imu_reader(), "imu/data", self._on_sample)

    def _on_mode(self, stamp_ns: int, mode: int, has_vehicle_speed: bool, vehicle_speed: float) -> None:
        if mode < len(Mode):
            self._modes.appendleft((stamp_ns, mode, vehicle_speed if has_vehicle_speed else math.nan))

    def _on_status(self, _: int, rotor_speed: float) -> None:
        self._speed = rotor_speed

    def _on_sample(self, stamp_ns: int, force: Vector, rate: Vector) -> None:
        if self._speed is None or not self._scheduler.take(stamp_ns, force + rate):
            return
        mode, vehicle_speed = self._mode_before(stamp_ns)
        gains = self._scheduler.request(mode, self._speed, vehicle_speed)
        self._writer.set(**dict(zip(REQUEST_FIELDS, gains, strict=True)), **vehicle_speed_fields(vehicle_speed))
        record = {"mode": mode, "rotor_speed": self._speed, "unbroken_samples": self._scheduler.unbroken}
        self._output.publish(self._writer.serialized(stamp_ns, **record))
        self._scheduling = True

    def _mode_before(self, stamp_ns: int) -> tuple[int, float]:
        """With the vehicle's speed. A mode with this very stamp may still be on its way, so it never counts."""
        for mode_ns, mode, vehicle_speed in self._modes:
            if 0 < stamp_ns - mode_ns < _MODE_LIFETIME_NS:
                return mode, vehicle_speed
        return Mode.CRUISE, math.nan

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
