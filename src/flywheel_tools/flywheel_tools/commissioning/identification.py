"""Fits a rig's coefficients and the loop's delay to a measured response.

Displacement and current show only forces over mass, so the rotor's mass stays as the rig file has it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from flywheel_control.compiled import Array
from flywheel_control.rig import Rig
from flywheel_control.units import RPM
from flywheel_tools.commissioning.frequency_response import Response

NOMINAL_DELAY = 1.5  # samples: one until a command applies, and half of its hold

_LARGEST_MISFIT = 0.15  # beyond it, the machine is not the rigid rotor of the model


@dataclass(frozen=True)
class Identified:
    rig: Rig
    delay: float  # s from a sample to its current, beside the lags of sensor, amplifier and eddy currents
    misfit: float  # RMS, as a share of the displacement

    @property
    def fits(self) -> bool:
        return self.misfit < _LARGEST_MISFIT


def plant_response(rig: Rig, delay: float, frequency: Array, speed: float) -> Array:
    """m/A, [frequency, sensor, coil]"""
    s, rotor, geometry = 1j * frequency[:, None, None], rig.rotor, rig.channels_from_axes
    inertia = np.diag([rotor.mass_kg] * 3 + [rotor.transverse_inertia_kg_m2] * 2)
    gyroscopic = np.zeros((5, 5))
    gyroscopic[3, 4], gyroscopic[4, 3] = rotor.polar_inertia_kg_m2 * speed, -rotor.polar_inertia_kg_m2 * speed
    kx, ki, eddy = np.array([(each.kx, each.ki, each.eddy_bandwidth_hz) for each in rig.bearings]).T
    stiffness = inertia * s**2 + gyroscopic * s - geometry.T * kx @ geometry

    def lag(hertz: Any) -> Array:
        return 1 / (1 + s / (2 * math.pi * hertz))

    hold = np.sinc(frequency * rig.period / (2 * math.pi))[:, None, None]
    drive = (
        ki
        * lag(eddy)
        * lag(rig.amplifier.bandwidth_hz)
        * lag(rig.displacement_sensor.bandwidth_hz)
        * hold
        * np.exp(-s * delay)
    )
    return geometry @ np.linalg.inv(stiffness) @ geometry.T * drive


def identify(rig: Rig, response: Response) -> Identified:
    scale = np.sqrt(np.mean(np.abs(response.displacement) ** 2))
    spins = abs(response.speed) > rig.motor.landing_speed_rpm * RPM

    def plant(logs: Array) -> Array:
        return plant_response(*_scaled(rig, np.exp(logs), spins=spins), response.frequency, response.speed)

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
    fit = least_squares(displacement_error, rough, bounds=(-2.5, 2.5), loss="soft_l1", f_scale=3 * noise).x
    misfit = np.sqrt(2 * np.mean(closed_loop_error(fit) ** 2))
    return Identified(*_scaled(rig, np.exp(fit), spins=spins), misfit=float(misfit))


def _scaled(rig: Rig, factors: Array, *, spins: bool) -> tuple[Rig, float]:
    """At rest the polar inertia shows no effect, and keeps its ratio to the transverse one."""
    *bearing_factors, transverse, polar, delay = factors.tolist()
    bearings = {
        name: bearing.model_copy(
            update={
                "force_per_displacement_n_per_m": bearing.kx * kx,
                "force_per_current_n_per_a": bearing.ki * ki,
                "eddy_bandwidth_hz": bearing.eddy_bandwidth_hz * eddy,
                "magnetic_circuit": None,
            }
        )
        for name, bearing, (kx, ki, eddy) in (
            ("radial", rig.radial, bearing_factors[:3]),
            ("axial", rig.axial, bearing_factors[3:]),
        )
    }
    transverse_inertia = rig.rotor.transverse_inertia_kg_m2 * transverse
    polar_inertia = min(rig.rotor.polar_inertia_kg_m2 * (polar if spins else transverse), 2 * transverse_inertia)
    rotor = rig.rotor.model_copy(
        update={"transverse_inertia_kg_m2": transverse_inertia, "polar_inertia_kg_m2": polar_inertia}
    )
    return rig.model_copy(update={**bearings, "rotor": rotor}), NOMINAL_DELAY * rig.period * delay
