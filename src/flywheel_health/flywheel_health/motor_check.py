"""The motor's inputs, checked against physics. The last plausible values stand in for those that fail."""

import math

import numpy as np

from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_health.model import HealthModel
from flywheel_health.motor_features import AMBIENT, CURRENT_D, CURRENT_Q, INPUTS, SPEED, TORQUE, WATER
from flywheel_health.thermometer import Thermometer

_DRIVE = slice(CURRENT_D, None)  # the inputs that are not temperatures
_HOTTEST_COOLANT, _HOTTEST_AIR = 150.0, 125.0  # °C

# An inverter's signals are not sampled together, and its voltages and torque are estimates, so the balance is loose.
_POWER_RATIO = 2.0
_COPPER_LOSS, _OTHER_LOSS = 0.1, 0.01  # of the largest apparent power in training: at full current, and at any
_TORQUE_OFFSET = 0.02  # of that power
_QUALIFICATION_TIME = 15.0  # s of imbalance, which no change of load lasts for
_LONGEST_SAMPLE = 3.0  # s that one sample counts for
_OVERLOAD = 2.0  # times the largest in training
_LONGEST_SPIKE = 3  # samples


class MotorCheck:
    def __init__(self, model: HealthModel) -> None:
        self._model, self._scales = model, model.scales[_DRIVE]
        self._full_current = max(self._scales[:2])
        self._full_power = 1.5 * self._full_current * max(self._scales[2:4])
        self.coolant, self._air = Thermometer(_HOTTEST_COOLANT), Thermometer(_HOTTEST_AIR)
        self.implausible = np.zeros(len(INPUTS), bool)  # in the last sample
        self.problem = ""  # why the drive's signals are isolated, while they are
        self.is_validated = False  # the last sample balanced, under load
        self._good = np.full(len(self._scales), np.nan)
        self._time, self._imbalance_time, self._spikes = math.nan, 0.0, 0

    def add(self, time: float, inputs: Array) -> Array:
        """The inputs to use. Those of the drive may be NaN."""
        used, self.implausible = inputs.astype(float), np.zeros(len(INPUTS), bool)
        if not math.isfinite(time):
            return used
        for index, thermometer in ((WATER, self.coolant), (AMBIENT, self._air)):
            self.implausible[index] = not thermometer.add(time, inputs[index]) and not math.isnan(inputs[index])
            used[index] = thermometer.value
        if np.isfinite(inputs[_DRIVE]).all():
            self.implausible[_DRIVE] = self._check_drive(time, inputs)
            if self.problem:
                used[_DRIVE] = np.where(self.implausible[_DRIVE], np.nan_to_num(self._good), used[_DRIVE])
            elif self.implausible[_DRIVE].any():
                used[_DRIVE] = self._good
        return used

    def _check_drive(self, time: float, inputs: Array) -> Array:
        drive, outside = inputs[_DRIVE], self._model.outside(inputs)[_DRIVE]
        balances = self._check_balance(time, inputs)
        spikes = outside & (np.abs(drive) > self._scales) & (np.abs(drive - self._good) > self._scales)
        self._spikes = self._spikes + 1 if spikes.any() else 0
        if self.problem:
            # A current that has risen is believed, or a failed torque signal would hide an overheating winding.
            isolated, held = np.ones(len(drive), bool), math.hypot(*np.nan_to_num(self._good[:2]))
            isolated[:2] = not held <= math.hypot(*drive[:2]) <= _OVERLOAD * self._full_current
            return isolated
        if 0 < self._spikes <= _LONGEST_SPIKE or (spikes.any() and not balances):
            return spikes
        if balances:
            self._good = drive.copy()
        return outside & (np.abs(drive) > _OVERLOAD * self._scales) & (not balances)

    def _check_balance(self, time: float, inputs: Array) -> bool:
        """Of magnitudes, which are all that the model reads, so any convention of signs will do."""
        current_d, current_q, voltage_d, voltage_q = inputs[CURRENT_D:SPEED].tolist()
        current = math.hypot(inputs[CURRENT_D], inputs[CURRENT_Q])
        electrical = 1.5 * abs(voltage_d * current_d + voltage_q * current_q)
        apparent = 1.5 * current * math.hypot(voltage_d, voltage_q)
        mechanical = abs(float(inputs[TORQUE]) * float(inputs[SPEED])) * RPM
        loss = self._full_power * (_OTHER_LOSS + _COPPER_LOSS * min(current / self._full_current, 1.5) ** 2)
        most_mechanical = _POWER_RATIO * apparent + loss + _TORQUE_OFFSET * self._full_power
        balances = electrical <= _POWER_RATIO * mechanical + loss and mechanical <= most_mechanical
        self.is_validated = balances and min(apparent, mechanical) > loss

        step = min(abs(time - self._time), _LONGEST_SAMPLE) if math.isfinite(self._time) else 0.0
        self._time = time
        if not balances:
            self._imbalance_time = min(self._imbalance_time + step, _QUALIFICATION_TIME)
        elif self.is_validated or not self.problem:  # an idle motor balances in any units, so it clears nothing
            self._imbalance_time = max(self._imbalance_time - step, 0.0)
        if self._imbalance_time == 0:
            self.problem = ""
        elif self._imbalance_time == _QUALIFICATION_TIME and not self.problem:
            self.problem = (
                f"the powers do not balance: {electrical / 1000:.3g} kW electrical against {mechanical / 1000:.3g} kW "
                "mechanical. Check the units of the speed, the torque, the currents and the voltages"
            )
        return balances
