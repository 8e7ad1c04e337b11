"""The position that the controller aims for: the centre, or a point on the way from or to the backup bearings."""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.controller.signals import ControllerInputs
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import (
    AXIAL_CHANNEL,
    AXIS_COUNT,
    CHANNEL_COUNT,
    LOWER_X,
    TILT_X,
    TILT_Y,
    UPPER_X,
    X,
    Y,
    Z,
)
from flywheel_control.records import Array, Record

_LANDING_REACH = 1.005  # of the clearance: just into contact


class Reference(Record):
    origin: Array = np.zeros(AXIS_COUNT)  # the end of its path that is not the centre


@compiled
def start_from(reference: Reference, parameters: Parameters, displacement: Array) -> None:
    """From where the rotor is, so that the controller takes over without a jolt."""
    for axis in range(AXIS_COUNT):
        reference.origin[axis] = _position(parameters, displacement, axis)


@compiled
def aim_at_backup_bearings(
    reference: Reference, parameters: Parameters, steady_force: Array, feedforward: Array
) -> None:
    """At where the present load presses the rotor, so that it will lie still once the currents are off."""
    direction = math.atan2(-steady_force[Y] - feedforward[Y], -steady_force[X] - feedforward[X])
    radius, depth = (
        _LANDING_REACH * min(parameters.clearance[UPPER_X], parameters.clearance[LOWER_X]),
        _LANDING_REACH * parameters.clearance[AXIAL_CHANNEL] * parameters.has_axial,
    )
    reference.origin[X], reference.origin[Y] = radius * math.cos(direction), radius * math.sin(direction)
    reference.origin[Z] = math.copysign(depth, -steady_force[Z] - feedforward[Z])
    reference.origin[TILT_X] = reference.origin[TILT_Y] = 0.0


@compiled
def centring(progress: float) -> float:
    """The progress from the origin to the centre, shaped to have no step in velocity or acceleration."""
    return progress**3 * (10 - 15 * progress + 6 * progress**2)


@compiled
def compare(
    reference: Reference, parameters: Parameters, centred: float, displacement: Array, inputs: ControllerInputs
) -> None:
    """Fill in the position and the error. `centred` runs from 0 at the origin to 1 at the centre."""
    for axis in range(AXIS_COUNT):
        inputs.position[axis] = _position(parameters, displacement, axis)
        inputs.error[axis] = (1 - centred) * reference.origin[axis] - inputs.position[axis]


@compiled
def _position(parameters: Parameters, displacement: Array, axis: int) -> float:
    position = 0.0
    for channel in range(CHANNEL_COUNT):
        position += parameters.axes_from_channels[axis, channel] * displacement[channel]
    return position
