"""A soft radial controller for the first lift-off of a rotor whose bending modes are not known.

Each channel has a lead, which damps the modes that the loop's lag lets it reach, and a low-pass that attenuates the
higher ones. It has little more gain than the negative stiffness needs. That is filtered too, since cancelling it with
a lag would itself excite the modes.
"""

import math

import numpy as np
import scipy

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.core.controller.notches import new_notches
from flywheel_control.core.controller.state_feedback import StateFeedback
from flywheel_control.design.coupled_design import CoupledDesign, noise_current
from flywheel_control.design.lateral_plant import lateral_plant
from flywheel_control.design.lqg import closed_loop_poles, least_damping
from flywheel_control.design.shortfall import OutOfZoneError, limiting_keys
from flywheel_control.design.weight_search import variations
from flywheel_control.machine.axes import LOWER_X, RADIAL, TILT, UPPER_X, X
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_GAINS = (1.5, 1.7, 1.9, 2.4)  # times the negative stiffness, tried in turn
_LEAST_POLE = 0.15  # of the frequency scale, for bearings with little negative stiffness
# Times the fastest unstable pole.
_INTEGRAL_CORNER, _LEAD_CORNER, _LOW_PASS_CORNER = 0.05, 1.3, 8.0
_TRACKING = 0.02  # in each sample
_LOW_PASS_DAMPING = 0.5


def cautious_design(rig: Rig) -> CoupledDesign:
    """For standstill only. Raises InputError if it would not hold the rotor that the file describes."""
    plant, mass, pair = lateral_plant(rig, 0.0), rig.rotor.mass_kg, np.eye(2)
    kx = rig.kx[[UPPER_X, LOWER_X]]
    stiffness = np.maximum(kx, mass / 2 * (_LEAST_POLE * plant.frequency_scale) ** 2)
    pole = max(
        math.sqrt(stiffness.sum() / mass), math.log(np.abs(np.linalg.eigvals(plant.system.a)).max()) / rig.period
    )
    a, b, c, d = (np.kron(each, pair) for each in _filter(rig, pole))
    planes = np.array([[1, rig.rotor.upper_plane_m], [1, rig.rotor.lower_plane_m]])
    for gain in _GAINS:
        gains, cancelled = (planes.T * each @ planes for each in (gain * stiffness, kx))
        scaled = plant.to_bearings / plant.force_scale @ gains / plant.position_scale @ plant.to_axes
        law = StateSpace(a, b, scaled @ c, scaled @ d, rig.period)
        poles = np.concatenate(
            [closed_loop_poles(lateral_plant(rig, 0.0, each).system, law) for each in variations(rig)]
        )
        if least_damping(poles) > 0:
            break
    else:
        frequency = abs(poles[poles.real.argmax()].imag)
        raise OutOfZoneError(
            f"rig '{rig.name}': the cautious controller would be unstable at {frequency / (2 * math.pi):.0f} Hz. "
            + limiting_keys(rig, RADIAL, frequency, 0.0)
        )

    # As an observer whose first two states are the readings themselves. The allocation cancels the negative stiffness.
    states = len(a) + 2
    record = StateFeedback(states=states, speed_step=1.0, excursion=np.full(2, math.inf))
    record.a_polynomial[0, 2:states, :states] = np.hstack([b, a])
    record.c[:, :2] = record.l_table[..., :2, :] = pair
    record.k_table[..., :states] = np.hstack([gains @ d - cancelled, gains @ c])
    record.b[states - 2 : states] = -_TRACKING * np.linalg.inv(gains)  # the integral takes up a force that differs
    record.a_polynomial[0] += record.b @ record.k_table[0, 0]
    net = np.diag(gains - cancelled), np.diag(gains) / (_LEAD_CORNER * pole)
    record.designed_gains[[RADIAL, TILT]] = np.transpose(net)
    return CoupledDesign(record, 0.0, "`cautious` is set", np.ones((2, 2)), noise_current(rig, law), np.zeros((2, 2)))


def _filter(rig: Rig, pole: float) -> tuple[Array, ...]:
    """A, B, C and D of one channel, with the file's radial notches. The last state is the integral."""
    corner, notches = _LOW_PASS_CORNER * pole, new_notches(rig)
    lead = scipy.signal.bilinear(
        [1 / (_LEAD_CORNER * pole), 1], [1 / corner**2, 2 * _LOW_PASS_DAMPING / corner, 1], 1 / rig.period
    )
    series = scipy.signal.dlti(*lead).to_ss()
    for index in range(notches.count[X]):
        series = series * scipy.signal.dlti(notches.numerator[X, index], notches.denominator[X, index]).to_ss()
    integral = _INTEGRAL_CORNER * pole * rig.period
    return scipy.linalg.block_diag(series.A, 1), np.vstack([series.B, integral]), np.hstack([series.C, [[1]]]), series.D
