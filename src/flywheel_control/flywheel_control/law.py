"""The bearing law: a PID on each of the rotor's five axes. It does no I/O, reads no clock and allocates nothing.

Gains are an array [group, term]. P and D are the net stiffness and damping of an axis: the law cancels the bearings'
own negative stiffness separately.
"""

import math

import numpy as np

from flywheel_control.compiled import Array, Record, clamp, compiled, new_record, record_type
from flywheel_control.rig import Rig

GROUPS = ("radial", "axial", "tilt")
RADIAL, AXIAL, TILT = range(3)
P, D = range(2)
GAINS_SHAPE = (3, 2)
GROUP_OF_AXIS = (RADIAL, RADIAL, AXIAL, TILT, TILT)

# I = P² / (3·D). On a bare mass, this ratio can put all three closed-loop poles together.
INTEGRAL_RATIO = 3.0

# Of the sample rate. A lower corner saves little noise for the stiffness that its lag costs.
DERIVATIVE_CORNER = 0.3

_LANDING_REACH = 1.005  # of the clearance: just into contact

LAW_PARAMETERS = record_type(
    channels_from_axes=("f8", (5, 5)),
    axes_from_channels=("f8", (5, 5)),
    kx=("f8", 5),
    ki=("f8", 5),
    clearance=("f8", 5),
    max_current="f8",
    max_integral=("f8", 5),
    derivative_corner="f8",  # rad/s
    period="f8",
)

LAW_STATE = record_type(
    position=("f8", 5),
    rate=("f8", 5),
    has_position="?",
    origin=("f8", 5),  # the end of the reference's path that is not the centre
    error=("f8", 5),
    proportional_gain=("f8", 5),
    integral=("f8", 5),  # a force, so that a new I gain cannot jolt it
    force=("f8", 5),
    excess=("f8", 5),  # the force that each axis asked for and the amplifiers cannot give
    saturated="?",
)


def derivative_corner(rig: Rig) -> float:
    return 2 * math.pi * DERIVATIVE_CORNER / rig.period


def law_parameters(rig: Rig) -> Record:
    geometry = rig.channels_from_axes
    ki = np.array([bearing.ki for bearing in rig.bearings])
    return new_record(
        LAW_PARAMETERS,
        channels_from_axes=geometry,
        axes_from_channels=np.linalg.inv(geometry),
        kx=[bearing.kx for bearing in rig.bearings],
        ki=ki,
        clearance=[bearing.clearance_m for bearing in rig.bearings],
        # Rounded down, so that a command stays within the limit as a 32-bit float.
        max_current=np.nextafter(np.float32(rig.amplifier.max_current_a), np.float32(0)),
        max_integral=np.abs(geometry.T) @ ki * rig.amplifier.max_current_a,
        derivative_corner=derivative_corner(rig),
        period=rig.period,
    )


@compiled
def start(law: Record, parameters: Record, displacement: Array) -> None:
    """Forget the past, and make the rotor's present position the origin, so that the law takes over without a jolt."""
    for axis in range(5):
        law.origin[axis] = _axis_position(parameters, displacement, axis)
        law.rate[axis] = law.integral[axis] = law.error[axis] = law.excess[axis] = 0.0
    law.has_position = False


@compiled
def aim_at_backup_bearings(law: Record, parameters: Record) -> None:
    """Put the origin where the present load presses the rotor, so that it will lie still once the currents are off."""
    load_x, load_y, load_z = -law.integral[0], -law.integral[1], -law.integral[2]
    direction = math.atan2(load_y, load_x)
    radius = _LANDING_REACH * parameters.clearance[0]
    law.origin[0], law.origin[1] = radius * math.cos(direction), radius * math.sin(direction)
    law.origin[2] = math.copysign(_LANDING_REACH * parameters.clearance[4], load_z)
    law.origin[3] = law.origin[4] = 0.0


@compiled
def share_of_clearance(parameters: Record, displacement: Array) -> float:
    radial = math.sqrt(max(displacement[0] ** 2 + displacement[1] ** 2, displacement[2] ** 2 + displacement[3] ** 2))
    return max(radial / parameters.clearance[0], abs(displacement[4]) / parameters.clearance[4])


@compiled
def step(
    law: Record, parameters: Record, displacement: Array, centring: float, gains: Array, dt: float, current: Array
) -> None:
    """Fill `current` for one finite displacement sample, taken `dt` after the last.

    The reference lies at the origin when `centring` is 0, and at the centre when it is 1.
    """
    smoothing = 1 - math.exp(-parameters.derivative_corner * dt)
    for axis in range(5):
        position = _axis_position(parameters, displacement, axis)
        if law.has_position:
            law.rate[axis] += smoothing * ((position - law.position[axis]) / dt - law.rate[axis])
        law.position[axis] = position

        p, d = gains[GROUP_OF_AXIS[axis], P], gains[GROUP_OF_AXIS[axis], D]
        # The integral takes up what a change of P would add to the output.
        integral = law.integral[axis] - (p - law.proportional_gain[axis]) * law.error[axis]
        error = (1 - centring) * law.origin[axis] - position
        # No winding into saturation, nor over a gap in which the law had no say.
        if error * law.excess[axis] <= 0:
            integral += p * p / (INTEGRAL_RATIO * d) * error * min(dt, 2 * parameters.period)
        law.integral[axis] = clamp(integral, -parameters.max_integral[axis], parameters.max_integral[axis])
        law.error[axis], law.proportional_gain[axis] = error, p
        law.force[axis] = p * error + law.integral[axis] - d * law.rate[axis]
    law.has_position = True
    _allocate(law, parameters, displacement, current)


@compiled
def _axis_position(parameters: Record, displacement: Array, axis: int) -> float:
    position = 0.0
    for channel in range(5):
        position += parameters.axes_from_channels[axis, channel] * displacement[channel]
    return position


@compiled
def _allocate(law: Record, parameters: Record, displacement: Array, current: Array) -> None:
    """Share the axes' forces among the channels, as currents within the limit."""
    law.saturated = False
    for axis in range(5):
        law.excess[axis] = 0.0
    for channel in range(5):
        force = -parameters.kx[channel] * displacement[channel]
        for axis in range(5):
            force += parameters.axes_from_channels[axis, channel] * law.force[axis]
        wanted = force / parameters.ki[channel]
        limited = clamp(wanted, -parameters.max_current, parameters.max_current)
        current[channel] = limited
        if limited != wanted:
            law.saturated = True
            for axis in range(5):
                lever = parameters.channels_from_axes[channel, axis]
                law.excess[axis] += lever * parameters.ki[channel] * (wanted - limited)
