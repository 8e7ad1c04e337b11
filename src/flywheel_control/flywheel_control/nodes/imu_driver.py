"""Publishes a WT901 or WT901BLE on a serial port as imu/data_raw."""

import time

from sensor_msgs.msg import Imu

from flywheel_control.imu.serial_driver import SerialImu
from flywheel_control.nodes.base import ERROR, OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_control.recording.message_fields import SENSOR_FRAME
from flywheel_control.units import NS_PER_S

_SLOW = 100  # Hz


class ImuDriver(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("imu_driver")
        self._imu = SerialImu(self.required_setting("device", "The serial port, best as /dev/serial/by-id/NAME."))
        self._output, self._imu_bytes = self.output(Imu, "imu/data_raw"), ImuWriter(SENSOR_FRAME)
        self._newest_ns = 0

    def run(self) -> int:
        told = self._imu.problem
        while True:
            for stamp_ns, sample in self._imu.read():
                self._newest_ns = stamp_ns
                self._output.publish(self._imu_bytes(stamp_ns, sample.tolist()))
            if self._imu.problem != told:
                told = self._imu.problem
                self.get_logger().info(f"{self._imu.device}: {f'{told}; trying again' if told else 'connected'}")
            self.spin_once(0)

    def diagnose(self) -> Diagnosis:
        imu, rate = self._imu, round(1 / self._imu.stamper.period)
        values: dict[str, object] = {
            "model": "WT901BLE" if imu.is_ble else "WT901",
            "connections": imu.connections,
            "skipped_bytes": imu.parser.skipped_bytes,
            "stale_samples": imu.stamper.stale_samples,
        }
        if imu.problem:
            return Diagnosis(ERROR, f"{imu.device}: {imu.problem}", values)
        if self._newest_ns:
            values |= {"rate_hz": rate, "sample_age_s": round((time.time_ns() - self._newest_ns) / NS_PER_S, 3)}
        if rate < _SLOW and imu.is_ble:
            return Diagnosis(WARN, f"only {rate} Hz: set the WT901BLE to 200 Hz with WitMotion's own software", values)
        if rate < _SLOW:
            return Diagnosis(WARN, f"only {rate} Hz: switch the IMU off and on, so that its new settings apply", values)
        return Diagnosis(OK, "samples are arriving", values)


def main() -> None:
    run_node(ImuDriver)


if __name__ == "__main__":
    main()
