"""Feedforward closes a second loop through a housing that moves on its mount. This keeps it in the rig's zone."""

import functools
import math
from typing import NamedTuple

import numpy as np

from flywheel_control.core.feedforward.housing_filter import STAGES, HousingFilter, new_housing_filter
from flywheel_control.core.feedforward.source import fed_groups
from flywheel_control.design.axis_model import frequencies
from flywheel_control.design.gain_region import as_designed
from flywheel_control.design.law_response import law_response
from flywheel_control.design.own_gains import running_gains
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.machine.axes import AXIAL, CHANNEL_COUNT, FIRST_AXIS, GROUP_COUNT, GROUP_OF_AXIS, RADIAL, TILT
from flywheel_control.machine.modal_model import in_x_and_y, modal_model
from flywheel_control.machine.responses import actuator, lag, plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_ATTENUATIONS = (1.0, 2.0, 4.0, 8.0, 16.0)  # factors on the weight of the filter's stop band, tried in turn
_NEAR_MOUNT = np.geomspace(0.3, 2, 1000)  # of its frequency. The second loop can make that resonance very sharp.


class FeedforwardDesign(NamedTuple):
    housing_filter: HousingFilter
    is_fed: Array  # for each group


@functools.lru_cache(maxsize=16)
def feedforward_design(rig: Rig) -> FeedforwardDesign:
    """A group gets as little more attenuation as keeps the sensitivity in the zone, and no feedforward if none does."""
    design, sensors = FeedforwardDesign(new_housing_filter(rig), fed_groups(rig)), rig.housing_sensors
    looped = [group for group in (AXIAL, RADIAL, TILT) if design.is_fed[group] and rig.mounts[group]]
    if not (looped and sensors and sensors.axes_confirmed) or rig.cautious:
        return design
    design.is_fed[looped] = False
    near = [2 * math.pi * mount.frequency_hz * _NEAR_MOUNT for mount in rig.mounts if mount]
    frequency, speeds = (
        np.unique(np.concatenate([frequencies(rig), *near])),
        permitted_speed(rig) * np.array([0, 0.5, 1]),
    )
    unfed = np.array([np.eye(CHANNEL_COUNT) + _linear_loop(rig, frequency, speed) for speed in speeds])

    def peak() -> float:
        """Infinite if the second loop encircles the critical point."""
        fed = unfed - np.array([_fed_loop(rig, design, frequency, speed) for speed in speeds])
        phase = np.unwrap(np.angle(np.linalg.det(fed) / np.linalg.det(unfed)))
        if np.abs(phase[:, -1] - phase[:, 0]).max() > math.pi:
            return math.inf
        return float(np.abs(np.linalg.inv(fed).diagonal(axis1=-2, axis2=-1)).max())

    limit = max(as_designed(rig).max_sensitivity, peak())
    for group in looped:
        design.is_fed[group], axes = True, np.equal(GROUP_OF_AXIS, group)
        for attenuation in _ATTENUATIONS:
            design.housing_filter.weights[:, axes] = new_housing_filter(rig, attenuation).weights[:, axes]
            if peak() <= limit:
                break
        else:
            design.is_fed[group] = False
    return design


def fed_currents(rig: Rig, design: FeedforwardDesign, frequency: Array, speed: float) -> Array:
    """A/N, [frequency, coil, bearing]: what is fed forward for the bearings' own force, which shakes the housing."""
    whirls = (_fed_forces(rig, design, each, speed) for each in (frequency, -frequency))
    return in_x_and_y(*whirls)[:, :CHANNEL_COUNT, :CHANNEL_COUNT] / rig.ki[:, None]


def _linear_loop(rig: Rig, frequency: Array, speed: float) -> Array:
    law = law_response(rig, running_gains(rig, speed), speed, frequency, adapts=False)
    return law @ plant_response(rig, frequency, speed)


def _fed_loop(rig: Rig, design: FeedforwardDesign, frequency: Array, speed: float) -> Array:
    model = modal_model(rig)
    drive = rig.ki * np.stack([actuator(rig, bearing, frequency) for bearing in rig.bearings], axis=-1)
    pulled = rig.kx[:, None] * model.compliance(model.at_bearings, frequency, speed)
    return (
        fed_currents(rig, design, frequency, speed) @ np.linalg.inv(np.eye(CHANNEL_COUNT) - pulled) * drive[:, None, :]
    )


def _fed_forces(rig: Rig, design: FeedforwardDesign, frequency: Array, speed: float) -> Array:
    """[frequency, bearing, bearing]: the force that is fed forward for each unit that shakes the housing."""
    assert rig.housing_sensors
    model, housing, sensors, s = modal_model(rig), design.housing_filter, rig.housing_sensors, 1j * frequency[:, None]
    delay = np.exp(-s * rig.period)
    stages = (housing.smoothing / (1 - (1 - housing.smoothing) * delay)) ** np.arange(1, STAGES + 1)
    predicted = stages @ housing.weights[:, FIRST_AXIS] * (1 + sensors.scale_error) * design.is_fed
    predicted *= lag(frequency, sensors.bandwidth_hz)[:, None] * np.exp(-s * sensors.latency_s)
    inertia = model.mass[:GROUP_COUNT]
    tilting = s * (inertia * (1 - delay) / rig.period - 1j * speed * rig.rotor.polar_inertia_kg_m2)  # from the rate
    loads = predicted * np.where(np.arange(GROUP_COUNT) == TILT, tilting, inertia * s**2)
    motion = model.housing @ model.receptance(frequency, speed) @ model.at_bearings.T
    return np.linalg.inv(model.at_bearings[:, :GROUP_COUNT]).T @ (loads[..., None] * motion)
