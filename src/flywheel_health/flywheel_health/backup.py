"""Whether the backup battery outlasts a spin-down."""

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM
from flywheel_health.model import Card

_SOC_MARGIN = 0.03  # of the capacity: twice the estimate's mean error
_VOLTAGE_FRACTION = 0.8  # of a full cell's, on the way to empty


def hold_time(rig: Rig, card: Card, soc: float, temperature: float, coil_loss: float) -> float:
    """In s. A cold cell reaches its cut-off with charge left, as the model's training runs did."""
    battery = rig.health.battery
    unusable = float(np.interp(temperature, card.constants["temperatures_c"], card.constants["unusable_soc"]))
    cell_energy = 3600 * battery.cell_capacity_ah * _VOLTAGE_FRACTION * battery.full_cell_voltage_v
    energy = max(soc - unusable - _SOC_MARGIN, 0.0) * cell_energy * battery.cells_in_series * battery.cells_in_parallel
    return energy / (battery.standby_power_w + coil_loss)


def spin_down_time(rig: Rig, speed: float) -> float:
    """In s, on the braking that can be counted on without the vehicle's supply."""
    to_shed = max(speed - rig.motor.landing_speed_rpm * RPM, 0.0)
    return rig.rotor.polar_inertia_kg_m2 * to_shed / rig.motor.unpowered_braking_n_m
