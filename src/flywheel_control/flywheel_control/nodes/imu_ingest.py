"""imu/data_raw in; imu/data out, checked and at an even rate."""

from sensor_msgs.msg import Imu

from flywheel_control.imu import Resampler
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.messages import imu_message, imu_sample, to_ns


class ImuIngest(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("imu_ingest")
        self._resampler = Resampler()
        self._recent_samples = 0
        self._message = Imu()
        self._output = self.output(Imu, "imu/data")
        self.inputs.add(Imu, "imu/data_raw", self._on_sample)

    def _on_sample(self, message: Imu) -> None:
        for stamp_ns, sample in self._resampler.add(to_ns(message.header.stamp), imu_sample(message)):
            self._output.publish(imu_message(stamp_ns, sample, self._message))
            self._recent_samples += 1

    def diagnose(self) -> Diagnosis:
        flowing, self._recent_samples = self._recent_samples > 0, 0
        level, message = (OK, "samples are arriving") if flowing else (WARN, "no usable IMU samples")
        return Diagnosis(level, message, dict(self._resampler.counts))


def main() -> None:
    run_node(ImuIngest)


if __name__ == "__main__":
    main()
