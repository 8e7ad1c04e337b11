"""Fits a rig's coefficients and the loop's delay to a measured response.

Displacement and current show only forces over mass, so the rotor's mass stays as the rig file has it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from flywheel_control.machine.responses import NOMINAL_DELAY, plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.commissioning.frequency_response import Response
from flywheel_tools.offline.variations import scaled_bearings

_LARGEST_MISFIT = 0.15  # beyond it, the machine is not the one that the rig file describes
_CLEARLY_BETTER = 0.7
_LAGS = [2, 5, 8]  # among the fitted factors: both eddy bandwidths, and the delay


@dataclass(frozen=True)
class Identified:
    rig: Rig
    delay: float  # s from a sample to its current, beside the lags of sensor, amplifier and eddy currents
    misfit: float  # RMS, as a fraction of the displacement

    @property
    def fits(self) -> bool:
        return self.misfit < _LARGEST_MISFIT


def identify(rig: Rig, response: Response) -> Identified:
    scale = np.sqrt(np.mean(np.abs(response.displacement) ** 2))
    spins = abs(response.speed) > rig.motor.landing_speed_rpm * RPM

    def plant(logs: Array) -> Array:
        tried, delay = _scaled(rig, np.exp(logs), spins=spins)
        return plant_response(tried, response.frequency, response.speed, delay / rig.period)

    def flat(error: Array) -> Array:
        return np.concatenate([error.real.ravel(), error.imag.ravel()]) / scale

    def closed_loop_error(logs: Array) -> Array:
        """Smooth through the whirl resonances, so it finds the right valley from afar."""
        current_error = np.linalg.solve(plant(logs), response.displacement) - response.command
        return flat(response.displacement / response.excitation[:, None, :] @ current_error)

    def displacement_error(logs: Array) -> Array:
        """Where the noise is, so it gives the least bias."""
        return flat(response.displacement - plant(logs) @ response.command)

    rough = least_squares(closed_loop_error, np.zeros(9), bounds=(-2.5, 2.5)).x
    noise = max(np.median(np.abs(displacement_error(rough))), 1e-9)
    rough[_LAGS] = 0  # noise makes the rough fit trade eddy lag for delay, up to a bound from which there is no return
    fit = least_squares(displacement_error, rough, bounds=(-2.5, 2.5), loss="soft_l1", f_scale=3 * noise).x
    misfit = np.sqrt(2 * np.mean(closed_loop_error(fit) ** 2))
    return Identified(*_scaled(rig, np.exp(fit), spins=spins), misfit=float(misfit))


def spins_as_signalled(rig: Rig, response: Response, found: Identified) -> bool | None:
    """Whether the gyroscopic coupling has the sign that the speed implies. None if it is too weak to tell."""
    if abs(response.speed) <= rig.motor.landing_speed_rpm * RPM:
        return None
    misfits = found.misfit, identify(rig, replace(response, speed=-response.speed)).misfit
    return misfits[0] < misfits[1] if min(misfits) < min(_CLEARLY_BETTER * max(misfits), _LARGEST_MISFIT) else None


def _scaled(rig: Rig, factors: Array, *, spins: bool) -> tuple[Rig, float]:
    """At rest the polar inertia shows no effect, and keeps its ratio to the transverse one."""
    radial, axial, (transverse, polar, delay) = factors.reshape(3, 3).tolist()
    bearings = scaled_bearings(rig, radial, axial)
    transverse_inertia = rig.rotor.transverse_inertia_kg_m2 * transverse
    polar_inertia = min(rig.rotor.polar_inertia_kg_m2 * (polar if spins else transverse), 2 * transverse_inertia)
    rotor = rig.rotor.model_copy(
        update={"transverse_inertia_kg_m2": transverse_inertia, "polar_inertia_kg_m2": polar_inertia}
    )
    return rig.model_copy(update={**bearings, "rotor": rotor}), NOMINAL_DELAY * rig.period * delay
