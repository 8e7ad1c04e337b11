"""The frequency response of the whole law, from the sensors to the coils."""

import numpy as np

from flywheel_control import unbalance
from flywheel_control.compiled import Array
from flywheel_control.cross_feedback import factors
from flywheel_control.gain_set import checked_gain_set
from flywheel_control.law import INTEGRAL_SHARE, term_responses
from flywheel_control.linear import NO_CROSS
from flywheel_control.responses import actuator_lag
from flywheel_control.rig import GROUP_OF_AXIS, TILT, Rig

_RIGHT_ANGLE = np.array([[0, -1], [1, 0]])


def law_response(rig: Rig, gains: Array, speed: float, frequency: Array) -> Array:
    """A/m, [frequency, coil, sensor], with the sign of negative feedback."""
    cross = factors(checked_gain_set(rig).cross, speed)
    modal = np.zeros((len(frequency), 5, 5), complex)
    for axes in (slice(0, 2), slice(2, 3), slice(3, 5)):
        group, inertia = GROUP_OF_AXIS[axes.start], rig.inertias[axes.start]
        (p, d), crossing = gains[group], cross if group == TILT else NO_CROSS

        # As one complex axis, in each direction of whirl.
        forward, backward = (
            (np.array([p, INTEGRAL_SHARE * p * d / inertia, d]) * crossing) @ term_responses(rig, group, whirl)
            for whirl in (frequency, -frequency)
        )
        if axes.stop - axes.start == 1:
            modal[:, axes, axes] = forward[:, None, None]
            continue
        if speed > unbalance.LEAST_SPEED:
            momentum, lag = rig.rotor.polar_inertia_kg_m2 * speed * (group == TILT), actuator_lag(rig, rig.radial)
            learning = unbalance.LEARNING_RATE * unbalance.stiffness(
                inertia, momentum, gains[group], crossing, lag, speed
            )
            forward, backward = (
                forward + learning / (1j * (frequency - speed)),
                backward - learning / (1j * (frequency + speed)),
            )
        direct, crossed = (forward + backward.conj()) / 2, (forward - backward.conj()) / 2j
        modal[:, axes, axes] = direct[:, None, None] * np.eye(2) + crossed[:, None, None] * _RIGHT_ANGLE

    to_axes, geometry = np.linalg.inv(rig.sensors_from_axes), rig.channels_from_axes
    kx, ki = rig.kx, rig.ki
    return (np.linalg.inv(geometry).T @ modal + kx[:, None] * geometry) @ to_axes / ki[:, None]
