"""A controller's inputs and outputs, by axis: m and N for translation, rad and N·m for tilt."""

import numpy as np

from flywheel_control.machine.axes import AXIS_COUNT
from flywheel_control.records import Array, Record


class ControllerInputs(Record):
    position: Array = np.zeros(AXIS_COUNT)
    error: Array = np.zeros(AXIS_COUNT)  # the reference less the position
    dt: float = 0.0  # s since the last step
    continuous: bool = False  # whether the position may be differentiated against the last step's
    feedforward: Array = np.zeros(AXIS_COUNT)  # the force that is being added to the controller's
    excess: Array = np.zeros(AXIS_COUNT)  # of the last step's force, what the amplifiers could not give
    recovering: bool = False  # from a shock


class ControllerOutputs(Record):
    force: Array = np.zeros(AXIS_COUNT)
    steady_force: Array = np.zeros(AXIS_COUNT)  # the part of that force that holds a steady load
