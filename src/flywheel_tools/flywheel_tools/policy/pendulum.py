"""The dual-axis reaction-wheel pendulum of Rzagaliyev and Varol's slides, on which the method is checked.

Its state is two angles, their rates, and the speeds of two wheels mounted at 45°. Its inputs are their currents.
"""

import math
from typing import Any

import numpy as np

from flywheel_control.records import Array
from flywheel_control.units import GRAVITY
from flywheel_tools.policy.plant import Components, Controller, Plant

PERIOD = 0.01  # s

_INERTIA, _AXIAL_INERTIA, _WEIGHT_MOMENT = 0.19, 0.01, 1.49 * GRAVITY * 0.31
_SPRINGS, _FRICTIONS, _WHEEL_FRICTIONS = (12.5, 6.9), (0.09, 0.12), (1.11e-4, 9.4e-5)
_WHEEL_AXIAL, _WHEEL_TRANSVERSE, _TORQUE_CONSTANT = 7.53e-4, 3.95e-4, 0.13
_SCALES = np.array([0.02, 0.02, 0.15, 0.15, 50, 50])

# The starts and the rule of success were fixed before any training.
_LARGEST_START = np.array([0.15, 0.15, 1.2, 1.2, 100, 100])
_LEAST_START_ANGLE = 0.05  # rad, so that no run succeeds by itself
_SETTLED = np.array([0.005, 0.005, 0.05, 0.05, 50, 50])
_DURATION, _SETTLED_TIME = 4.0, 0.5  # s


def rates(state: Components, currents: Components, parameters: Components, maths: Any) -> list[Any]:
    angle1, angle2, rate1, rate2, *wheels = state
    mass, spring1, spring2, friction1, friction2 = parameters
    s1, c1, s2, c2 = maths.sin(angle1), maths.cos(angle1), maths.sin(angle2), maths.cos(angle2)
    torques, wheel_rates, push1, push2 = [], [], 0.0, 0.0
    for sign, wheel, current, friction in zip((1, -1), wheels, currents, _WHEEL_FRICTIONS, strict=True):
        along, across = c1 + sign * s1 * s2, s1 - sign * c1 * s2
        inertia = (_WHEEL_AXIAL * along**2 + _WHEEL_TRANSVERSE * (c2**2 + across**2)) / 2
        by_angle1 = (_WHEEL_TRANSVERSE - _WHEEL_AXIAL) * along * across
        by_angle2 = (
            sign * c2 * (_WHEEL_AXIAL * along * s1 - _WHEEL_TRANSVERSE * across * c1) - _WHEEL_TRANSVERSE * c2 * s2
        )
        torques.append(_TORQUE_CONSTANT * current - friction * wheel)
        wheel_rates.append((torques[-1] - wheel * (by_angle1 * rate1 + by_angle2 * rate2)) / inertia)
        push1, push2 = push1 + wheel**2 * by_angle1 / 2, push2 + wheel**2 * by_angle2 / 2

    # Added mass is spread as the pendulum's own is.
    inertia, axial, weight = mass * _INERTIA, mass * _AXIAL_INERTIA, mass * _WEIGHT_MOMENT
    swirl = (inertia - axial) * s1 * c1
    push1 += c2 * (torques[1] - torques[0]) / math.sqrt(2) - swirl * rate2**2 - weight * s1 * c2
    push2 += 2 * swirl * rate1 * rate2 - (torques[1] + torques[0]) / math.sqrt(2) - weight * c1 * s2
    push1 -= friction1 * _FRICTIONS[0] * rate1 + spring1 * _SPRINGS[0] * angle1
    push2 -= friction2 * _FRICTIONS[1] * rate2 + spring2 * _SPRINGS[1] * angle2
    return [rate1, rate2, push1 / inertia, push2 / (inertia * c1**2 + axial * s1**2), *wheel_rates]


def _step(state: Components, currents: Components, parameters: Components, maths: Any) -> list[Any]:
    """By Runge and Kutta's rule."""
    slopes = [rates(state, currents, parameters, maths)]
    for fraction in (0.5, 0.5, 1.0):
        ahead = [value + fraction * PERIOD * slope for value, slope in zip(state, slopes[-1], strict=True)]
        slopes.append(rates(ahead, currents, parameters, maths))
    return [value + PERIOD * (a + 2 * b + 2 * c + d) / 6 for value, a, b, c, d in zip(state, *slopes, strict=True)]


def _random_starts(rng: np.random.Generator, runs: int) -> Array:
    starts = rng.uniform(-_LARGEST_START, _LARGEST_START, (2 * runs + 20, len(_LARGEST_START)))
    return starts[np.hypot(starts[:, 0], starts[:, 1]) >= _LEAST_START_ANGLE][:runs]


def _trial(controller: Controller, parameters: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    states, inputs = [_random_starts(rng, len(parameters))] * PENDULUM.window, []
    for _ in range(round(_DURATION / PERIOD)):
        inputs.append(controller(np.stack(states[-PENDULUM.window :], axis=1)))
        states.append(PENDULUM.advance(states[-1], inputs[-1], parameters))
    return np.array(states[PENDULUM.window :]), np.array(inputs)


PENDULUM: Plant = Plant(
    name="pendulum",
    step=_step,
    changes={
        "mass": (1, 1.3),
        "spring 1": (0.8, 1),
        "spring 2": (0.8, 1),
        "friction 1": (0.8, 1.2),
        "friction 2": (0.8, 1.2),
    },
    random_starts=_random_starts,
    trial=_trial,
    is_settled=lambda states: np.max(np.abs(states) / _SETTLED, axis=-1) <= 1,
    settled_steps=round(_SETTLED_TIME / PERIOD),
    state_weights=np.array([5e4, 5e4, 500, 100, 0.01, 0.01]),
    input_weights=np.array([1.0, 1.0]),
    input_limits=np.array([3.0, 3.0]),
    state_scales=_SCALES,
    history_noise=0.03 * _SCALES,
    period=PERIOD,
    horizon=120,
    window=10,
    memory=(32, 2),
    baselines={},
)
