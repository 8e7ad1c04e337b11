"""battery/state and bearing/status in; health/battery out."""

import math

import numpy as np
from sensor_msgs.msg import BatteryState

from flywheel_control.nodes.base import ERROR, OK, WARN, run_node
from flywheel_control.recording.message_fields import to_ns
from flywheel_control.units import NS_PER_S, RPM
from flywheel_health.backup import hold_time, spin_down_time
from flywheel_health.battery import BatteryEstimator
from flywheel_health.nodes.base import HealthNode
from flywheel_health.nodes.keeper import Keeper
from flywheel_msgs.msg import BatteryHealth, BearingStatus

_RESERVE = 2.0  # spin-downs, below which it warns
_LOSS_MEMORY = 1000  # statuses
_SAVE_PERIOD = 60.0  # s


class BatteryHealthNode(HealthNode):
    def __init__(self) -> None:
        super().__init__("battery", "battery/state")
        self._estimator, self._health = BatteryEstimator(self.model, self.rig.health.battery), BatteryHealth()
        self._speed, self._loss = self.rig.motor.top_speed_rpm * RPM, 0.0  # until the loop says otherwise
        self._keeper = Keeper(self, self._estimator.state, _SAVE_PERIOD)
        if self._keeper.kept:
            self._estimator.resume(self._keeper.kept[0])
        self._output = self.output(BatteryHealth, "health/battery")
        self.inputs.add(BearingStatus, "bearing/status", self._on_status, wakes=False)
        self.inputs.add(BatteryState, "battery/state", self._on_battery)

    def _on_status(self, message: BearingStatus) -> None:
        if math.isfinite(message.rotor_speed + message.loss):
            self._speed, self._loss = message.rotor_speed, self._loss + (message.loss - self._loss) / _LOSS_MEMORY

    def _on_battery(self, message: BatteryState) -> None:
        pack, estimator = self.rig.health.battery, self._estimator
        cell = np.array(
            [message.voltage / pack.cells_in_series, message.current / pack.cells_in_parallel, message.temperature]
        )
        now, check = to_ns(message.header.stamp) / NS_PER_S, estimator.check
        with self.uninterrupted():
            is_new = estimator.add(now, cell)
        self.flag(cell, check.implausible, check.current_problem or check.voltage_problem)
        if not is_new:
            return
        self.heard()
        self._health = BatteryHealth(
            header=message.header,
            soc=float(estimator.soc),
            predicted_voltage=float(estimator.predicted_voltage * pack.cells_in_series),
            hold_time=float(hold_time(self.rig, self.model.card, estimator.soc, check.temperature, self._loss)),
            spin_down_time=spin_down_time(self.rig, self._speed),
            advisory=self.advisory,
            out_of_range=self.out_of_range,
        )
        self._output.publish(self._health)
        self._keeper.estimated(now)

    def close(self) -> None:
        self._keeper.save()

    def finding(self) -> tuple[bytes, str]:
        held, needed = self._health.hold_time, self._health.spin_down_time
        text = f"{self._health.soc:.0%} charged: holds the rotor for {held:.0f} s, and a spin-down needs {needed:.0f} s"
        return ERROR if held < needed else WARN if held <= _RESERVE * needed else OK, text


def main() -> None:
    run_node(BatteryHealthNode)


if __name__ == "__main__":
    main()
