"""The lateral controller of a rig whose translation and tilt cannot be designed apart, checked on the whole model.

What is checked is the controller as it runs: with its tables interpolated, at twice as many speeds as they hold.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.core.controller.state_feedback import CONTACT_TIME, POWERS, SPEED_POINTS, StateFeedback
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.design.lateral_plant import NOMINAL, lateral_plant
from flywheel_control.design.lqg import (
    Lqg,
    closed_loop_poles,
    contact_weights,
    first_weights,
    least_damping,
    loop_figures,
    lqg,
    modelled,
)
from flywheel_control.design.shortfall import OutOfZoneError, limiting_keys, too_sensitive
from flywheel_control.design.weight_search import SLOW, Case, noise_currents, searched_weights, usual_cases, variations
from flywheel_control.machine.axes import RADIAL, TILT, TILT_X
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM

_NEGLIGIBLE = 1e-12  # in A, as rounding leaves it
_CONTACT_NOISE = 0.1  # RMS, of the amplifiers' voltage
_CONTACT_FROM = 0.6  # of the clearance
_CHECKED_SPEEDS = 2 * SPEED_POINTS - 1
_MOST_SEARCHES = 5
_MOST_COMPLIANCE = 3.0  # times the stiffest result's. More speed is not worth a rotor that a bump would drop.
_SOFTEST, _STIFFEST = (0.4, 0.6, 0.8, 0.9), (1.2, 1.05)  # factors on P, that are tried in turn

# Synchronous current is rejected only where the loop does little at that frequency, so not at a critical speed.
_LARGEST_RETURN_DIFFERENCE = 2.5
_LARGEST_PHASE_ERROR = math.radians(60)


@dataclass(frozen=True)
class CoupledDesign:
    controller: StateFeedback
    highest_speed: float  # rad/s, up to which it keeps its margins
    shortfall: str | None  # why that is less than the top speed
    p_factors: Array  # [radial or tilt, end]: the admissible range, of the designed P. D goes with the square root.
    noise_current: float  # A², the mean square in a radial coil
    rejection: Array  # [speed band, bearing, bearing]: the inverse of the sensitivity at that speed, or 0


class _Problem(NamedTuple):
    case: Case
    text: str


def coupled_design(rig: Rig) -> CoupledDesign:
    """Raises InputError if no controller is found for the rotor at standstill."""
    top_speed = rig.motor.top_speed_rpm * RPM
    checked = np.linspace(0, top_speed, _CHECKED_SPEEDS)
    results = list(_searches(rig, checked))
    most = _MOST_COMPLIANCE * min((each.compliance() for failed, _, each in results if failed > 0), default=math.inf)
    failed, problem, schedule = max(
        (each for each in results if each[2].compliance() <= most), key=lambda each: each[0]
    )
    if failed == 0:
        raise OutOfZoneError(f"rig '{rig.name}': no radial controller was found for this rotor: {problem}")

    held = checked[checked < failed]
    speeds = held[[0, len(held) // 2, -1]]

    def holds(*ranges: tuple[float, float]) -> bool:
        return not any(schedule.problem(*case) for case in itertools.product(speeds, set(itertools.product(*ranges))))

    ranges = [(1.0, 1.0), (1.0, 1.0)]
    for axis, end in itertools.product(range(2), range(2)):
        for factor in (_SOFTEST, _STIFFEST)[end]:
            widened = (ranges[axis][0], factor) if end else (factor, ranges[axis][1])
            if holds(*ranges[:axis], widened, *ranges[axis + 1 :]):
                ranges[axis] = widened
                break
    p_factors = np.array(ranges)
    contact = _Schedule(rig, contact_weights(rig, schedule.weights))
    contact = contact if all(map(contact.serves_briefly, speeds)) else schedule
    noise = noise_current(rig, schedule.law(0.0, tuple(p_factors[:, 1])))
    rejection = np.array([schedule.rejection((band + 0.5) * top_speed / SPEED_BANDS) for band in range(SPEED_BANDS)])
    return CoupledDesign(schedule.record(contact), float(held[-1]), problem, p_factors, noise, rejection)


def best_law_at_rest(rig: Rig) -> StateSpace:
    """Of a rig that is refused: the one that the refusal is about."""
    _, _, schedule = next(_searches(rig, np.linspace(0, rig.motor.top_speed_rpm * RPM, _CHECKED_SPEEDS)))
    return schedule.law(0.0)


def _searches(rig: Rig, checked: Array) -> Iterator[tuple[float, str | None, "_Schedule"]]:
    """The first speed at which each one's result fails, why, and that result.

    The next goes on from there, with the case that failed. If that was included already, it starts elsewhere.
    """
    # Gyroscopic terms of the wrong sign would throw the rotor, so there are none until the direction is confirmed.
    cases = usual_cases(rig, checked[-1] * np.array([0, 0.5, 1] if rig.motor.direction_confirmed else [0]))
    start, *other_starts = first_weights(rig)
    for _ in range(_MOST_SEARCHES):
        schedule = _Schedule(rig, start := searched_weights(rig, cases, start))
        if (problem := next(filter(None, map(schedule.problem, checked)), None)) is None:
            yield math.inf, None, schedule
            return
        yield problem.case.scheduled_speed, problem.text, schedule
        if problem.case.scheduled_speed > 0 and not rig.motor.direction_confirmed:
            # Commissioning sees the direction only above the landing speed, so the gains for standstill must get there.
            needed = next((each for each in checked if each >= 2 * rig.motor.landing_speed_rpm * RPM), checked[-1])
            turning = [Case(0.0, needed, each) for each in variations(rig)]
            if problem.case.scheduled_speed > needed or turning[0] in cases:
                return
            cases += turning
        elif not any(problem.case in (each, Case(each.scheduled_speed, each.scheduled_speed)) for each in cases):
            cases.append(problem.case)
        elif other_starts:
            start = other_starts.pop(0)
        else:
            return


def rejection_gain(return_differences: Array) -> Array:
    """The first of these, which is the nominal one, if the synchronous notch is safe with all. Otherwise zero."""
    nominal, varied = np.split(return_differences, [1])
    phase_error = np.abs(np.angle(np.linalg.eigvals(np.linalg.solve(varied, nominal)))).max()
    return nominal[0] * (
        np.linalg.norm(nominal[0], 2) < _LARGEST_RETURN_DIFFERENCE and phase_error < _LARGEST_PHASE_ERROR
    )


def noise_current(rig: Rig, law: StateSpace) -> float:
    plant = lateral_plant(rig, 0.0)
    gain = loop_figures(rig, plant.system, law, closed_loop_poles(plant.system, law)).noise_gain
    return float(np.mean((gain * noise_currents(rig, plant)) ** 2))


class _Schedule:
    def __init__(self, rig: Rig, weights: Array) -> None:
        self._rig, self._plant = rig, lateral_plant(rig, 0.0, modelled(rig, weights))
        self.weights = weights
        self._speed_step = rig.motor.top_speed_rpm * RPM / (SPEED_POINTS - 1)
        speeds = np.arange(SPEED_POINTS) * self._speed_step * rig.motor.direction_confirmed
        self._points = [lqg(rig, speed, weights) for speed in speeds]
        every_a = np.array([point.a for point in self._points])
        fit = np.linalg.pinv(np.vander(np.linspace(0, 1, SPEED_POINTS), POWERS, increasing=True))
        self._a_polynomial = np.tensordot(fit, every_a * (np.abs(every_a).max(axis=0) > _NEGLIGIBLE), 1)
        self._plants, self._variations = functools.cache(functools.partial(lateral_plant, rig)), variations(rig)
        first, modes = self._points[0], self._plant.relative.shape[1]
        self._rigid = np.stack(
            [self._plant.relative @ np.eye(modes, len(first.a), start) for start in (0, modes)], axis=1
        )
        self._gains = np.stack([first.feedback[:, start : start + 2].diagonal().real for start in (0, modes)], axis=1)

    def law(self, speed: float, p_factors: tuple[float, ...] = (1.0, 1.0)) -> StateSpace:
        place = speed / self._speed_step
        point = min(int(place), SPEED_POINTS - 2)
        below, above = (vars(each).values() for each in self._points[point : point + 2])
        a = np.tensordot((place / (SPEED_POINTS - 1)) ** np.arange(POWERS), self._a_polynomial, 1)
        _, b, c, gain, feedback = (low + (place - point) * (high - low) for low, high in zip(below, above, strict=True))
        changes = self._gains * (np.power.outer(p_factors, [1, 0.5]) - 1)
        return Lqg(a, b, c, gain, feedback + (changes[..., None] * self._rigid).sum(axis=1)).law(self._plant)

    def problem(self, speed: float, p_factors: tuple[float, ...] = (1.0, 1.0)) -> _Problem | None:
        plant, law = self._plants(speed).system, self.law(speed, p_factors)
        poles = closed_loop_poles(plant, law)
        figures = loop_figures(self._rig, plant, law, poles)
        if least_damping(poles) > 0 and figures.peak_sensitivity > self._rig.max_sensitivity:
            text = too_sensitive(self._rig, RADIAL, figures.peak_sensitivity, figures.peak_frequency, speed)
            return _Problem(Case(speed, speed), text)
        for variation in (NOMINAL, *self._variations):
            if least_damping(poles := closed_loop_poles(self._plants(speed, variation).system, law)) <= 0:
                errors = "bending frequencies 3 % off, and coefficients and the housing's mass 15 % off"
                text = f"with {errors}, the best is unstable {self._where(poles, speed)}"
                return _Problem(Case(speed, speed, variation), text)
        is_fallback = p_factors == (1.0, 1.0)  # the only gains that a loop with a fault uses
        for slower in self._speed_step * np.arange(is_fallback * speed / self._speed_step - 1e-6):
            if least_damping(poles := closed_loop_poles(self._plants(slower).system, law)) <= 0:
                text = f"without an encoder, the slowing rotor would be unstable {self._where(poles, slower)}"
                return _Problem(Case(speed, slower), text)
        return None

    def compliance(self) -> float:
        plant, law = self._plants(0.0), self.law(0.0)
        poles = closed_loop_poles(plant.system, law)
        return loop_figures(self._rig, plant.system, law, poles, SLOW * plant.frequency_scale).compliance

    def rejection(self, speed: float) -> Array:
        """In the bearings' planes."""
        frequency = np.array([speed])
        law, plants = (
            self.law(speed).response(frequency)[0],
            (self._plants(speed, each) for each in (NOMINAL, *self._variations)),
        )
        gain = rejection_gain(np.array([np.eye(2) + plant.system.response(frequency)[0] @ law for plant in plants]))
        to_planes = np.linalg.inv(self._plant.to_bearings).T @ self._plant.to_axes
        return to_planes @ gain @ np.linalg.inv(to_planes)

    def serves_briefly(self, speed: float) -> bool:
        """For the time of a contact, a mode may grow a little. But noise must leave the amplifiers their voltage."""
        plant, law, amplifier = self._plants(speed), self.law(speed), self._rig.amplifier
        figures = loop_figures(self._rig, plant.system, law, closed_loop_poles(plant.system, law))
        noise = amplifier.coil_inductance_h * (figures.noise_rate_gain * noise_currents(self._rig, plant)).max()
        growth = max(closed_loop_poles(self._plants(speed, each).system, law).real.max() for each in self._variations)
        return growth < 1 / CONTACT_TIME and noise < _CONTACT_NOISE * amplifier.max_voltage_v

    def record(self, contact: "_Schedule") -> StateFeedback:
        """In SI units."""
        plant, first, states = self._plant, self._points[0], len(self._points[0].a)
        positions, forces, rates = plant.position_scale, plant.force_scale, np.array([1, plant.frequency_scale])
        record = StateFeedback(states=states, speed_step=self._speed_step)
        levers = np.abs(self._rig.channels_from_axes[:, TILT_X])
        record.excursion[:] = _CONTACT_FROM * self._rig.radial_clearance / np.array([1, levers.max()])
        record.a_polynomial[:, :states, :states] = self._a_polynomial
        for index, points in enumerate((self._points, contact._points)):
            record.l_table[index, :, :states] = [point.observer_gain * positions for point in points]
            record.k_table[index, ..., :states] = [point.feedback * forces[:, None] for point in points]
        record.b[:states], record.c[:, :states] = first.b.real / forces, first.c.real / positions[:, None]
        record.rigid[..., :states] = self._rigid * np.outer(1 / positions, rates)[..., None]
        record.designed_gains[[RADIAL, TILT]] = self._gains * np.outer(forces * positions, 1 / rates)
        return record

    def _where(self, poles: Array, speed: float) -> str:
        frequency = abs(poles[poles.real.argmax()].imag)
        return f"at {frequency / (2 * math.pi):.0f} Hz. {limiting_keys(self._rig, RADIAL, frequency, speed)}"
