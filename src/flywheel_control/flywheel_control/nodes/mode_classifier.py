"""imu/data in; driving_mode out."""

from sensor_msgs.msg import Imu

from flywheel_control.classifier import ModeClassifier
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.messages import imu_sample, to_ns
from flywheel_msgs.msg import DrivingMode


class ModeClassifierNode(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("mode_classifier")
        self._classifier = ModeClassifier(self.models_setting())
        self._recent_mode: str | None = None
        self._output = self.output(DrivingMode, "driving_mode")
        self.inputs.add(Imu, "imu/data", self._on_sample)

    def _on_sample(self, message: Imu) -> None:
        if answer := self._classifier.add(to_ns(message.header.stamp), imu_sample(message)):
            self._recent_mode = answer.mode.label
            self._output.publish(
                DrivingMode(
                    header=message.header,
                    mode=int(answer.mode),
                    name=answer.mode.label,
                    probabilities=answer.probabilities,
                )
            )

    def diagnose(self) -> Diagnosis:
        mode, self._recent_mode = self._recent_mode, None
        return Diagnosis(OK, mode, {}) if mode else Diagnosis(WARN, "no IMU samples", {})


def main() -> None:
    run_node(ModeClassifierNode)


if __name__ == "__main__":
    main()
