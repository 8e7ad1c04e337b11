"""Rough stand-ins for the inverter and the backup battery, so that the health nodes have inputs in a simulation."""

import numpy as np

from flywheel_control.machine.health_settings import BatterySettings
from flywheel_control.units import RPM

COOLANT, AMBIENT = 24.0, 23.0  # °C

# An interior permanent-magnet motor like that of the shipped model: ohms, V per r/min, and V per r/min and A.
_RESISTANCE, _MAGNETS, _D_INDUCTANCE, _Q_INDUCTANCE = 0.035, 0.023, 6.3e-5, 1.3e-4
_TORQUE_PER_CURRENT, _D_FRACTION = 0.42, 0.6

# A lithium-ion cell: its open-circuit voltage from empty to full, as fractions of the full one.
_OPEN_CIRCUIT = (0.7, 0.795, 0.825, 0.845, 0.858, 0.872, 0.898, 0.919, 0.94, 0.965, 0.996)
_CELL_RESISTANCE = 0.045  # ohms


def inverter(speed: float, torque: float) -> tuple[float, float, float, float]:
    """The d and q currents (A) and voltages (V), at a speed in rad/s."""
    current_q, rpm = torque / _TORQUE_PER_CURRENT, speed / RPM
    current_d = -_D_FRACTION * abs(current_q)
    voltage_d = _RESISTANCE * current_d - _Q_INDUCTANCE * rpm * current_q
    return current_d, current_q, voltage_d, _RESISTANCE * current_q + (_MAGNETS + _D_INDUCTANCE * current_d) * rpm


class BackupBattery:
    """It feeds the bearings all the time, as if the vehicle's supply had failed."""

    def __init__(self, settings: BatterySettings, soc: float = 0.8) -> None:
        self._settings, self.soc = settings, soc

    def feed(self, coil_loss: float, duration: float) -> tuple[float, float]:
        """The pack's voltage, and its current, which is negative."""
        pack = self._settings
        charges = np.linspace(0, 1, len(_OPEN_CIRCUIT))
        open_circuit = pack.full_cell_voltage_v * float(np.interp(self.soc, charges, _OPEN_CIRCUIT))
        current = -(pack.standby_power_w + coil_loss) / (open_circuit * pack.cells_in_series * pack.cells_in_parallel)
        self.soc = max(self.soc + current * duration / 3600 / pack.cell_capacity_ah, 0.0)
        return (open_circuit + _CELL_RESISTANCE * current) * pack.cells_in_series, current * pack.cells_in_parallel
