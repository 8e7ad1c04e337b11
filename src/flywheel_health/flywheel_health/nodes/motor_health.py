"""motor/telemetry in; health/motor out. A motor that stays too hot has the rotor spun down and landed."""

import math
import time

import numpy as np
from rclpy.task import Future
from std_srvs.srv import Trigger

from flywheel_control.nodes.base import ERROR, OK, WARN, run_node
from flywheel_control.recording.message_fields import to_ns
from flywheel_control.units import NS_PER_S, RPM
from flywheel_health.kept_state import Moment, downtime
from flywheel_health.motor import Heat, HeatWatch, MotorEstimator
from flywheel_health.nodes.base import HealthNode
from flywheel_health.nodes.keeper import Keeper
from flywheel_msgs.msg import MotorHealth, MotorTelemetry

_ASK_PERIOD = 2.0  # s between requests to land: one may be lost, or be overridden while the motor is still hot
_SAVE_PERIOD = 15.0  # s


class MotorHealthNode(HealthNode):
    def __init__(self) -> None:
        super().__init__("motor", "motor/telemetry")
        self._estimator, self._watch = MotorEstimator(self.model), HeatWatch(self.rig.health.motor)
        MotorEstimator(self.model).add(0, self.model.highs)  # compiles
        self._keeper = Keeper(self, self._estimator.state, _SAVE_PERIOD)
        self._output, self._land = self.output(MotorHealth, "health/motor"), self.create_client(Trigger, "land")
        self._asked_at = -math.inf
        self._request: Future | None = None
        self.inputs.add(MotorTelemetry, "motor/telemetry", self._on_telemetry)

    def _on_telemetry(self, message: MotorTelemetry) -> None:
        electric = (message.current_d, message.current_q, message.voltage_d, message.voltage_q)
        inputs = np.array([message.water_outlet, message.ambient, *electric, message.speed / RPM, message.torque])
        now = to_ns(message.header.stamp) / NS_PER_S
        if self._keeper.kept:
            (state, then), self._keeper.kept = self._keeper.kept, None
            self._estimator.resume(state, downtime(then, Moment.now(now)))
        with self.uninterrupted():
            is_new = self._estimator.add(now, inputs)
        self.flag(inputs, self._estimator.check.implausible, self._estimator.check.problem)
        if not is_new:
            return
        self.heard()
        parts = self._estimator.parts()
        self._watch.add(now, parts)
        self._output.publish(
            MotorHealth(
                header=message.header,
                **parts,
                points=self.model.card.outputs,
                temperatures=self._estimator.temperatures.tolist(),
                advisory=self.advisory,
                out_of_range=self.out_of_range,
            )
        )
        if self._watch.heat == Heat.HOT and not self.advisory and time.monotonic() >= self._asked_at + _ASK_PERIOD:
            if self._request:
                self._land.remove_pending_request(self._request)
            self._asked_at, self._request = time.monotonic(), self._land.call_async(Trigger.Request())
        self._keeper.estimated(now)

    def close(self) -> None:
        self._keeper.save()

    def finding(self) -> tuple[bytes, str]:
        parts = {part: value for part, value in self._estimator.parts().items() if not math.isnan(value)}
        text = ", ".join(f"{part} {value:.0f} °C" for part, value in parts.items())
        culprits = ", ".join(self._watch.culprits)
        if self._watch.heat == Heat.HOT:
            return ERROR, f"too hot: {culprits}{'; landing' * (not self.advisory)}. {text}"
        return (WARN, f"hot: {culprits}. {text}") if culprits else (OK, text)


def main() -> None:
    run_node(MotorHealthNode)


if __name__ == "__main__":
    main()
