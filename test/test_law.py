import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flywheel_control import law
from flywheel_control.gain_set import checked_gain_set
from flywheel_control.rig import AXIAL, P
from flywheel_sim.offline import simulate
from support import LONG_RIG, RIG, noiseless, shaken, unaided

PARAMETERS = law.law_parameters(RIG)
GAINS = checked_gain_set(RIG).fallback[0]


def command(state, displacement, gains=GAINS, centring=1.0):
    current = np.zeros(5, np.float32)
    law.step(state, PARAMETERS, np.array(displacement, np.float32), centring, gains, np.zeros(5), RIG.period, current)
    return current


def axial(value):
    return [0, 0, 0, 0, value]


@given(arrays(np.float32, (20, 5), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_any_finite_displacements_give_finite_currents_within_the_limit(displacements):
    state = law.new_law(RIG)
    for displacement in displacements:
        assert np.abs(command(state, displacement)).max() <= 8
        assert (np.abs(state.integral) <= PARAMETERS.max_integral).all()


@given(arrays(np.float32, (10, 5), elements=st.floats(-(2**-18), 2**-18, width=32)))
def test_mirrored_displacements_give_mirrored_currents(displacements):
    one, other = law.new_law(RIG), law.new_law(RIG)
    for displacement in displacements:
        assert command(one, displacement) == pytest.approx(-command(other, -displacement))


def test_the_first_sample_has_no_derivative_kick():
    p, d = GAINS[AXIAL]
    expected = -(p + p * d / (3 * 22) * RIG.period + 6e5) * 10e-6 / 160
    assert command(law.new_law(RIG), axial(10e-6))[4] == pytest.approx(expected, rel=1e-5)


def test_the_derivative_is_filtered():
    state = law.new_law(RIG)
    command(state, axial(0))
    rates = [(command(state, axial(1e-6)), state.rate[2])[1] for _ in range(20)]
    assert 0 < rates[1] < rates[0] < 1e-6 / RIG.period
    assert sum(rates) * RIG.period == pytest.approx(1e-6)


def test_the_integral_stops_where_the_output_saturates():
    state = law.new_law(RIG)
    for _ in range(5000):
        current = command(state, axial(100e-6))
    assert current[4] == pytest.approx(-8)
    assert abs(state.integral[2]) < 8 * 160 - GAINS[AXIAL, P] * 100e-6


def test_halving_the_gains_does_not_jolt_the_output():
    state = law.new_law(RIG)
    first, second = (command(state, axial(20e-6))[4] for _ in range(2))
    third = command(state, axial(20e-6), GAINS / 2)[4]
    assert third - second == pytest.approx((second - first) / 4, rel=1e-3)  # the integral's own step, and no more


@pytest.mark.parametrize("rig", [RIG, LONG_RIG], ids=lambda rig: rig.name)
def test_lift_off_is_gentle_and_does_not_overshoot(rig):
    rows = simulate(unaided(noiseless(rig)), shaken(0.5, 0, lambda t: np.zeros(6)))
    assert rows["offset"][0] >= rig.axial.clearance_m * 0.999
    pull = max(bearing.kx * bearing.clearance_m / bearing.ki for bearing in rig.bearings)  # of the magnets alone, in A
    assert rows["peak_current"].max() < 1.6 * pull
    assert rows["displacement"][:, 4].max() < 2e-6
    assert np.abs(np.diff(rows["offset"])).max() < 0.05 * rig.axial.clearance_m
    assert rows["offset"][70:].max() < 0.1e-6
