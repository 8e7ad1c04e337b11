"""A cell's inputs, checked against its circuit: V = OCV(charge) + R·I, where OCV rises with the charge and R > 0.

Currents are C-rates, and charges are fractions of the capacity, so the bounds hold for a cell of any size.
"""

import math
from typing import NamedTuple

import numpy as np

from flywheel_control.machine.health_settings import BatterySettings
from flywheel_control.records import Array
from flywheel_health.seconds import LONGEST_STEP
from flywheel_health.thermometer import Thermometer

VOLTAGE, CURRENT, TEMPERATURE = range(3)

_HOTTEST, _LARGEST_RATE = 100.0, 50.0  # °C, C
_LOWEST, _KNEE, _HIGHEST = 0.35, 0.8, 1.15  # of the full voltage; below the knee, OCV falls steeply
_LEAST_RESISTANCE, _MOST_RESISTANCE = 0.005, 1.0  # V per C
_POLARISATION, _FASTEST_DRIFT = 0.35, 0.01  # V from one sample to the next, and V/s
_SPIKE_RATE, _LONGEST_SPIKE = 4.0, 10.0  # C, s
_STUCK_RATE, _STUCK_TIME = 0.3, 10.0  # C of change that leaves the voltage exactly as it was, for that many s
_STEP_MEMORY, _LEAST_STEPS, _LEAST_EXCITATION = 100, 20, 0.01  # s, s, C²
_CHARGE_STEP, _VOLTAGE_STEP = 0.1, 0.2  # of the capacity, and V: each shows in the other
_LOAD_STEP, _RESTING_RATE = 0.2, 0.02  # C
_MOST_CHARGE, _CHARGE_MEMORY = 1.5, 24 * 3600.0  # capacities, and s over which a sensor's offset is forgotten

_REVERSED = "the current's sign is reversed: the voltage moves against it. Expected a negative current on discharge"
_NO_CURRENT = "the voltage falls while the current draws no charge. Check the current's sensor, sign and unit"
_TOO_MUCH = "the current moves more charge than the cell holds. Check its unit, and health.battery in the rig file"


class _Point(NamedTuple):
    time: float
    voltage: float
    rate: float
    charge: float


class BatteryCheck:
    def __init__(self, settings: BatterySettings) -> None:
        self._capacity, self._full = settings.cell_capacity_ah, settings.full_cell_voltage_v
        self._thermometer = Thermometer(_HOTTEST)
        self.implausible = np.zeros(3, bool)  # in the last sample
        self.current_problem = self.voltage_problem = ""  # why that signal is isolated, while it is
        self._inconsistency, self._time = "", math.nan
        self._steps = np.zeros(4)  # fading sums of 1, ΔI², ΔV·ΔI and ΔV²
        self._charge = self._net_charge = self._largest_rate = 0.0
        self._good = self._unmoved = self._last_step = self._start = _Point(math.nan, math.nan, math.nan, 0.0)

    @property
    def temperature(self) -> float:
        """The last plausible one. Before any, a cool cell's, which holds less."""
        return self._thermometer.value if self._thermometer.has_read else 0.0

    def add(self, time: float, inputs: Array) -> Array:
        """The inputs to use: the last plausible voltage and temperature, and the current or NaN."""
        voltage, rate = float(inputs[VOLTAGE]), float(inputs[CURRENT]) / self._capacity
        self.implausible = np.zeros(3, bool)
        if not math.isfinite(time + voltage + rate):
            return np.full(3, np.nan)
        temperature = inputs[TEMPERATURE]
        self.implausible[TEMPERATURE] = not self._thermometer.add(time, temperature) and not math.isnan(temperature)
        is_spike = self._check_sample(time, voltage, rate)
        too_much = abs(rate) > _LARGEST_RATE or abs(self._net_charge) > _MOST_CHARGE
        self.current_problem = _TOO_MUCH if too_much and not is_spike else self._inconsistency
        self.implausible[CURRENT] = is_spike or bool(self.current_problem)
        current = math.nan if self.implausible[CURRENT] else inputs[CURRENT]
        return np.array([self._good.voltage, current, self._thermometer.value])

    def _check_sample(self, time: float, voltage: float, rate: float) -> bool:
        """Returns whether the current is a spike: a large step that the voltage does not follow."""
        good, age = self._good, abs(time - self._good.time)
        jump, rise = rate - good.rate, voltage - good.voltage
        if abs(jump) > _SPIKE_RATE and rise / jump < _LEAST_RESISTANCE and abs(time - self._time) <= _LONGEST_SPIKE:
            return True
        if abs(rate) > _LARGEST_RATE:
            return abs(time - self._time) <= LONGEST_STEP
        step, self._time = time - self._time, time
        is_unbroken = -1 < step <= LONGEST_STEP
        if is_unbroken:
            self._charge += rate * step / 3600
            self._net_charge += rate * step / 3600 - self._net_charge * step / _CHARGE_MEMORY
        now = _Point(time, voltage, rate, self._charge)
        self.voltage_problem = self._check_voltage(now, is_unbroken)
        is_jump = abs(rise) > _POLARISATION + _MOST_RESISTANCE * abs(jump) + _FASTEST_DRIFT * age
        self.implausible[VOLTAGE] = is_jump or bool(self.voltage_problem)
        if not is_unbroken or not age <= LONGEST_STEP:
            self._last_step, self._start, self._largest_rate = now, now, 0.0
        if not self.implausible[VOLTAGE]:
            self._good = now
            self._check_resistance(now)
            self._check_charge(now)
        return False

    def _check_voltage(self, now: _Point, is_unbroken: bool) -> str:
        if not _LOWEST * self._full < now.voltage < _HIGHEST * self._full:
            return f"{now.voltage:.4g} V is not a cell's voltage. Check its unit, and health.battery in the rig file"
        if now.voltage != self._unmoved.voltage or not is_unbroken:
            self._unmoved = now
            return ""
        since = self._unmoved
        # A charger holds the voltage still, so only a discharge counts.
        ignores_load = now.rate < 0 and abs(now.rate - since.rate) > _STUCK_RATE and now.time - since.time > _STUCK_TIME
        if ignores_load or since.charge - now.charge > _CHARGE_STEP or self.voltage_problem:
            return "the voltage is stuck: it follows neither the current nor the charge"
        return ""

    def _check_resistance(self, now: _Point) -> None:
        if now.time - self._last_step.time < 0.9:  # faster steps are mostly noise
            return
        jump, rise = now.rate - self._last_step.rate, now.voltage - self._last_step.voltage
        self._steps = self._steps * (1 - 1 / _STEP_MEMORY) + [1, jump**2, rise * jump, rise**2]
        self._last_step, (count, excitation, product, response) = now, self._steps.tolist()
        is_correlated = product**2 > 0.5 * excitation * response and abs(product) > _LEAST_RESISTANCE * excitation
        if count > _LEAST_STEPS and excitation > _LEAST_EXCITATION and is_correlated:
            self._inconsistency = _REVERSED if product < 0 else ""

    def _check_charge(self, now: _Point) -> None:
        """For a steady current, which shows no resistance."""
        start = self._start
        self._largest_rate = max(self._largest_rate, abs(start.rate), abs(now.rate))
        resistance = _MOST_RESISTANCE * (3 if self._thermometer.value < 0 else 1)  # with a frozen cell's polarisation
        charged, rise = now.charge - start.charge, now.voltage - start.voltage
        if abs(charged) >= _CHARGE_STEP:
            along = rise * math.copysign(1, charged)
            # A cold cell that warms under load gains voltage, so a discharge has the wider margin.
            margin = _MOST_RESISTANCE * abs(now.rate - start.rate) + (0.02 if charged > 0 else _VOLTAGE_STEP / 4)
            is_steady = self._largest_rate < 1.2 * min(abs(start.rate), abs(now.rate))
            if is_steady and abs(along) > margin:
                self._inconsistency = _REVERSED if along < 0 else ""
        elif -rise > _VOLTAGE_STEP + resistance * self._largest_rate and now.voltage > _KNEE * self._full:
            self._inconsistency = _NO_CURRENT
        elif abs(now.rate - start.rate) < _LOAD_STEP and (rise <= 0 or abs(now.rate) > _RESTING_RATE):
            return  # the stretch goes on until the load changes, or the voltage recovers at rest
        self._start, self._largest_rate = now, 0.0
