"""From the forces on the rotor's axes to the coils' currents."""

from flywheel_control.compiled import clamp, compiled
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
        needed = -parameters.kx[channel] * displacement[channel]  # cancels the negative stiffness
        for axis in range(AXIS_COUNT):
            needed += parameters.axes_from_channels[axis, channel] * force[axis]
        wanted = needed / parameters.ki[channel]
        limited = clamp(wanted, -parameters.max_current, parameters.max_current)
        current[channel] = limited
        if limited != wanted:
            saturated = True
            for axis in range(AXIS_COUNT):
                excess[axis] += (
                    parameters.channels_from_axes[channel, axis] * parameters.ki[channel] * (wanted - limited)
                )
    return saturated
