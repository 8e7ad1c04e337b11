"""Searches the LQG weights for the stiffest loop that keeps its margins. The result is cached on disk."""

import contextlib
import functools
import itertools
import logging
from typing import NamedTuple

import numpy as np
import scipy

from flywheel_control.design.disk_cache import cached
from flywheel_control.design.lateral_plant import NOMINAL, LateralPlant, Variation, lateral_plant
from flywheel_control.design.lqg import closed_loop_poles, least_damping, loop_figures, lqg
from flywheel_control.machine.axes import LOWER_X, UPPER_X
from flywheel_control.machine.identity import fingerprint
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_SENSITIVITY_MARGIN = 0.2  # below the limit, for the speeds in between and for a region of gains
_LEAST_DAMPING, _DAMPING_SCALE = 3e-4, 3e-3  # of any pole, on any of those machines
_NOISE_VOLTAGE = 0.1  # RMS, of the amplifiers' limit
_WEIGHT_RANGE = 7.0  # of each logarithm
_STIFFNESS_VALUE, _VIOLATION_COST = 0.3, 4.0
_ITERATIONS = 40
SLOW = 0.5  # of the frequency scale. The road's loads lie below it, so compliance counts for more there.


def variations(rig: Rig) -> list[Variation]:
    """The machines on which the loop must be stable.

    A stiff loop makes the rotor and a softly mounted housing nutate together, at a frequency that the ratio of their
    inertias sets. Unless that ratio is varied, the controller relies on it to a few percent.
    """
    coefficient, housing = (0.85, 1.15), (0.85, 1.15) if any(rig.mounts) else (1.0,)
    return [Variation(*each) for each in itertools.product(_bending_errors(rig), coefficient, coefficient, housing)]


class Case(NamedTuple):
    """The controller for one speed (rad/s), on a machine that may be slower or differ from its file."""

    scheduled_speed: float
    speed: float
    variation: Variation = NOMINAL


def usual_cases(rig: Rig, speeds: Array) -> list[Case]:
    # The loop's gain and the negative stiffness err most when they err in opposite directions.
    cases = [Case(speed, speed, each) for speed in speeds for each in variations(rig) if each.ki != each.kx]
    # Once the encoder has failed, the schedule follows an upper bound on the speed.
    for speed, slower in itertools.product(speeds, speeds.max() * np.arange(4) / 4):
        cases += [Case(speed, slower, Variation(each)) for each in _bending_errors(rig) if slower < speed]
    return cases


def searched_weights(rig: Rig, cases: list[Case], start: Array) -> Array:
    """One set for all these cases, so that the gains vary smoothly with speed."""
    return cached(__file__, f"{fingerprint(rig)} {cases} {start}", lambda: _search(rig, cases, start))


def _bending_errors(rig: Rig) -> tuple[float, ...]:
    return (0.97, 1.03) if rig.rotor.bending_modes else (1.0,)


def noise_currents(rig: Rig, plant: LateralPlant) -> Array:
    """[bearing]: the factor (A) from a scaled noise gain to its RMS current."""
    return plant.force_scale[0] / rig.ki[[UPPER_X, LOWER_X]] * rig.displacement_sensor.noise_m


@functools.cache
def _announce(name: str) -> None:
    logging.getLogger("flywheel").info("Designing a controller for '%s'. That can take a minute, and is kept.", name)


def _search(rig: Rig, cases: list[Case], start: Array) -> Array:
    """By sequential quadratic programming. The last variable is the worst violation, so any start is feasible."""
    _announce(rig.name)
    speeds = sorted({case.scheduled_speed for case in cases})
    nominal = [lateral_plant(rig, speed) for speed in speeds]
    varied = [[lateral_plant(rig, *case[1:]).system for case in cases if case[0] == speed] for speed in speeds]
    volts = noise_currents(rig, nominal[0]) * rig.amplifier.coil_inductance_h / rig.amplifier.max_voltage_v

    @functools.cache
    def compliance_and_margins(weights: tuple[float, ...]) -> tuple[float, Array]:
        compliances, margins = [], []
        for speed, plant, others in zip(speeds, nominal, varied, strict=True):
            law = lqg(rig, speed, np.array(weights)).law(plant)
            poles = closed_loop_poles(plant.system, law)
            figures = loop_figures(rig, plant.system, law, poles, SLOW * plant.frequency_scale)
            damping = np.array(
                [least_damping(poles), *(least_damping(closed_loop_poles(each, law)) for each in others)]
            )
            compliances.append(figures.compliance)
            margins += [
                *np.log((rig.max_sensitivity - _SENSITIVITY_MARGIN) / figures.band_peaks),
                np.log(_NOISE_VOLTAGE / max((figures.noise_rate_gain * volts).max(), _NOISE_VOLTAGE / 100)),
                *0.3 * np.arcsinh((damping - _LEAST_DAMPING) / _DAMPING_SCALE),
            ]
        return float(np.log(compliances).mean()), np.array(margins)

    def cost(weights: Array, violation: float | None = None) -> float:
        log_compliance, margins = compliance_and_margins(tuple(weights))
        violation = max(-margins.min(), 0) if violation is None else violation
        return _STIFFNESS_VALUE * log_compliance + _VIOLATION_COST * violation

    visited = [start]
    with contextlib.suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        scipy.optimize.minimize(
            lambda x: cost(x[:-1], x[-1]),
            np.append(start, max(-compliance_and_margins(tuple(start))[1].min(), 0)),
            method="SLSQP",
            bounds=[*((weight - _WEIGHT_RANGE, weight + _WEIGHT_RANGE) for weight in start), (0, None)],
            constraints={"type": "ineq", "fun": lambda x: compliance_and_margins(tuple(x[:-1]))[1] + x[-1]},
            options={"maxiter": _ITERATIONS, "eps": 1e-3, "ftol": 1e-3},
            callback=lambda x: visited.append(x[:-1].copy()),
        )
    return min(visited, key=cost)  # its steps do not always improve
