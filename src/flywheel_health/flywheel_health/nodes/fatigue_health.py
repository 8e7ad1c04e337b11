"""imu/data and vehicle/speed in; health/fatigue out, once a minute, when the state is also saved."""

import math
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Imu

from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import ERROR, OK, run_node
from flywheel_control.nodes.speed_input import SpeedInput
from flywheel_control.recording.message_fields import imu_values, to_ns
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_health.fatigue import LONGEST_SPEED_GAP, UPDATE_PERIOD, FatigueLife
from flywheel_health.imu_rate import SLOWEST_IMU, interpolated_period
from flywheel_health.nodes.base import HealthNode
from flywheel_health.nodes.keeper import claim_state
from flywheel_health.stress import StressEstimator, implausible
from flywheel_msgs.msg import FatigueHealth

_BLOCK = round(1 / IMU_PERIOD)


class FatigueHealthNode(HealthNode):
    def __init__(self) -> None:
        super().__init__("fatigue", "imu/data")
        state = self.setting("state", "", "The file that keeps the damage. Empty to keep none, as in a simulation.")
        file = Path(state).resolve() if state else None
        self._lock = claim_state("fatigue", file) if file else None
        self._life = FatigueLife(self.rig.health.fatigue, file, self.model.card.machine)
        self._stress = StressEstimator(self.model)
        if file and not file.exists():
            self.get_logger().info(f"starting a new life, in {file}")
        self._waiting: list[tuple[int, tuple[float, ...]]] = []
        self._until_update, self._speed_ns = 0.0, 0
        self._counted = 0.0  # s of stress for which no distance has been counted yet
        self._outside = np.zeros(len(self.model.lows), bool)
        self._output = self.output(FatigueHealth, "health/fatigue")
        SpeedInput.of_readings(self, self._on_speed)
        self.inputs.add(Imu, "imu/data", self._on_sample, wakes=False)

    def _on_speed(self, stamp_ns: int, speed: float) -> None:
        step, self._speed_ns = (stamp_ns - self._speed_ns) / NS_PER_S, stamp_ns
        if 0 < step <= LONGEST_SPEED_GAP:
            self._life.travel(speed, step, self._counted)
            self._counted = max(self._counted - step, 0.0)

    def _on_sample(self, message: Imu) -> None:
        if all(map(math.isfinite, values := imu_values(message))):
            self._waiting.append((to_ns(message.header.stamp), values))
        if len(self._waiting) >= _BLOCK:
            with self.uninterrupted():
                stamp_ns = self._count()
                if self._until_update <= 0:
                    self._save()
                    self._publish(stamp_ns)

    def _count(self) -> int:
        """Gives the last stamp."""
        stamps_ns, samples = (np.array(column) for column in zip(*self._waiting, strict=True))
        self._waiting, self._until_update = [], self._until_update - len(samples) * IMU_PERIOD
        # The stream itself shows a slow IMU, whatever the rig file says.
        period = found if math.isfinite(found := interpolated_period(samples)) else 1 / self.rig.imu.rate_hz
        stresses = self._stress.add(stamps_ns, samples, period)
        self._life.add(stresses)
        if period > SLOWEST_IMU:
            self.input_problem = f"an IMU at {1 / period:.0f} Hz misses much of the damage; expected 50 Hz or more"
        else:
            self.input_problem = "the IMU is frozen, so nothing is counted" * bool(self._stress.is_frozen.all())
            counted = IMU_PERIOD * int((np.isfinite(stresses) & ~self._stress.is_frozen).sum())
            self._counted = min(self._counted + counted, LONGEST_SPEED_GAP + _BLOCK * IMU_PERIOD)
        rejected: Array = np.any(implausible(samples), axis=0)
        self.implausible = self.model.names(rejected)
        self._outside |= self.model.outside(samples).any(axis=0) | rejected
        self.out_of_range = self.model.names(self._outside)
        self.heard()
        return int(stamps_ns[-1])

    def _save(self) -> None:
        try:
            self._life.save()
            self.state_problem = ""
        except OSError as error:
            self.state_problem = f"NOT SAVED: {error.strerror}"

    def _publish(self, stamp_ns: int) -> None:
        self._output.publish(
            FatigueHealth(
                header=messages.header(stamp_ns),
                damage=self._life.damage,
                distance=self._life.distance,
                remaining_distance=self._life.remaining_distance,
                alarm=self._life.alarm,
                advisory=self.advisory,
                out_of_range=self.out_of_range,
            )
        )
        self._until_update, self._outside = UPDATE_PERIOD, np.zeros_like(self._outside)

    def close(self) -> None:
        if self._waiting:
            self._count()
        self._save()

    def finding(self) -> tuple[bytes, str]:
        text = f"{'inspect the mount: ' * self._life.alarm}{self._life.describe()}"
        return ERROR if self._life.alarm else OK, text


def main() -> None:
    run_node(FatigueHealthNode)


if __name__ == "__main__":
    main()
