"""A controller's inputs and outputs, by axis: m and N for translation, rad and N·m for tilt."""

import numpy as np

from flywheel_control.machine.axes import AXIS_COUNT
from flywheel_control.records import Array, Record

TONES = 4  # frequencies of the response probe, at which a controller must know its own response


class ControllerInputs(Record):
    position: Array = np.zeros(AXIS_COUNT)
    error: Array = np.zeros(AXIS_COUNT)  # the reference less the position
    dt: float = 0.0  # s since the last step
    continuous: bool = False  # whether the position may be differentiated against the last step's
    feedforward: Array = np.zeros(AXIS_COUNT)  # the force that is being added to the controller's
    total_force: Array = np.zeros(AXIS_COUNT)  # of the last step, with all that was added
    excess: Array = np.zeros(AXIS_COUNT)  # the part of that which the current limit cut off
    load_change: Array = np.zeros(AXIS_COUNT)  # to add to the steady force, which another controller has found
    recovering: bool = False  # from a shock


class ControllerOutputs(Record):
    force: Array = np.zeros(AXIS_COUNT)
    steady_force: Array = np.zeros(AXIS_COUNT)  # the part of that force that holds a steady load
