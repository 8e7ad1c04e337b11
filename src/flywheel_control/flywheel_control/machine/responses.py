"""Frequency responses of a rig's parts. Frequencies are in rad/s; negative ones are backward whirl."""

import math

import numpy as np

from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.bearing import Bearing
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

NOMINAL_DELAY = 1.5  # samples: one until a command applies, and half of its hold


def lag(frequency: Array, bandwidth_hz: float) -> Array:
    return 1 / (1 + 1j * frequency / (2 * math.pi * bandwidth_hz))


def actuator(rig: Rig, bearing: Bearing, frequency: Array, delay: float = NOMINAL_DELAY) -> Array:
    """From the force that a sample's command asks for to the force on the rotor."""
    hold = np.sinc(frequency * rig.period / (2 * math.pi)) * np.exp(-1j * frequency * delay * rig.period)
    return hold * lag(frequency, rig.amplifier.bandwidth_hz) * lag(frequency, bearing.eddy_bandwidth_hz)


def actuator_lag(rig: Rig, bearing: Bearing) -> float:
    """The same as a time (s), for slow changes."""
    return NOMINAL_DELAY * rig.period + (1 / rig.amplifier.bandwidth_hz + 1 / bearing.eddy_bandwidth_hz) / (2 * math.pi)


def plant_response(rig: Rig, frequency: Array, speed: float, delay: float = NOMINAL_DELAY) -> Array:
    """m/A, [frequency, sensor, coil]"""
    model = modal_model(rig)
    at_bearings, at_sensors = (
        model.compliance(each, frequency, speed) for each in (model.at_bearings, model.at_sensors)
    )
    kx = np.diag(rig.kx)
    drive = np.stack([bearing.ki * actuator(rig, bearing, frequency, delay) for bearing in rig.bearings], axis=-1)
    drive *= lag(frequency, rig.displacement_sensor.bandwidth_hz)[:, None]
    return at_sensors @ np.linalg.inv(np.eye(CHANNEL_COUNT) - kx @ at_bearings) * drive[:, None, :]
