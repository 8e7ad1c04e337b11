"""The frequency response from the sensors to the coils: controller, unbalance compensation and allocation together."""

import numpy as np

from flywheel_control.core import controller
from flywheel_control.core.controller.linear_form import linear_form
from flywheel_control.core.feedforward import unbalance
from flywheel_control.core.feedforward.unbalance import closed_loop_stiffness
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.machine.axes import FIRST_AXIS, LAST_AXIS
from flywheel_control.machine.modal_model import in_x_and_y
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array


def law_response(rig: Rig, gains: Array, speed: float, frequency: Array) -> Array:
    """A/m, [frequency, coil, sensor], with the sign of negative feedback."""
    loop = new_control_loop(rig)
    controller.schedule(loop.controller, np.array(gains, float), float(speed), True)
    by_axis = linear_form(loop.controller, rig.period).response(frequency)
    for group in unbalance.LATERAL_GROUPS if speed > unbalance.LEAST_SPEED else ():
        stiffness = closed_loop_stiffness(loop.controller, loop.parameters, loop.unbalance.lag, group, speed, speed)
        # The learning integrates in axes that turn with the rotor.
        whirls = (unbalance.LEARNING_RATE * stiffness / (1j * (whirl - speed)) for whirl in (frequency, -frequency))
        axes = slice(FIRST_AXIS[group], LAST_AXIS[group] + 1)
        by_axis[:, axes, axes] += in_x_and_y(*(each[:, None, None] for each in whirls))
    geometry = rig.channels_from_axes
    by_channel = np.linalg.inv(geometry).T @ by_axis + rig.kx[:, None] * geometry
    return by_channel @ np.linalg.inv(rig.sensors_from_axes) / rig.ki[:, None]
