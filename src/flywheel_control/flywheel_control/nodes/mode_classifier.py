"""imu/data in; driving_mode out."""

from sensor_msgs.msg import Imu

from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.window import is_due
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.recording.message_fields import imu_block
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import DrivingMode


class ModeClassifierNode(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("mode_classifier")
        self._classifier = ModeClassifier(self.models_setting())
        self._classifier.compile()
        self._recent_mode: str | None = None
        self._output = self.output(DrivingMode, "driving_mode")
        self.inputs.add(Imu, "imu/data", self._on_sample)

    def _on_sample(self, message: Imu) -> None:
        for stamp_ns, mode, probabilities, _ in zip(*self._classifier.add(*imu_block(message)), strict=True):
            self._recent_mode, state = Mode(mode).label, self._classifier.features.filter_state
            self._output.publish(
                DrivingMode(
                    header=message.header,
                    mode=int(mode),
                    name=self._recent_mode,
                    probabilities=probabilities,
                    samples=int(state[0]),
                    filter_state=state.tolist() if is_due(stamp_ns, NS_PER_S) else [],
                )
            )

    def diagnose(self) -> Diagnosis:
        mode, self._recent_mode = self._recent_mode, None
        return Diagnosis(OK, mode, {}) if mode else Diagnosis(WARN, "no IMU samples", {})


def main() -> None:
    run_node(ModeClassifierNode)


if __name__ == "__main__":
    main()
