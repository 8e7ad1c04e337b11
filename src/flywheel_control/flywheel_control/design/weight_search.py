"""Searches the LQG weights for the stiffest loop that keeps its margins. The result is cached on disk."""

import contextlib
import functools
import itertools

import numpy as np
import scipy

from flywheel_control.design.disk_cache import cached
from flywheel_control.design.lateral_plant import LateralPlant, Variation, lateral_plant
from flywheel_control.design.lqg import closed_loop_poles, first_weights, least_damping, loop_figures, lqg
from flywheel_control.machine.axes import LOWER_X, UPPER_X
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_SENSITIVITY_MARGIN = 0.2  # below the limit, for the speeds in between and for a region of gains
_LEAST_DAMPING, _DAMPING_SCALE = 3e-4, 3e-3  # of any pole, on any of those machines
_NOISE_VOLTAGE = 0.1  # RMS, of the amplifiers' limit
_WEIGHT_RANGE = 7.0  # of each logarithm
_STIFFNESS_VALUE, _VIOLATION_COST = 0.3, 3.0
_ITERATIONS = 40


def variations(rig: Rig) -> list[Variation]:
    """The machines on which the loop must be stable.

    A stiff loop makes the rotor and a softly mounted housing nutate together, at a frequency that the ratio of their
    inertias sets. Unless that ratio is varied, the controller relies on it to a few percent.
    """
    coefficient, housing = (0.85, 1.15), (0.85, 1.15) if any(rig.mounts) else (1.0,)
    return [Variation(*each) for each in itertools.product((0.97, 1.03), coefficient, coefficient, housing)]


def searched_weights(rig: Rig, speeds: Array) -> Array:
    """One set for all these speeds (rad/s), so that the gains vary smoothly between them."""
    return cached(__file__, f"{rig.fingerprint} {speeds}", lambda: _search(rig, speeds))


def noise_currents(rig: Rig, plant: LateralPlant) -> Array:
    """[bearing]: the factor (A) from a scaled noise gain to its RMS current."""
    return plant.force_scale[0] / rig.ki[[UPPER_X, LOWER_X]] * rig.displacement_sensor.noise_m


def _search(rig: Rig, speeds: Array) -> Array:
    """By sequential quadratic programming. The last variable is the worst violation, so any start is feasible."""
    nominal = [lateral_plant(rig, speed) for speed in speeds]
    # The loop's gain and the negative stiffness err most when they err in opposite directions.
    corners = [each for each in variations(rig) if each.ki != each.kx]
    varied = [[lateral_plant(rig, speed, each).system for each in corners] for speed in speeds]
    # Once the encoder has failed, the schedule follows an upper bound on the speed.
    for speed, others in zip(speeds, varied, strict=True):
        slower = [each for each in speeds.max() * np.arange(4) / 4 if each < speed]
        others += [lateral_plant(rig, each, Variation(bending)).system for each in slower for bending in (0.97, 1.03)]
    volts = noise_currents(rig, nominal[0]) * rig.amplifier.coil_inductance_h / rig.amplifier.max_voltage_v

    @functools.cache
    def compliance_and_margins(weights: tuple[float, ...]) -> tuple[float, Array]:
        compliances, margins = [], []
        for speed, plant, others in zip(speeds, nominal, varied, strict=True):
            law = lqg(rig, speed, np.array(weights)).law(plant)
            poles = closed_loop_poles(plant.system, law)
            figures = loop_figures(rig, plant.system, law, poles)
            damping = np.array(
                [least_damping(poles), *(least_damping(closed_loop_poles(each, law)) for each in others)]
            )
            compliances.append(figures.compliance)
            margins += [
                np.log((rig.max_sensitivity - _SENSITIVITY_MARGIN) / figures.peak_sensitivity),
                np.log(_NOISE_VOLTAGE / max((figures.noise_rate_gain * volts).max(), _NOISE_VOLTAGE / 100)),
                *0.3 * np.arcsinh((damping - _LEAST_DAMPING) / _DAMPING_SCALE),
            ]
        return max(compliances), np.array(margins)

    def cost(weights: Array, violation: float | None = None) -> float:
        compliance, margins = compliance_and_margins(tuple(weights))
        return _STIFFNESS_VALUE * np.log(compliance) + _VIOLATION_COST * (
            max(-margins.min(), 0) if violation is None else violation
        )

    visited = [first_weights(len(rig.rotor.bending_modes))]
    with contextlib.suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        scipy.optimize.minimize(
            lambda x: cost(x[:-1], x[-1]),
            np.append(visited[0], max(-compliance_and_margins(tuple(visited[0]))[1].min(), 0)),
            method="SLSQP",
            bounds=[*((weight - _WEIGHT_RANGE, weight + _WEIGHT_RANGE) for weight in visited[0]), (0, None)],
            constraints={"type": "ineq", "fun": lambda x: compliance_and_margins(tuple(x[:-1]))[1] + x[-1]},
            options={"maxiter": _ITERATIONS, "eps": 1e-4, "ftol": 1e-3},
            callback=lambda x: visited.append(x[:-1].copy()),
        )
    return min(visited, key=cost)  # its steps do not always improve
