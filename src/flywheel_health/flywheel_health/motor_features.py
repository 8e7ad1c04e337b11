"""What the motor's model reads: its losses and surroundings, weighted exponentially over four spans.

The means are the states of a small thermal network. The slowest is the rotor's, which sheds its heat faster while it
turns.
"""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.records import Array

INPUTS = ("water_outlet", "ambient", "IdFbk", "IqFbk", "Ud", "Uq", "speed", "Torque")  # °C, A, V, r/min, N·m
WATER, AMBIENT, CURRENT_D, CURRENT_Q, VOLTAGE_D, VOLTAGE_Q, SPEED, TORQUE = range(len(INPUTS))

SPANS, LOSSES = 4, 11
_MEANS, _VARIANCES, _PRESENT = LOSSES + 2, 3, 6
THERMAL_FEATURES = SPANS * _MEANS
FEATURES = THERMAL_FEATURES + SPANS * _VARIANCES + _PRESENT

_OVERLOAD = 4.0  # times the largest in training, at which an input is cut off


class MotorFeatures:
    def __init__(self, scales: Array, spans: Array, spin_cooling: float) -> None:
        """`scales` are each input's largest size in training. The motor starts at its coolant's temperature."""
        self._scales, self._spans, self._spin_cooling = scales, spans, spin_cooling
        self.state: Array | None = None

    def settle(self, coolant: float) -> None:
        """As if the surroundings had always been at this temperature."""
        if self.state is not None:
            self.state[:, LOSSES:_MEANS] = coolant

    def add(self, seconds: Array) -> Array:
        """[second, feature]"""
        if self.state is None:
            self.state = np.zeros((SPANS, _MEANS + 2 * _VARIANCES))
            self.settle(seconds[0, WATER])
        return _features(np.ascontiguousarray(seconds), self._scales, self._spans, self._spin_cooling, self.state)


@compiled
def cooling(speed_fraction: float, spin_cooling: float) -> float:
    """How many times faster than at rest the rotor sheds heat."""
    return 1 + spin_cooling * abs(speed_fraction) ** 0.35


@compiled
def _features(seconds: Array, scales: Array, spans: Array, spin_cooling: float, state: Array) -> Array:
    features = np.empty((len(seconds), FEATURES), np.float32)
    current_scale = max(scales[CURRENT_D], scales[CURRENT_Q])
    voltage_scale = max(scales[VOLTAGE_D], scales[VOLTAGE_Q])
    for now, inputs in enumerate(seconds):
        current = min(math.hypot(inputs[CURRENT_D], inputs[CURRENT_Q]) / current_scale, _OVERLOAD)
        voltage = min(math.hypot(inputs[VOLTAGE_D], inputs[VOLTAGE_Q]) / voltage_scale, _OVERLOAD)
        speed = min(abs(inputs[SPEED]) / scales[SPEED], _OVERLOAD)
        power = min(abs(inputs[TORQUE]) / scales[TORQUE], _OVERLOAD) * speed
        copper, root = current**2, math.sqrt(speed)
        # Copper, iron, magnets and friction each go with some of these.
        losses = (
            copper, current, speed, speed**2, root, min(100 * speed, 1.0),
            voltage, voltage**2, current * speed, copper * speed, copper * root,
        )  # fmt: skip
        present, row = (current, speed, power, voltage, inputs[WATER], inputs[AMBIENT]), features[now]
        for span in range(SPANS):
            memory, weight = state[span], 1 / spans[span]
            shed = weight * (cooling(speed, spin_cooling) if span == SPANS - 1 else 1.0)
            for loss in range(LOSSES):
                memory[loss] += weight * losses[loss] - shed * memory[loss]
                row[span * _MEANS + loss] = memory[loss]
            for boundary in (WATER, AMBIENT):
                memory[LOSSES + boundary] += shed * (inputs[boundary] - memory[LOSSES + boundary])
                row[span * _MEANS + LOSSES + boundary] = memory[LOSSES + boundary] - inputs[WATER]
            for index in range(_VARIANCES):
                mean, variance = _MEANS + 2 * index, _MEANS + 2 * index + 1
                memory[mean] += weight * (present[index] - memory[mean])
                memory[variance] += weight * ((present[index] - memory[mean]) ** 2 - memory[variance])
                row[THERMAL_FEATURES + span * _VARIANCES + index] = memory[variance]
        for index in range(_PRESENT):
            row[FEATURES - _PRESENT + index] = present[index]
    return features
