import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import linear_reference
from flywheel_control.core import gain_guard
from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.gain_region import distance_from_region, nearest_member, speed_band
from flywheel_control.design.axis_model import axis_model
from flywheel_control.design.gain_region import admissible_region, highest_admissible_speed
from flywheel_control.files.config import InputError
from support import FLEXIBLE_RIG, LONG_RIG, RIG, changed_rig

REGION = admissible_region(RIG)
SPEED = 300.0
BAND = speed_band(REGION, SPEED)
FALLBACK = REGION.fallback[BAND]
RISE_RATE, FALL_RATE = 150, 10  # 1/s, the largest relative change of a gain


def member(region, band, p_shares, d):
    ranges = region.p_range[band]
    return np.array(
        [nearest_member(region, band, g, np.interp(p_shares[g], [0, 1], ranges[g]), d[g]) for g in range(3)]
    )


@pytest.mark.parametrize("rig", [RIG, LONG_RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_python_control_finds_the_sets_edge_stable_and_within_the_sensitivity_limit(rig):
    region, rng = admissible_region(rig), np.random.default_rng(0)
    frequencies = np.geomspace(5, 0.999 * np.pi / rig.period, 700)
    assert highest_admissible_speed(region) == pytest.approx(rig.motor.top_speed_rpm * np.pi / 30)
    peaks = []
    for speed in np.linspace(0, highest_admissible_speed(region), 24):
        shares = np.clip(rng.uniform(-0.3, 1.3, 3), 0, 1)
        gains = member(region, speed_band(region, speed), shares, rng.choice([0, 1e9], 3))
        loop = linear_reference.sensitivity(rig, speed, gains, factors(region.cross, speed))
        assert np.abs(loop.poles()).max() < 1
        peaks.append(np.diagonal(control.frequency_response(loop, frequencies).magnitude).max())
    assert 2.8 < max(peaks) <= 3


def test_a_high_p_with_a_low_d_is_outside_the_set_though_each_occurs_in_it():
    stiffest, softest = member(REGION, BAND, [1] * 3, [0] * 3), member(REGION, BAND, [0] * 3, [0] * 3)
    mixed = np.stack([stiffest[:, 0], softest[:, 1]], axis=1)
    assert not axis_model(RIG, 0).holds(*mixed[0], 20)
    assert distance_from_region(REGION, BAND, mixed) > gain_guard.TRIM_LIMIT


def test_a_rig_that_no_gains_can_hold_is_refused():
    with pytest.raises(InputError, match="no axial PID gains"):
        admissible_region(changed_rig(axial={"force_per_displacement_n_per_m": 6e8}))


def request(guard, gains):
    return gain_guard.request(guard, REGION, np.array([gains] * 3), SPEED)


def run_guard(guard, seconds):
    for _ in range(round(seconds / RIG.period)):
        gain_guard.step(guard, REGION, 0, np.full(3, np.inf), SPEED, RIG.period)


def test_a_request_is_followed_while_fresh_and_then_gives_way_to_the_fallback():
    guard, wanted = gain_guard.GainGuard(), member(REGION, BAND, [0.4] * 3, [0] * 3)
    run_guard(guard, 0.01)
    assert guard.gains == pytest.approx(FALLBACK)
    request(guard, wanted)
    run_guard(guard, 0.095)
    assert guard.gains == pytest.approx(wanted)
    run_guard(guard, 0.03)
    assert guard.gains == pytest.approx(FALLBACK)


@pytest.mark.parametrize("value", [0, -1e7, 1e12, np.nan, np.inf])
def test_one_bad_value_rejects_the_whole_request(value):
    guard, wanted = gain_guard.GainGuard(), member(REGION, BAND, [0.1] * 3, [0] * 3)
    wanted[2, 1] = value
    assert not request(guard, wanted)
    run_guard(guard, 0.05)
    assert guard.gains == pytest.approx(FALLBACK)


@given(st.lists(arrays(float, (3, 2), elements=st.floats(0.3, 1.5) | st.floats()), min_size=1, max_size=5))
def test_whatever_is_requested_the_gains_stay_in_the_set_and_move_at_a_limited_rate(factors):
    guard = gain_guard.GainGuard()
    run_guard(guard, RIG.period)
    for factor in factors:
        with np.errstate(over="ignore"):
            request(guard, factor * FALLBACK)
        for _ in range(40):
            before = guard.gains.copy()
            run_guard(guard, RIG.period)
            assert distance_from_region(REGION, BAND, guard.gains) < 1e-12
            rates = (guard.gains / before - 1) / RIG.period
            assert rates.min() > -1.001 * FALL_RATE and rates.max() < 1.001 * RISE_RATE


def test_gains_soften_and_stiffen_exponentially_at_their_rates():
    guard, soft = gain_guard.GainGuard(), member(REGION, BAND, [0] * 3, [0] * 3)
    run_guard(guard, RIG.period)
    request(guard, soft)
    run_guard(guard, 0.03)
    assert (guard.gains / FALLBACK).min(axis=1) == pytest.approx(np.exp(-FALL_RATE * 0.03), rel=1e-3)
    before = guard.gains.copy()
    request(guard, FALLBACK)
    run_guard(guard, 0.001)
    assert (guard.gains / before).max(axis=1) == pytest.approx(np.exp(RISE_RATE * 0.001), rel=2e-3)
