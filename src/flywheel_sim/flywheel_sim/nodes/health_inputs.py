"""What vehicle_sim publishes for the health nodes, once a second."""

import math

from sensor_msgs.msg import BatteryState
from std_msgs.msg import Header

from flywheel_control.machine.rig import Rig
from flywheel_control.nodes import messages
from flywheel_control.nodes.base import FlywheelNode
from flywheel_control.records import Array
from flywheel_msgs.msg import MotorTelemetry
from flywheel_sim.driving.auxiliaries import AMBIENT, COOLANT, BackupBattery, inverter
from flywheel_sim.plant.trace import ROW


def battery_state(header: Header, voltage: float, current: float) -> BatteryState:
    unmeasured = dict.fromkeys(("charge", "capacity", "design_capacity", "percentage"), math.nan)
    return BatteryState(
        header=header, voltage=voltage, current=current, temperature=AMBIENT, present=True, **unmeasured
    )


class HealthInputs:
    def __init__(self, node: FlywheelNode, rig: Rig) -> None:
        self._inertia, self._battery = rig.rotor.polar_inertia_kg_m2, BackupBattery(rig.health.battery)
        self._motor, self._pack = (
            node.output(MotorTelemetry, "motor/telemetry"),
            node.output(BatteryState, "battery/state"),
        )

    def publish(self, stamp_ns: int, rows: Array) -> None:
        """`rows` are the trace since the last call."""
        header, duration, speed = messages.header(stamp_ns), len(rows) * ROW, float(rows["speed"].mean())
        torque = self._inertia * float(rows["speed"][-1] - rows["speed"][0]) / duration
        electric = dict(zip(("current_d", "current_q", "voltage_d", "voltage_q"), inverter(speed, torque), strict=True))
        self._motor.publish(
            MotorTelemetry(header=header, water_outlet=COOLANT, ambient=AMBIENT, speed=speed, torque=torque, **electric)
        )
        voltage, current = self._battery.feed(float(rows["loss"].mean()), duration)
        self._pack.publish(battery_state(header, voltage, current))
