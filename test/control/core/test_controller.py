"""The PID with its reference and allocation, and its linear form against the equations of docs/method.md."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flywheel_control.core import controller, reference
from flywheel_control.core.allocation import allocate
from flywheel_control.core.controller.linear_form import linear_form
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.machine.axes import AXIAL, CHANNEL_COUNT, TILT, TILT_X, TILT_Y, P, Z
from flywheel_sim.runs.offline import simulate
from support import FLEXIBLE_RIG, LONG_RIG, RIG, noiseless, shaken, unaided

GAINS = admissible_region(RIG).fallback[0]


def command(loop, displacement, gains=GAINS):
    displacement, current, inputs = np.array(displacement, np.float32), np.zeros(CHANNEL_COUNT, np.float32), loop.inputs
    reference.compare(loop.reference, loop.parameters, 1.0, displacement, inputs)
    controller.schedule(loop.controller, gains, 0.0, True)
    inputs.dt = RIG.period
    controller.step(loop.controller, inputs, loop.outputs)
    inputs.continuous = True
    inputs.total_force = loop.outputs.force
    allocate(loop.allocation, loop.parameters, inputs, displacement, current)
    return current


def axial(value):
    return [0, 0, 0, 0, value]


@given(arrays(np.float32, (20, 5), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_any_finite_displacements_give_finite_currents_within_the_limit(displacements):
    state = new_control_loop(RIG)
    for displacement in displacements:
        assert np.abs(command(state, displacement)).max() <= 8
        assert (np.abs(state.outputs.steady_force) <= RIG.largest_forces).all()


@given(arrays(np.float32, (10, 5), elements=st.floats(-(2**-18), 2**-18, width=32)))
def test_mirrored_displacements_give_mirrored_currents(displacements):
    one, other = new_control_loop(RIG), new_control_loop(RIG)
    for displacement in displacements:
        assert command(one, displacement) == pytest.approx(-command(other, -displacement))


def test_the_first_sample_has_no_derivative_kick():
    p, d = GAINS[AXIAL]
    expected = -(p + p * d / (3 * 22) * RIG.period + 6e5) * 10e-6 / 160
    assert command(new_control_loop(RIG), axial(10e-6))[4] == pytest.approx(expected, rel=1e-5)


def test_the_derivative_is_filtered():
    state = new_control_loop(RIG)
    command(state, axial(0))
    rates = [(command(state, axial(1e-6)), state.controller.rate[Z])[1] for _ in range(20)]
    assert 0 < rates[1] < rates[0] < 1e-6 / RIG.period
    assert sum(rates) * RIG.period == pytest.approx(1e-6)


def test_the_integral_stops_where_the_output_saturates():
    state = new_control_loop(RIG)
    for _ in range(5000):
        current = command(state, axial(100e-6))
    assert current[4] == pytest.approx(-8)
    assert abs(state.outputs.steady_force[Z]) < 8 * 160 - GAINS[AXIAL, P] * 100e-6


def test_halving_the_gains_does_not_jolt_the_output():
    state = new_control_loop(RIG)
    first, second = (command(state, axial(20e-6))[4] for _ in range(2))
    third = command(state, axial(20e-6), GAINS / 2)[4]
    assert third - second == pytest.approx((second - first) / 4, rel=1e-3)  # the integral's own step, and no more


def test_the_integral_leaves_room_for_feedforward():
    state = new_control_loop(RIG)
    state.inputs.feedforward[Z] = 1.5 * RIG.largest_forces[Z]
    command(state, axial(0))
    assert state.outputs.steady_force[Z] == pytest.approx(-0.5 * RIG.largest_forces[Z])


@pytest.mark.parametrize("rig", [RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_the_linear_form_is_the_documented_transfer_function(rig):
    pid, gains = new_control_loop(rig).controller, admissible_region(rig).fallback[0]
    controller.schedule(pid, gains, 400.0, True)
    frequency, t, a = np.array([-9000, -300, 12, 700, 4000, 30_000]), rig.period, np.exp(-0.6 * np.pi)
    z, notch = np.exp(1j * frequency * t), 1
    for each in rig.notches_in_force:
        s = (z - 1) / (z + 1) / np.tan(np.pi * each.frequency_hz * t)
        width = each.width_hz / each.frequency_hz
        notch *= (s**2 + each.gain * width * s + 1) / (s**2 + width * s + 1) if "tilt" in each.groups else 1
    (p, d), (on_p, on_i, on_d) = gains[TILT], pid.factors
    integral = p * d / (3 * rig.inertias[TILT_X]) * on_i * t * z / (z - 1)
    expected = notch * (p * on_p + d * on_d * (1 - a) * (z - 1) / (z - a) / t) + integral
    response = linear_form(pid, t).response(frequency)
    assert response[:, TILT_X, TILT_X] + 1j * response[:, TILT_Y, TILT_X] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("rig", [RIG, LONG_RIG], ids=lambda rig: rig.name)
def test_lift_off_is_gentle_and_does_not_overshoot(rig):
    rows = simulate(unaided(noiseless(rig)), shaken(0.5, 0, lambda t: np.zeros(6)))
    assert rows["offset"][0] >= rig.axial.clearance_m * 0.999
    pull = max(bearing.kx * bearing.clearance_m / bearing.ki for bearing in rig.bearings)  # of the magnets alone, in A
    assert rows["peak_current"].max() < 1.6 * pull
    assert rows["displacement"][:, 4].max() < 2e-6
    assert np.abs(np.diff(rows["offset"])).max() < 0.05 * rig.axial.clearance_m
    assert rows["offset"][70:].max() < 0.1e-6
