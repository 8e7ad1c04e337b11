"""imu/data and vehicle/speed in; driving_mode out, and vehicle/speed_sampled for a recording."""

import math

from geometry_msgs.msg import TwistStamped

from flywheel_control.imu.pairing import Vector
from flywheel_control.imu.vehicle_speed import SpeedIntake
from flywheel_control.inference.classifier import Classification, ModeClassifier
from flywheel_control.inference.mode_features import CLASSIFIER_PERIOD_NS, load_compiled_code
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.window import Backlog, is_due
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.cdr import Writer
from flywheel_control.nodes.imu_bytes import imu_reader
from flywheel_control.nodes.messages import speed_bytes, vehicle_speed_fields
from flywheel_control.nodes.speed_input import SpeedInput
from flywheel_control.recording.message_fields import SAMPLED_SPEED_TOPIC
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import DrivingMode


class ModeClassifierNode(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("mode_classifier")
        self._classifier = ModeClassifier(self.models_setting())
        load_compiled_code()
        self._recent_mode: str | None = None
        self._intake, self._validated_speed = SpeedIntake(), math.nan
        self._output, self._writer = self.output(DrivingMode, "driving_mode"), Writer(DrivingMode)
        self._sampled_speed, self._is_recorded = self.output(TwistStamped, SAMPLED_SPEED_TOPIC), True
        self._speed_input = SpeedInput.of_readings(self, self._intake.add)
        self._backlog = Backlog(CLASSIFIER_PERIOD_NS)
        self.inputs.add_fields(imu_reader(), "imu/data", self._on_sample)

    def _on_sample(self, stamp_ns: int, force: Vector, rate: Vector) -> None:
        speed = self._intake.at(stamp_ns)
        if self._is_recorded:
            self._sampled_speed.publish(speed_bytes(stamp_ns, speed))
        for run in self._backlog.add(stamp_ns, force + rate, speed):
            self._publish(self._classifier.add(*run))
            self._is_recorded = self._sampled_speed.get_subscription_count() > 0

    def _publish(self, found: Classification) -> None:
        features = self._classifier.features
        for stamp_ns, mode, probabilities, speed in zip(*(column.tolist() for column in found), strict=True):
            self._recent_mode, self._validated_speed = Mode(mode).label, speed
            self._output.publish(
                self._writer.serialized(
                    stamp_ns,
                    mode=mode,
                    name=self._recent_mode,
                    probabilities=probabilities,
                    samples=features.samples,
                    filter_state=features.filter_state.tolist() if is_due(stamp_ns, NS_PER_S) else (),
                    **vehicle_speed_fields(speed),
                )
            )

    def diagnose(self) -> Diagnosis:
        mode, self._recent_mode = self._recent_mode, None
        source = self._speed_input
        problem = self._speed_problem() if mode else "there are no IMU samples"
        values = {"vehicle_speed": f"not in use: {problem}" if problem else "in use", "speed_topic": source.topic}
        if not mode:
            return Diagnosis(WARN, "no IMU samples", values)
        # The speed is optional, so its absence is a warning only where there should be one.
        if problem and (source.is_remapped or source.wrong_type or self._intake.readings):
            return Diagnosis(WARN, f"{mode}; the vehicle's speed is not in use: {problem}", values)
        return Diagnosis(OK, mode, values)

    def _speed_problem(self) -> str | None:
        if not math.isnan(self._validated_speed):
            return None
        if wrong_type := self._speed_input.wrong_type:
            return f"its type is {wrong_type}; expected TwistStamped or Odometry"
        return self._intake.problem or "the IMU has not confirmed it"


def main() -> None:
    run_node(ModeClassifierNode)


if __name__ == "__main__":
    main()
