"""imu/data and vehicle/speed in; driving_mode out, and vehicle/speed_sampled for a recording."""

import math

from geometry_msgs.msg import TwistStamped

from flywheel_control.imu.vehicle_speed import SpeedIntake
from flywheel_control.inference.classifier import Classification, ModeClassifier
from flywheel_control.inference.mode_features import CLASSIFIER_PERIOD_NS, load_compiled_code
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.window import Backlog, is_due
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.imu_bytes import ImuFields
from flywheel_control.nodes.messages import header, speed_message, vehicle_speed_fields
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
        self._intake, self._validated_speed, self._speed_message = SpeedIntake(), math.nan, TwistStamped()
        self._output = self.output(DrivingMode, "driving_mode")
        self._sampled_speed = self.output(TwistStamped, SAMPLED_SPEED_TOPIC)
        self._speed_input = SpeedInput.of_readings(self, self._intake.add)
        self._backlog = Backlog(CLASSIFIER_PERIOD_NS)
        self.inputs.add_imu("imu/data", self._on_sample)

    def _on_sample(self, imu: ImuFields) -> None:
        speed = self._intake.at(imu.stamp_ns)
        if self._sampled_speed.get_subscription_count():
            self._sampled_speed.publish(speed_message(imu.stamp_ns, speed, self._speed_message))
        for run in self._backlog.add(imu.stamp_ns, imu.sample, speed):
            self._publish(self._classifier.add(*run))

    def _publish(self, found: Classification) -> None:
        for index, mode in enumerate(found.modes):
            self._recent_mode, state = Mode(mode).label, self._classifier.features.filter_state
            self._validated_speed = float(found.speeds[index])
            self._output.publish(
                DrivingMode(
                    header=header(found.stamps_ns[index]),
                    mode=int(mode),
                    name=self._recent_mode,
                    probabilities=found.probabilities[index],
                    samples=int(state[0]),
                    filter_state=state.tolist() if is_due(found.stamps_ns[index], NS_PER_S) else [],
                    **vehicle_speed_fields(self._validated_speed),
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
