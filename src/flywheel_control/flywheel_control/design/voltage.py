"""Which gains the amplifiers can follow. A coil takes L·di/dt + R·i, and a current that is slew-limited lags.

Synchronous current takes its voltage first. What is left must carry the sensors' noise, and a swing of the rotor such
as a lift-off or a shock leaves behind.
"""

import math

import numpy as np
import scipy

from flywheel_control.core.controller.pid import DERIVATIVE, PROPORTIONAL
from flywheel_control.core.feedforward import unbalance
from flywheel_control.design.axis_model import AxisModel
from flywheel_control.design.pid_terms import term_responses
from flywheel_control.machine.axes import AXIAL, LAST_AXIS, LOWER_X, RADIAL, UPPER_X, X
from flywheel_control.machine.responses import lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

SYNCHRONOUS_FRACTION = 0.7  # of the voltage

_SWING = 0.05  # of the clearance
_MOST_LAG = 0.15  # rad at the crossover: under half of the phase margin that a peak sensitivity of 3 ensures
_ANGLES = np.linspace(-math.pi, math.pi, 128, endpoint=False) + math.pi / 128  # radians per sample


def synchronous_voltage(rig: Rig, radial: AxisModel, p: Array, d: Array, speed: float) -> Array:
    """The peak (V) in a radial coil, from unbalance and runout, on radial gains at a speed (rad/s)."""
    mass, runout = rig.rotor.mass_kg, rig.displacement_sensor.runout_m or (0.0,)
    voltage = np.zeros(np.shape(p))
    for order, amplitude in enumerate(runout, start=1):
        frequency = order * speed
        force = (mass * frequency**2 + rig.kx[UPPER_X] + rig.kx[LOWER_X]) * amplitude
        force += mass * speed**2 * rig.rotor.eccentricity_m * (order == 1)
        passed = radial.transmissibility(p, d, frequency)
        eddy = abs(lag(np.array(frequency), rig.slowest_bearing(RADIAL).eddy_bandwidth_hz))
        learnt = min(force, unbalance.LARGEST_FRACTION * rig.largest_forces[X] * eddy) * (order == 1)
        exerted = np.maximum(passed * force, learnt + passed * (force - learnt))  # before and after the learning
        voltage += exerted / eddy * _current_per_force(rig, X) * _impedance(rig, frequency)
    return voltage


def can_follow(rig: Rig, group: int, p: Array, d: Array, cross: Array, voltage: Array | float) -> Array:
    """For each pair of gains, whether that voltage (V) in each of the group's coils is enough."""
    axis, bearing = LAST_AXIS[group], rig.slowest_bearing(group)
    voltage = voltage / (1 if group == AXIAL else 2)  # radial and tilt share their coils
    inertia = rig.inertias[axis]
    crossover = np.sqrt((d**2 + np.hypot(d**2, 2 * inertia * p)) / 2) / inertia  # where |P + iωD| = inertia·ω²
    swing = _SWING * bearing.clearance_m / np.abs(rig.channels_from_axes[:, axis]).max()
    swing_current = inertia * crossover**2 * swing * _current_per_force(rig, axis)
    carries_swing = swing_current * _impedance(rig, crossover) <= voltage
    return carries_swing & (crossover * _delay_from_noise(rig, group, p, d, cross, voltage) <= _MOST_LAG)


def _delay_from_noise(rig: Rig, group: int, p: Array, d: Array, cross: Array, voltage: Array | float) -> Array:
    """Noise that clips the voltage lowers the current loop's gain, by the describing function for a Gaussian input.

    The voltage's spectrum lies far above the crossover, where the rotor does not respond.
    """
    axis, amplifier, z = LAST_AXIS[group], rig.amplifier, np.exp(1j * _ANGLES)
    decay = math.exp(-2 * math.pi * amplifier.bandwidth_hz * rig.period)
    impedance = amplifier.coil_inductance_h * (z - 1) / rig.period + amplifier.coil_resistance_ohm
    coil = impedance * (1 - decay) / (z - decay)  # volts for each ampere commanded
    noise = rig.displacement_sensor.noise_m * np.linalg.norm(np.linalg.inv(rig.sensors_from_axes)[axis])
    terms = (term_responses(rig, group, _ANGLES / rig.period) * cross[:, None])[[PROPORTIONAL, DERIVATIVE]]
    terms = terms * coil * noise * _current_per_force(rig, axis)
    covariance = (terms @ terms.conj().T).real / len(_ANGLES)
    variance = covariance[0, 0] * p**2 + 2 * covariance[0, 1] * p * d + covariance[1, 1] * d**2
    gain = scipy.special.erf(voltage / np.sqrt(2 * np.maximum(variance, 1e-30)))
    return rig.period / (1 - decay) * (1 / gain - 1)


def _current_per_force(rig: Rig, axis: int) -> float:
    """In the coil that does the most for an axis."""
    return float(np.abs(np.linalg.inv(rig.channels_from_axes)[axis] / rig.ki).max())


def _impedance(rig: Rig, frequency: Array | float) -> Array:
    return np.hypot(rig.amplifier.coil_resistance_ohm, frequency * rig.amplifier.coil_inductance_h)
