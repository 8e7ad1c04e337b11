"""Commissioning's verdict on zone A, without sockets, against python-control."""

from types import SimpleNamespace

import numpy as np
import pytest
from zone_verdict import Machine, measured, random_machine, with_bending

from flywheel_control.units import RPM
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.commissioning.multisine import BAND
from flywheel_tools.commissioning.peaks import Sensitivity
from flywheel_tools.commissioning.verdict import judge
from support import FLEXIBLE_RIG, LONG_RIG, RIG, changed_rig, unaided


def verdict_on(machine):
    """With the check that the measurement itself has done no harm."""
    bench = machine.levitated()
    rang_already = np.isfinite(bench.loop.core.ringing.ceiling).any()
    measurement = measured(machine.filed, bench)
    assert rang_already or not measurement.gains_held_down
    assert measurement.peak_displacement < 0.8 * machine.filed.offset_limit_m
    return judge(machine.filed, measurement)


def heights(verdict):
    return [peak.height for peak in verdict.peaks]


@pytest.mark.parametrize(("rig", "speed_rpm"), [(RIG, 0), (LONG_RIG, 6000), (unaided(FLEXIBLE_RIG), 3000)])
@pytest.mark.slow
def test_shipped_rigs_are_in_zone_a_up_to_near_the_nyquist_frequency(rig, speed_rpm):
    machine = Machine(rig, rig, speed_rpm * RPM)
    verdict = verdict_on(machine)
    assert verdict.zone_a and not verdict.problems and not verdict.unknown_hz
    assert heights(verdict) == pytest.approx(machine.true_peaks(), rel=0.08)
    assert verdict.band_hz[1] > 0.47 / rig.period and f"to {verdict.band_hz[1]:.0f} Hz" in verdict.sentence


@pytest.mark.parametrize(("peak", "within_b"), [(2.2, True), (3.5, True), (4.5, False)])
def test_a_file_that_accepts_zone_b_is_judged_by_that(peak, within_b):
    flat = Sensitivity()
    flat.add(BAND, np.full(len(BAND), peak), np.full(len(BAND), 1e-4))
    measurement = Measurement(SimpleNamespace(speed=0.0), None, [flat] * 5, np.zeros(5, bool), False, 0.0)
    verdict = judge(changed_rig(sensitivity_zone="B"), measurement)
    assert (verdict.is_within, verdict.zone_a, not verdict.problems) == (within_b, peak < 3, within_b)
    assert ("zone B" in verdict.sentence) == (peak > 3)


def test_feedforward_keeps_a_described_mount_in_zone_a():
    assert verdict_on(Machine(FLEXIBLE_RIG, FLEXIBLE_RIG, 3000 * RPM)).zone_a


def test_a_bending_mode_that_the_file_omits_is_found_and_named():
    machine = Machine(RIG, with_bending(RIG, 1440))
    verdict = verdict_on(machine)
    assert verdict.zone_a is False
    assert heights(verdict) == pytest.approx(machine.true_peaks(), rel=0.25)
    assert verdict.peaks[0].line * verdict.resolution_hz == pytest.approx(1440, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_no_machine_that_is_clearly_beyond_zone_a_passes(seed):
    machine, _ = random_machine([RIG, LONG_RIG], np.random.default_rng(seed), least_peak=3.3)
    verdict = verdict_on(machine)
    assert not verdict.zone_a and verdict.problems and "Every channel" not in verdict.sentence


def test_an_amplifier_that_saturates_leaves_the_verdict_open():
    verdict = verdict_on(Machine(RIG, changed_rig(amplifier={"max_voltage_v": 40})))
    assert verdict.zone_a is None and "axial" in verdict.unknown_hz and "saturated" in verdict.problems[-1]


def test_noisy_sensors_leave_the_verdict_open():
    verdict = verdict_on(Machine(LONG_RIG, changed_rig(LONG_RIG, displacement_sensor={"noise_m": 1.2e-6})))
    assert verdict.zone_a is None and verdict.unknown_hz and "noise or resolution" in verdict.problems[0]


def test_gains_that_the_loop_has_lowered_for_ringing_never_pass():
    verdict = verdict_on(Machine(RIG, with_bending(RIG, 1400)))
    assert not verdict.zone_a and "held its gains down" in verdict.problems[-1]
