"""The motor's temperatures, from what its inverter knows; and what they call for."""

import math
from enum import IntEnum

import numpy as np

from flywheel_control.machine.health_settings import HeatLimits, MotorSettings
from flywheel_control.records import Array
from flywheel_health.model import HealthModel
from flywheel_health.motor_check import MotorCheck
from flywheel_health.motor_features import AMBIENT, INPUTS, SPANS, WATER, MotorFeatures
from flywheel_health.seconds import LONGEST_STEP, Seconds

_COILS, _SLOTS = ("endwind_1", "endwind_2", "activewind_1", "activewind_2"), ("slotside", "slotopen", "slotbottom")
# The names that a point's temperature may have in training data, by the part that it belongs to.
POINTS = {
    "rotor": ("rotor",),
    "winding": ("winding", *_COILS, *_SLOTS),
    "yoke": ("yoke", "outer_yoke", "endcap"),
    "bearing": ("bearing",),
}
MEMORY = 16  # of the LSTM

_SURROUNDINGS = [WATER, AMBIENT]
_COOLED_DOWN = 6 * 3600  # s
_HOT_TIME = 5.0  # s beyond a landing limit, before landing


class MotorEstimator:
    def __init__(self, model: HealthModel) -> None:
        self.model, self.check, self._seconds = model, MotorCheck(model), Seconds(len(INPUTS))
        self._downtime = 0.0
        self.temperatures = np.full(len(model.card.outputs), np.nan)  # °C, of the model's points
        self._memory: Array
        self._restart()

    def add(self, time: float, inputs: Array) -> bool:
        """Returns whether there is a new estimate."""
        seconds, gap = self._seconds.add(time, self.check.add(time, inputs))
        if self.check.coolant.is_revised:
            self._features.settle(self.check.coolant.value)
        if self._downtime and len(seconds):
            gap, self._downtime = self._downtime, 0.0
            if gap <= LONGEST_STEP:  # as between any two samples
                seconds, gap = np.repeat(seconds, max(round(gap), 1), axis=0), 0.0
        if gap > _COOLED_DOWN:
            self._restart()
        elif gap > 0:  # the motor is taken to have been off; a clock that goes back does not cool it
            off = np.zeros((round(gap), len(INPUTS)))
            off[:, _SURROUNDINGS] = seconds[0, _SURROUNDINGS]
            seconds = np.concatenate([off, seconds])
        if len(seconds):
            rises, self._memory = self.model.network.outputs(features=self._features.add(seconds), memory=self._memory)
            self.temperatures = seconds[-1, WATER] + rises[-1]
        return len(seconds) > 0

    def state(self) -> dict[str, Array]:
        """There is one once there has been an estimate."""
        return {"thermal": np.array(self._features.state), "memory": self._memory}

    def resume(self, state: dict[str, Array], downtime: float) -> None:
        """Before the first sample, which comes `downtime` seconds after that state."""
        self._features.state, self._memory = state["thermal"].reshape(SPANS, -1), state["memory"].reshape(2, MEMORY)
        self._downtime = downtime

    def parts(self) -> dict[str, float]:
        """The hottest point of each."""
        by_point = dict(zip(self.model.card.outputs, self.temperatures.tolist(), strict=True))
        return {
            part: max((by_point[point] for point in points if point in by_point), default=math.nan)
            for part, points in POINTS.items()
        }

    def _restart(self) -> None:
        constants, scales = self.model.card.constants, self.model.scales
        self._features = MotorFeatures(scales, np.array(constants["spans_s"]), constants["spin_cooling"][0])
        self._memory = np.zeros((2, MEMORY))


class Heat(IntEnum):
    FINE = 0
    WARM = 1
    HOT = 2  # and has been for a while: land


class HeatWatch:
    def __init__(self, settings: MotorSettings) -> None:
        self._limits: dict[str, HeatLimits] = {part: getattr(settings, part) for part in POINTS}
        self._hot_since: float | None = None
        self.heat, self.culprits = Heat.FINE, list[str]()

    def add(self, time: float, parts: dict[str, float]) -> None:
        self.culprits = [part for part, limits in self._limits.items() if parts[part] >= limits.warn_c]
        if not any(parts[part] >= limits.land_c for part, limits in self._limits.items()):
            self._hot_since = None
        elif self._hot_since is None or time < self._hot_since:
            self._hot_since = time
        is_hot = self._hot_since is not None and time - self._hot_since >= _HOT_TIME
        self.heat = Heat.HOT if is_hot else Heat.WARM if self.culprits else Heat.FINE
