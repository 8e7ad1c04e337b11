"""The sensitivity in operation, which is what commissioning measures. Three things add to the linear part's.

An adaptive filter acts close to the rotor's speed. Feedforward closes a second loop through a housing that moves on its
mount. And a biased bearing that carries the rotor's weight has other coefficients than at no load.
"""

from itertools import compress

import numpy as np

from flywheel_control.core.feedforward.unbalance import LEARNING_RATE
from flywheel_control.design.feedforward_loop import fed_currents, feedforward_design
from flywheel_control.design.law_response import law_response
from flywheel_control.design.own_gains import running_gains
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_tools.analysis.loop import Loop
from flywheel_tools.commissioning.operating_point import loaded_coefficients

_NEAR_SPEED = LEARNING_RATE * np.sinh(np.linspace(-4, 4, 64))  # rad/s, where the adaptive filters act
_NEAR_PEAK = 0.9  # of its height


def peaks_in_operation(rig: Rig, loop: Loop) -> Array:
    """Of each channel, at its coil."""
    sensors, feedforward = rig.housing_sensors, feedforward_design(rig)
    is_looped = bool(sensors and sensors.axes_confirmed and not rig.cautious) and any(
        compress(rig.mounts, feedforward.is_fed)
    )
    matters = (np.abs(loop.sensitivity) > _NEAR_PEAK * loop.peaks).any(axis=1) | is_looped
    near = loop.speed + _NEAR_SPEED
    frequency, speed = np.union1d(near[near > loop.frequency[0]], loop.frequency[matters]), loop.speed

    steady = np.linalg.solve(rig.channels_from_axes.T, rig.weight) / rig.ki
    law = law_response(rig, running_gains(rig, speed), speed, frequency)
    if rig.bias.any():  # the loop cancels the negative stiffness for that current, but knows nothing of the shaft's sag
        rigid = rig.rotor.model_copy(update={"bending_modes": (), "gyroscopic_matrix": None})
        kx, ki = loaded_coefficients(rig.model_copy(update={"rotor": rigid}), steady)
        to_bearings = rig.channels_from_axes @ np.linalg.inv(rig.sensors_from_axes)
        law = (rig.ki[:, None] * law + (kx - rig.kx)[:, None] * to_bearings) / ki[:, None]

    model, (kx, ki) = modal_model(rig), loaded_coefficients(rig, steady)
    pushed, sensed = (model.compliance(each, frequency, speed) for each in (model.at_bearings, model.at_sensors))
    drive = ki * np.stack([actuator(rig, bearing, frequency) for bearing in rig.bearings], axis=-1)
    forces = np.linalg.inv(np.eye(CHANNEL_COUNT) - kx[:, None] * pushed) * drive[:, None, :]
    feedback = law @ sensed * lag(frequency, rig.displacement_sensor.bandwidth_hz)[:, None, None]
    if is_looped:
        feedback -= fed_currents(rig, feedforward, frequency, speed)
    count = rig.channel_count
    sensitivity = np.linalg.inv(np.eye(count) + (feedback @ forces)[:, :count, :count])
    return np.abs(sensitivity.diagonal(axis1=1, axis2=2)).max(axis=0)
