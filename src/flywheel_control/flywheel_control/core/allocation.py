"""From the forces on the rotor's axes to the coils' currents."""

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.bearing_force import current_for, force_of
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import AXIS_COUNT, CHANNEL_COUNT
from flywheel_control.records import Array


@compiled
def allocate(parameters: Parameters, force: Array, displacement: Array, current: Array, excess: Array) -> bool:
    """Fill `current`, within its limit, and `excess` with each axis's force beyond that. True if it saturates."""
    saturated = False
    for axis in range(AXIS_COUNT):
        excess[axis] = 0.0
    for channel in range(CHANNEL_COUNT):
        needed = 0.0
        for axis in range(AXIS_COUNT):
            needed += parameters.axes_from_channels[axis, channel] * force[axis]
        wanted = current_for(parameters, channel, displacement[channel], needed)  # which cancels the negative stiffness
        limited = clamp(wanted, -parameters.max_current, parameters.max_current)
        current[channel] = limited
        if limited != wanted:
            saturated, lacking = True, needed - force_of(parameters, channel, displacement[channel], limited)
            for axis in range(AXIS_COUNT):
                excess[axis] += parameters.channels_from_axes[channel, axis] * lacking
    return saturated
