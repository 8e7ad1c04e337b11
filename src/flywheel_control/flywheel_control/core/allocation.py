"""From the forces on the rotor's axes to the coils' currents."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.bearing_force import current_for, force_of
from flywheel_control.core.controller.signals import ControllerInputs
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import AXIS_COUNT, CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record


class Allocation(Record):
    # A command further than this from the coil's current would need more than the amplifier's voltage.
    largest_step: Final[float] = math.inf  # A
    amplifier_coefficient: Final[float] = 0.0
    expected_current: Array = np.zeros(CHANNEL_COUNT)  # once the last command has acted
    saturated: bool = False


def new_allocation(rig: Rig) -> Allocation:
    """An observer must know what the voltage limit cuts off. For the PID, the admissible gain region allows for it."""
    if rig.uses_pid:
        return Allocation()
    amplifier, coefficient = rig.amplifier, -math.expm1(-2 * math.pi * rig.amplifier.bandwidth_hz * rig.period)
    step = amplifier.max_voltage_v * rig.period / amplifier.coil_inductance_h / coefficient
    return Allocation(largest_step=step, amplifier_coefficient=coefficient)


@compiled
def allocate(
    allocation: Allocation, parameters: Parameters, inputs: ControllerInputs, displacement: Array, current: Array
) -> None:
    """Fill `current` for the total force, within its limits, and the controller's `excess` with what those cut off."""
    allocation.saturated, step = False, allocation.largest_step
    for axis in range(AXIS_COUNT):
        inputs.excess[axis] = 0.0
    for channel in range(CHANNEL_COUNT):
        needed, expected = 0.0, allocation.expected_current[channel]
        for axis in range(AXIS_COUNT):
            needed += parameters.axes_from_channels[axis, channel] * inputs.total_force[axis]
        wanted = current_for(parameters, channel, displacement[channel], needed)  # which cancels the negative stiffness
        limited = clamp(
            clamp(wanted, expected - step, expected + step), -parameters.max_current, parameters.max_current
        )
        current[channel] = limited
        allocation.expected_current[channel] += allocation.amplifier_coefficient * (limited - expected)
        if limited != wanted:
            allocation.saturated, lacking = True, needed - force_of(parameters, channel, displacement[channel], limited)
            for axis in range(AXIS_COUNT):
                inputs.excess[axis] += parameters.channels_from_axes[channel, axis] * lacking
