"""Frequency responses of a rig's parts. Frequencies are in rad/s; negative ones are backward whirl."""

import math

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.rig import Bearing, Resonance, Rig

NOMINAL_DELAY = 1.5  # samples: one until a command applies, and half of its hold


def lag(frequency: Array, bandwidth_hz: float) -> Array:
    return 1 / (1 + 1j * frequency / (2 * math.pi * bandwidth_hz))


def resonance(frequency: Array, mode: Resonance) -> Array:
    """Deflection per force, times the modal mass."""
    natural = 2 * math.pi * mode.frequency_hz
    return 1 / (natural**2 - frequency**2 + 2j * mode.damping_ratio * natural * frequency)


def actuator(rig: Rig, bearing: Bearing, frequency: Array, delay: float = NOMINAL_DELAY) -> Array:
    """From the force that a sample's command asks for to the force on the rotor."""
    hold = np.sinc(frequency * rig.period / (2 * math.pi)) * np.exp(-1j * frequency * delay * rig.period)
    return hold * lag(frequency, rig.amplifier.bandwidth_hz) * lag(frequency, bearing.eddy_bandwidth_hz)


def actuator_lag(rig: Rig, bearing: Bearing) -> float:
    """The same as a time (s), for slow changes."""
    return NOMINAL_DELAY * rig.period + (1 / rig.amplifier.bandwidth_hz + 1 / bearing.eddy_bandwidth_hz) / (2 * math.pi)


def plant_response(rig: Rig, frequency: Array, speed: float, delay: float = NOMINAL_DELAY) -> Array:
    """m/A, [frequency, sensor, coil]"""
    s, rotor, geometry = 1j * frequency[:, None, None], rig.rotor, rig.channels_from_axes
    gyroscopic = np.zeros((5, 5))
    gyroscopic[3, 4], gyroscopic[4, 3] = rotor.polar_inertia_kg_m2 * speed, -rotor.polar_inertia_kg_m2 * speed
    compliance = np.linalg.inv(np.diag(rig.inertias) * s**2 + gyroscopic * s)
    if rig.housing:
        compliance = compliance + np.diag(1 / rig.housing.inertias) * resonance(frequency, rig.housing)[:, None, None]
    at_bearings, at_sensors = geometry @ compliance @ geometry.T, rig.sensors_from_axes @ compliance @ geometry.T
    if mode := rotor.bending_mode:
        bending = resonance(frequency, mode)[:, None, None] / rotor.mass_kg
        pushed, sensed = mode.channel_shapes
        at_bearings, at_sensors = at_bearings + pushed @ pushed.T * bending, at_sensors + sensed @ pushed.T * bending

    kx = np.diag(rig.kx)
    drive = np.stack([bearing.ki * actuator(rig, bearing, frequency, delay) for bearing in rig.bearings], axis=-1)
    drive *= lag(frequency, rig.displacement_sensor.bandwidth_hz)[:, None]
    return at_sensors @ np.linalg.inv(np.eye(5) - kx @ at_bearings) * drive[:, None, :]
