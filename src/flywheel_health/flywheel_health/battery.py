"""One cell's state of charge and its next voltage: an LSTM over a sliding window, corrected online.

Only what a vehicle measures corrects it. The voltage corrects its prediction. Counted charge carries the estimate from
second to second; and after a full charge the count is the truth, from which the network's error is learnt.
"""

import copy
import math

import numpy as np

from flywheel_control.machine.health_settings import BatterySettings
from flywheel_control.records import Array
from flywheel_health.battery_check import CURRENT, VOLTAGE, BatteryCheck
from flywheel_health.model import HealthModel
from flywheel_health.online_fit import OnlineFit
from flywheel_health.seconds import Seconds

INPUTS = ("voltage_v", "current_a", "cell_temp_c")  # of one cell; the current is negative on discharge

WINDOW = 200  # s
MEMORY = 40  # of the LSTM
VOLTAGE_TERMS = 4

_ERROR_TIME = 300.0  # s over which the network's errors are alike, and so count as one
_COUNTING_DRIFT = 1e-9  # variance per s
_FULL_WITHIN, _RESTING_RATE, _FULL_TIME = 0.03, 0.05, 60  # V, capacities an hour, s
# After this many seconds, or capacities, a count has drifted too far to teach.
_COUNT_LIFETIME, _COUNT_THROUGHPUT = 24 * 3600, 1.5
_FULL_SPREAD = 0.003  # of the state of charge, after a full charge
_VOLTAGE_SCALE = 0.3  # V
_FULLEST = 1.05  # a count beyond this comes from a wrong current
_STALE_WINDOW = 10  # s without a voltage
_RAW_FEATURES = 6  # that the charge's correction reads beside the network's hidden layer


def scaled(seconds: Array, capacity_ah: float) -> Array:
    """[..., second, 3]. The current is in capacities an hour, so that it carries over to a cell of another size."""
    return ((seconds - [3.7, 0, 10]) / [_VOLTAGE_SCALE, capacity_ah, 15]).clip(-20, 20)


def voltage_terms(before: Array, last: Array, now: Array) -> Array:
    """What the next change of voltage is linear in, from three `scaled` seconds. Of `now`, only the current counts."""
    change, current = now[..., CURRENT] - last[..., CURRENT], now[..., CURRENT]
    return np.stack([change, current, np.ones_like(change), last[..., VOLTAGE] - before[..., VOLTAGE]], axis=-1)


class BatteryEstimator:
    def __init__(self, model: HealthModel, settings: BatterySettings, *, online: bool = True) -> None:
        """Without `online`, it learns nothing of the cell, and only counts."""
        self.model, self._settings, self._online = model, settings, online
        self._charge_fit = OnlineFit(_RAW_FEATURES + MEMORY, prior_samples=30, memory_samples=30_000)
        self._voltage_fit = OnlineFit(VOLTAGE_TERMS + 1, prior_samples=1, memory_samples=300)
        self.check, self._seconds = BatteryCheck(settings), Seconds(len(INPUTS))
        self._forget_charge()

    def afresh(self) -> "BatteryEstimator":
        """A copy that knows the cell as well as this one, but neither its charge nor the time."""
        other = copy.deepcopy(self, {id(self.model): self.model})
        other.check, other._seconds = BatteryCheck(self._settings), Seconds(len(INPUTS))
        other._forget_charge()
        return other

    def state(self) -> dict[str, Array]:
        """What it has learnt of the cell. Not the charge, which may change while nothing watches."""
        return {"charge_fit": self._charge_fit.state, "voltage_fit": self._voltage_fit.state}

    def resume(self, state: dict[str, Array]) -> None:
        self._charge_fit.resume(state["charge_fit"])
        self._voltage_fit.resume(state["voltage_fit"])

    def _forget_charge(self) -> None:
        self._without_voltage = 0  # s
        self._window = np.empty((0, len(INPUTS)))
        self.soc = self.predicted_voltage = self.network_soc = math.nan
        self._variance = math.inf
        self._coefficients = np.zeros(VOLTAGE_TERMS)
        self._full_for, self._counted, self._count_age = 0, math.nan, 0.0

    def add(self, time: float, inputs: Array) -> bool:
        """Returns whether there is a new estimate."""
        seconds, jump = self._seconds.add(time, self.check.add(time, inputs))
        if jump or self.check.current_problem:  # it may have been charged or drained meanwhile
            self._forget_charge()
        for second in seconds:
            if self.check.implausible[VOLTAGE]:
                self._only_count(second[CURRENT] / self._settings.cell_capacity_ah)
                continue
            self._without_voltage = 0
            now = scaled(second, self._settings.cell_capacity_ah)
            self._predict_voltage(second[VOLTAGE], now)
            self._window = np.concatenate([self._window[1 - WINDOW :], now[None]])
            self._count(second[VOLTAGE], now[CURRENT])
            self._estimate_charge(now)
        return len(seconds) > 0 and not math.isnan(self.soc)

    def _only_count(self, rate: float) -> None:
        self._count(math.nan, rate)
        self.soc, self._without_voltage = float(np.clip(self.soc, 0, 1)), self._without_voltage + 1
        if self._without_voltage > _STALE_WINDOW:
            self._window, self.predicted_voltage = self._window[:0], math.nan

    def _predict_voltage(self, voltage: float, now: Array) -> None:
        if not len(self._window):
            self.predicted_voltage = voltage
            return
        last = self._window[-1]
        terms = voltage_terms(self._window[-2:][0], last, now)
        change = float(self._coefficients @ terms)
        features, true_change = np.append(terms, change), now[VOLTAGE] - last[VOLTAGE]
        self.predicted_voltage = voltage + _VOLTAGE_SCALE * (change + self._voltage_fit(features) - true_change)
        if self._online:
            self._voltage_fit.learn(features, true_change - change)

    def _count(self, voltage: float, rate: float) -> None:
        is_full = voltage >= self._settings.full_cell_voltage_v - _FULL_WITHIN and abs(rate) < _RESTING_RATE
        self._full_for = self._full_for + 1 if is_full else 0
        self.soc, self._variance = self.soc + rate / 3600, self._variance + _COUNTING_DRIFT
        self._counted += rate / 3600
        self._count_age += 1 / _COUNT_LIFETIME + abs(rate) / 3600 / _COUNT_THROUGHPUT
        if self._full_for >= _FULL_TIME:
            self.soc, self._variance = 1.0, _FULL_SPREAD**2
            self._counted, self._count_age = 1.0, 0.0

    def _estimate_charge(self, now: Array) -> None:
        (soc, spread), self._coefficients, hidden = self.model.network.outputs(window=self._window)
        voltage, current = now[VOLTAGE], now[CURRENT]
        features = np.append(
            [1, voltage, voltage**2, voltage**3 / 3, current, self._window[-60:, CURRENT].mean()], hidden
        )
        self.network_soc = float(soc) + self._charge_fit(features)
        # At rest, a current sensor's offset would be learnt as the truth.
        if self._online and 0 < self._counted < _FULLEST and self._count_age < 1 and abs(current) >= _RESTING_RATE:
            self._charge_fit.learn(features, self._counted - float(soc))

        variance = _ERROR_TIME * float(spread) ** 2
        if math.isinf(self._variance):
            self.soc, self._variance = self.network_soc, variance
        else:
            gain = self._variance / (self._variance + variance)
            self.soc, self._variance = self.soc + gain * (self.network_soc - self.soc), self._variance * (1 - gain)
        self.soc = min(max(self.soc, 0.0), 1.0)
