"""Fits a rig's coefficients, its bending modes and the loop's delay to a measured response.

Displacement and current show only forces over mass, so the rotor's mass stays as the rig file has it.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from flywheel_control.machine.axes import LOWER_X, UPPER_X
from flywheel_control.machine.bearing import Bearing
from flywheel_control.machine.responses import NOMINAL_DELAY
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.commissioning.frequency_response import Measurement, Response
from flywheel_tools.commissioning.lateral_model import LateralModel
from flywheel_tools.commissioning.mode_fit import fit_modes
from flywheel_tools.commissioning.operating_point import loaded_response
from flywheel_tools.offline.variations import scaled_bearing

_LARGEST_MISFIT = 0.15  # beyond it, the machine is not the one that the rig file describes
_LARGEST_BIAS = 0.02
_CLEARLY_BETTER = 0.7
_LAGS = slice(2, None, 3)  # among the fitted factors: the eddy bandwidths, and the delay
_DELAY_TOLERANCE = 0.5  # samples
_LIMITS: dict[str, Any] = {"bounds": (-2.5, 2.5), "max_nfev": 100}  # a model that cannot fit would take minutes
_LEAST_NUTATION = 0.05  # of the frequency that the negative stiffness gives the rigid rotor
_DIGITS = 5


@dataclass(frozen=True)
class Identified:
    rig: Rig
    delay: float  # s from a sample to its current, beside the lags of sensor, amplifier and eddy currents
    misfit: float  # RMS, as a fraction of the displacement
    modes_seen: tuple[bool, ...] = ()  # one that the response does not show stays as the file has it
    mounts_hz: tuple[float, ...] = ()  # resonances of the housing that the file lacks, and so does `rig`
    is_biased: bool = False  # by those, in its coefficients

    @property
    def fits(self) -> bool:
        return self.misfit < _LARGEST_MISFIT and not self.is_biased

    @property
    def has_nominal_delay(self) -> bool:
        return abs(self.delay / self.rig.period - NOMINAL_DELAY) <= _DELAY_TOLERANCE

    @property
    def for_design(self) -> Rig:
        """The design assumes the nominal delay. The fit trades a little of it for eddy lag; this trades it back."""
        excess, bearings = (self.delay - NOMINAL_DELAY * self.rig.period) * self.has_nominal_delay, {}
        for name, bearing in self.rig.named_bearings.items():
            lag_factor = max(1 + 2 * math.pi * bearing.eddy_bandwidth_hz * excess, 0.5)
            bearings[name] = scaled_bearing(bearing, 1, 1, 1 / lag_factor)
        return self.rig.model_copy(update=bearings)


def identify(rig: Rig, measurement: Measurement) -> Identified:
    """Modes and bearings are fitted in turn, since a loaded bearing's coefficients depend on how the shaft sags."""
    found = Identified(rig, NOMINAL_DELAY * rig.period, np.inf)
    for _ in range(3 if rig.bias.any() else 2):
        model = LateralModel(found.rig, measurement.survey, found.delay / rig.period)
        fitted = fit_modes(rig, model)
        unbiased_ki = found.rig.ki[[UPPER_X, LOWER_X]] @ fitted.ki_factors
        found = _fit_bearings(rig.model_copy(update={"rotor": fitted.rotor}), measurement.response)
        if not fitted.seen:
            break
    is_biased = bool(fitted.mounts_hz and abs(found.rig.ki[[UPPER_X, LOWER_X]].sum() / unbiased_ki - 1) > _LARGEST_BIAS)
    return replace(found, modes_seen=fitted.seen, mounts_hz=fitted.mounts_hz, is_biased=is_biased)


def as_written(filed: Rig, found: Rig) -> Rig:
    """With what was fitted rounded. Raises ValueError if a rig file may not hold such values."""

    def rounded(old: Any, new: Any) -> Any:
        if old == new:
            return new
        if isinstance(new, dict):
            return {key: rounded(old.get(key) if old else None, value) for key, value in new.items()}
        if isinstance(new, tuple):
            return tuple(itertools.starmap(rounded, itertools.zip_longest((old or ())[: len(new)], new)))
        return float(f"{new:.{_DIGITS}g}") if isinstance(new, float) else new

    own = {"upper": filed.bearings[UPPER_X].model_dump(), "lower": filed.bearings[LOWER_X].model_dump()}
    return Rig.model_validate(rounded(filed.model_dump() | own, found.model_dump()))


def _fit_bearings(rig: Rig, response: Response) -> Identified:
    scale = np.sqrt(np.mean(np.abs(response.displacement) ** 2))
    count = response.command.shape[1]
    spins = _shows_polar_inertia(rig, response.speed)

    def plant(logs: Array) -> Array:
        tried, delay = _scaled(rig, np.exp(logs), spins=spins)
        whole = loaded_response(tried, response.steady_current, response.frequency, response.speed, delay / rig.period)
        return whole[:, :count, :count]

    def flat(error: Array) -> Array:
        return np.concatenate([error.real.ravel(), error.imag.ravel()]) / scale

    def closed_loop_error(logs: Array) -> Array:
        """Smooth through the whirl resonances, so it finds the right valley from afar."""
        current_error = np.linalg.solve(plant(logs), response.displacement) - response.command
        return flat(response.displacement / response.excitation[:, None, :] @ current_error)

    def displacement_error(logs: Array) -> Array:
        """Where the noise is, so it gives the least bias."""
        return flat(response.displacement - plant(logs) @ response.command)

    rough = least_squares(closed_loop_error, np.zeros(3 * len(_fitted_bearings(rig)) + 3), **_LIMITS).x
    noise = max(np.median(np.abs(displacement_error(rough))), 1e-9)
    rough[_LAGS] = 0  # noise makes the rough fit trade eddy lag for delay, up to a bound from which there is no return
    fit = least_squares(displacement_error, rough, **_LIMITS, loss="soft_l1", f_scale=3 * noise).x
    misfit = np.sqrt(2 * np.mean(closed_loop_error(fit) ** 2))
    return Identified(*_scaled(rig, np.exp(fit), spins=spins), misfit=float(misfit))


def _shows_polar_inertia(rig: Rig, speed: float) -> bool:
    """With a weak gyroscopic moment, as on a slow and slender rotor, the fit would take the model's errors for it."""
    rotor = rig.rotor
    nutation = abs(speed) * rotor.polar_inertia_kg_m2 / rotor.transverse_inertia_kg_m2
    rigid_frequency = math.sqrt(rig.kx[[UPPER_X, LOWER_X]].sum() / rotor.mass_kg)
    return abs(speed) > rig.motor.landing_speed_rpm * RPM and nutation > _LEAST_NUTATION * rigid_frequency


def spins_as_signalled(rig: Rig, measurement: Measurement, found: Identified) -> bool | None:
    """Whether the gyroscopic coupling has the sign that the speed implies. None if it is too weak to tell."""
    if abs(speed := measurement.response.speed) <= rig.motor.landing_speed_rpm * RPM:
        return None
    response, survey = (replace(each, speed=-speed) for each in (measurement.response, measurement.survey))
    reverse = identify(rig, replace(measurement, response=response, survey=survey))
    misfits, extra_modes = (found.misfit, reverse.misfit), len(reverse.modes_seen) - len(found.modes_seen)
    if min(misfits) < min(_CLEARLY_BETTER * max(misfits), _LARGEST_MISFIT):
        return misfits[0] < misfits[1]
    # The wrong direction can fit too, with a mode of its own for each whirl of the true ones.
    return extra_modes > 0 if found.fits and reverse.fits and abs(extra_modes) > 1 else None


def _fitted_bearings(rig: Rig) -> dict[str, Bearing]:
    """Where the design relies on equal radial bearings, they stay equal."""
    if rig.has_separate_groups and not (rig.upper or rig.lower):
        return rig.named_bearings
    return {"upper": rig.bearings[UPPER_X], "lower": rig.bearings[LOWER_X]} | (
        {"axial": rig.axial} if rig.axial else {}
    )


def _scaled(rig: Rig, factors: Array, *, spins: bool) -> tuple[Rig, float]:
    """Where it does not show, the polar inertia keeps its ratio to the transverse one."""
    *each_bearing, (transverse, polar, delay) = factors.reshape(-1, 3).tolist()
    bearings = {
        name: scaled_bearing(bearing, *each)
        for (name, bearing), each in zip(_fitted_bearings(rig).items(), each_bearing, strict=True)
    }
    transverse_inertia = rig.rotor.transverse_inertia_kg_m2 * transverse
    polar_inertia = min(rig.rotor.polar_inertia_kg_m2 * (polar if spins else transverse), 1.9999 * transverse_inertia)
    if (rows := rig.rotor.gyroscopic_matrix) and spins:
        rows = ((polar_inertia / transverse_inertia, *rows[0][1:]), *rows[1:])
    found = _with_rotor(
        rig, transverse_inertia_kg_m2=transverse_inertia, polar_inertia_kg_m2=polar_inertia, gyroscopic_matrix=rows
    )
    return found.model_copy(update={"radial": None, **bearings}), NOMINAL_DELAY * rig.period * delay


def _with_rotor(rig: Rig, **values: Any) -> Rig:
    return rig.model_copy(update={"rotor": rig.rotor.model_copy(update=values)})
