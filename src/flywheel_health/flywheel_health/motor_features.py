"""What the motor's model reads: its losses and surroundings, weighted exponentially over four spans.

The means are the states of a small thermal network. The slowest is the rotor's, which sheds its heat faster while it
turns.
"""

import math

import numpy as np

from flywheel_control.compiled import Array, compiled

INPUTS = ("water_outlet", "ambient", "IdFbk", "IqFbk", "Ud", "Uq", "speed", "Torque")  # °C, A, V, r/min, N·m
WATER, AMBIENT, FIRST_LOAD = 0, 1, 2

SPANS, LOSSES = 4, 11
_MEANS, _VARIANCES, _PRESENT = LOSSES + 2, 3, 6
THERMAL_FEATURES = SPANS * _MEANS
FEATURES = THERMAL_FEATURES + SPANS * _VARIANCES + _PRESENT


class MotorFeatures:
    def __init__(self, scales: Array, spans: Array, spin_cooling: float) -> None:
        """`scales` are each input's largest size in training. The motor starts at its coolant's temperature."""
        self._scales, self._spans, self._spin_cooling = scales, spans, spin_cooling
        self._state: Array | None = None

    def add(self, seconds: Array) -> Array:
        """[second, feature]"""
        if self._state is None:
            self._state = np.zeros((SPANS, _MEANS + 2 * _VARIANCES))
            self._state[:, LOSSES:_MEANS] = seconds[0, WATER]
        return _features(np.ascontiguousarray(seconds), self._scales, self._spans, self._spin_cooling, self._state)


@compiled
def cooling(speed_share: float, spin_cooling: float) -> float:
    """How many times faster than at rest the rotor sheds heat."""
    return 1 + spin_cooling * abs(speed_share) ** 0.35


@compiled
def _features(seconds: Array, scales: Array, spans: Array, spin_cooling: float, state: Array) -> Array:
    features = np.empty((len(seconds), FEATURES), np.float32)
    for now, inputs in enumerate(seconds):
        current = min(math.hypot(inputs[2], inputs[3]) / max(scales[2], scales[3]), 4.0)
        voltage = min(math.hypot(inputs[4], inputs[5]) / max(scales[4], scales[5]), 4.0)
        speed = min(abs(inputs[6]) / scales[6], 4.0)
        power = min(abs(inputs[7]) / scales[7], 4.0) * speed
        copper, root = current**2, math.sqrt(speed)
        # Copper, iron, magnets and friction each go with some of these.
        losses = (
            copper, current, speed, speed**2, root, min(100 * speed, 1.0),
            voltage, voltage**2, current * speed, copper * speed, copper * root,
        )  # fmt: skip
        present, row = (current, speed, power, voltage, inputs[WATER], inputs[AMBIENT]), features[now]
        for span in range(SPANS):
            memory, share = state[span], 1 / spans[span]
            shed = share * (cooling(speed, spin_cooling) if span == SPANS - 1 else 1.0)
            for loss in range(LOSSES):
                memory[loss] += share * losses[loss] - shed * memory[loss]
                row[span * _MEANS + loss] = memory[loss]
            for boundary in (WATER, AMBIENT):
                memory[LOSSES + boundary] += shed * (inputs[boundary] - memory[LOSSES + boundary])
                row[span * _MEANS + LOSSES + boundary] = memory[LOSSES + boundary] - inputs[WATER]
            for index in range(_VARIANCES):
                mean, variance = _MEANS + 2 * index, _MEANS + 2 * index + 1
                memory[mean] += share * (present[index] - memory[mean])
                memory[variance] += share * ((present[index] - memory[mean]) ** 2 - memory[variance])
                row[THERMAL_FEATURES + span * _VARIANCES + index] = memory[variance]
        for index in range(_PRESENT):
            row[FEATURES - _PRESENT + index] = present[index]
    return features
