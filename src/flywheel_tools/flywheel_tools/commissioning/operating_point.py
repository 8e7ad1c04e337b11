"""The plant under a steady load, which changes a biased bearing's coefficients from those at the centre."""

import numpy as np

from flywheel_control.machine.axes import AXIAL_BEARING, CHANNEL_COUNT
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array


def loaded_coefficients(rig: Rig, current: Array) -> tuple[Array, Array]:
    """Each channel's kx and ki at these steady currents: the slopes of the differential force."""
    if not (biased := rig.bias > 0).any():
        return rig.kx, rig.ki
    load, offset = np.zeros((2, CHANNEL_COUNT))
    load[biased] = current[biased] / rig.bias[biased]
    offset[biased] = _sag(rig, rig.ki * current)[biased] / rig.air_gaps[biased]
    currents, gaps = np.maximum([1 + load, 1 - load], 0), np.array([1 - offset, 1 + offset])
    return rig.kx * (currents**2 / gaps**3).mean(axis=0), rig.ki * (currents / gaps**2).mean(axis=0)


def loaded_response(rig: Rig, current: Array, frequency: Array, speed: float, delay: float) -> Array:
    """As `plant_response`, with those coefficients. `delay` is in samples."""
    model, (kx, ki) = modal_model(rig), loaded_coefficients(rig, current)
    pushed, sensed = (model.compliance(each, frequency, speed) for each in (model.at_bearings, model.at_sensors))
    drive = np.stack([actuator(rig, bearing, frequency, delay) for bearing in rig.bearings], axis=-1)
    drive *= ki * lag(frequency, rig.displacement_sensor.bandwidth_hz)[:, None]
    return sensed @ np.linalg.inv(np.eye(CHANNEL_COUNT) - kx[:, None] * pushed) * drive[:, None, :]


def _sag(rig: Rig, force: Array) -> Array:
    """Where the shaft is in each bearing, when these forces bend it and the sensors read zero."""
    model = modal_model(rig)
    pushed, sensed = (each[:AXIAL_BEARING, model.is_bending] for each in (model.at_bearings, model.at_sensors))
    bent = pushed.T @ force[:-1].reshape(2, 2) / (model.mass * model.frequency**2)[model.is_bending, None]
    at_bearings, at_sensors = (np.append(shapes @ bent, 0) for shapes in (pushed, sensed))
    return at_bearings - rig.channels_from_axes @ np.linalg.solve(rig.sensors_from_axes, at_sensors)
