"""Feedforward, and what keeps it from being a way round the safety limits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel_control.core.faults import Fault
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.core.gain_region import nearest_member, speed_band
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.sample import Sample
from flywheel_control.core.supervisor import Request
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.imu.resampling import resample
from flywheel_control.machine.axes import GROUP_COUNT
from flywheel_control.runtime.operator_requests import troubles
from flywheel_control.units import GRAVITY, RPM
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.plant import bench as simulated_bench
from flywheel_sim.plant.samples import BenchSample
from flywheel_sim.plant.trace import ControlStatus, new_trace, peak_offset
from flywheel_sim.runs.node_inputs import Schedule, new_node_inputs, node_inputs_for
from flywheel_sim.runs.offline import _run, simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.evaluation.hard_cases import high_bump
from flywheel_tools.offline.variations import off_file
from support import LONG_RIG, RIG, changed_rig, driven, shaken, unaided

BUMP, BUMP_AT = high_bump(RIG, "car1", 3000)


def rehearsed(rig, drive, *faults, seconds=None, **options):
    bench = SoftwareInLoop(rig, drive, *faults, **options)
    bench.loop.ask(Request.LEVITATE)
    return bench, bench.run(seconds or drive.duration)


def contradictions(bench):
    return bench.loop.core.faults.counts[Fault.CONTRADICTED_FEEDFORWARD]


def softest(speed):
    region = admissible_region(RIG)
    return np.array(
        [nearest_member(region, speed_band(region, speed), group, 1.0, 0.0) for group in range(GROUP_COUNT)]
    )


@pytest.mark.parametrize("rig", [RIG, LONG_RIG], ids=lambda rig: rig.name)
def test_each_source_shrinks_the_bump_with_no_trained_model(rig):
    drive = high_bump(rig, "car1", rig.motor.nominal_speed_rpm)[0]
    none, imu, housing = (peak_offset(simulate(with_only(rig, source), drive)) for source in Source)
    assert housing < 0.3 * none and imu < 0.85 * none and imu < rig.offset_limit_m


@pytest.mark.parametrize("speed_rpm", [400, 12000, -6000])
@pytest.mark.parametrize("axis", range(5))
def test_each_axis_is_fed_forward_with_the_right_sign(axis, speed_rpm):
    size = np.eye(6)[axis] * (8 if axis < 3 else 0.4)
    drive = shaken(6.5, speed_rpm * RPM, lambda t: size * np.sin(70 * t) * np.clip(4 * (t - 5.8), 0, 1))
    quiet = changed_rig(displacement_sensor={"noise_m": 0.05e-6}, housing_sensors={"rate_noise_rad_s": 1e-4})
    quiet = changed_rig(quiet, rotor={"eccentricity_m": 0})  # whose orbit would remain at high speed
    aided, alone = (simulate(rig, drive, plant=quiet)["offset"][-80:].max() for rig in (RIG, unaided()))
    assert aided < 0.3 * alone


def test_a_rig_whose_axes_are_not_confirmed_ignores_its_sensors():
    assert unaided() == changed_rig(imu={"axes_confirmed": False}, housing_sensors={"axes_confirmed": False})
    advice = [new_node_inputs(), new_node_inputs(imu=resample(*read_imu(BUMP, RIG.imu)))]
    blind, sighted = (
        rehearsed(unaided(), BUMP, fault, node_inputs=a)[1]
        for fault, a in zip(("imu-dead", "imu-turned"), advice, strict=True)
    )
    assert blind["command"].tobytes() == sighted["command"].tobytes()


def test_the_imu_takes_over_from_the_housing_and_fades_out_and_the_gains_follow():
    drive, gains = (
        driven(roughness="B", duration_s=7),
        admissible_region(RIG).fallback[12] * np.array([0.8, 0.9, 1.05])[:, None, None],
    )
    stamps_ns, samples = read_imu(drive, RIG.imu)
    advice = new_node_inputs(Schedule.fixed(gains, 7), resample(stamps_ns[:1000], samples[:1000]))
    bench, run = rehearsed(RIG, drive, "imu-dead@3", node_inputs=advice)
    for time, source in ((2.9, Source.HOUSING), (4.9, Source.IMU), (6.9, Source.NONE)):
        sample = run[round(time / RIG.period)]
        assert (sample["source"], sample["gains"][1, 0]) == (source, pytest.approx(gains[source, 1, 0]))
    assert run["fallback"][[30_100, 50_700]].all()  # for a while after each loss
    assert bench.observed.peak_offset < 6e-6 and not contradictions(bench)


@pytest.mark.parametrize(("mass", "ki"), [(1.3, 0.8), (0.85, 1.15)])
def test_the_gain_adapts_to_a_machine_that_is_off_its_file(mass, ki):
    drive = driven({"type": "turn", "at_s": 4, "duration_s": 2, "radius_m": 10}, roughness="C", duration_s=10)
    bench, run = rehearsed(RIG, drive, plant=off_file(RIG, mass, (1, ki), (1, ki)))
    assert run["feedforward_gain"][-1] == pytest.approx(mass / ki, rel=0.06)
    assert not contradictions(bench)


def test_noise_alone_does_not_wear_the_gain_down():
    run = rehearsed(RIG, driven(speed_kmh=0, duration_s=1, rotor_speed_rpm=12000), seconds=30)[1]
    assert run["feedforward_gain"][-1] == pytest.approx(1, abs=0.01)


def test_a_sensor_turned_about_the_vertical_is_withdrawn_and_named():
    drive = driven({"type": "brake", "at_s": 3}, roughness="B", duration_s=4)
    bench, run = rehearsed(RIG, drive, "imu-turned")
    assert run["source"][-1] == Source.NONE and bench.observed.peak_offset < 25e-6
    assert "the housing sensors" in troubles(bench.loop.status())[0]


@pytest.mark.parametrize("value", [16 * GRAVITY, -16 * GRAVITY, 25, np.nan, 1e30])
def test_one_wild_imu_sample_hardly_moves_the_rotor(value):
    stamps_ns, samples = read_imu(BUMP, RIG.imu)
    samples[300, 2] = value
    bench = rehearsed(
        with_only(RIG, Source.IMU), BUMP, node_inputs=new_node_inputs(imu=resample(stamps_ns, samples)), seconds=1.8
    )[0]
    assert bench.observed.peak_offset < 25e-6


def test_a_sensor_that_works_only_in_short_bursts_is_not_used():
    bursts = [f"imu-dead@{1 + 0.003 * index:.4f}+0.001" for index in range(100)]
    assert not rehearsed(RIG, BUMP, *bursts, seconds=1.3)[1]["source"][10_010:].any()


def test_an_imu_whose_samples_come_too_late_is_not_used_and_is_named():
    advice = new_node_inputs(imu=resample(*read_imu(BUMP, RIG.imu)))
    advice.imu_due_ns[:] += 100_000_000
    bench, run = rehearsed(with_only(RIG, Source.IMU), BUMP, node_inputs=advice)
    assert not run["source"].any() and "too late" in troubles(bench.loop.status())[0]


def lied_to(rig, drive, advice, lie, seconds):
    """The peak displacement on a bench without the firmware core. The lie enters with the sensors' noise."""
    bench, trace = simulated_bench.new_bench(RIG, drive), new_trace(seconds)
    noise = drive.rng(0).standard_normal((round(seconds / RIG.period), bench.noise_count))
    with np.errstate(all="ignore"):
        noise[:, -6:] += np.repeat(lie / bench.housing_sensors.noise, round(STEP / RIG.period), axis=0)[: len(noise)]
    loop = new_control_loop(rig), Mailbox(request=Request.LEVITATE, request_serial=1), Sample(), advice
    outputs = trace, np.zeros(len(trace), ControlStatus.dtype), np.zeros(0, BenchSample.dtype)
    _run(bench, drive.motion, noise, *loop, 0, len(noise) * int(bench.period_ns), *outputs)
    return peak_offset(trace)


FAST_BUMP = high_bump(RIG, "car1", 12000)
WAVES = {
    "sine": np.sin,
    "square": lambda phase: np.sign(np.sin(phase)),
    "saw": lambda phase: phase % 6 / 6,
    "ramp": lambda phase: phase / 6,
}


@settings(max_examples=150)
@given(
    bump=st.sampled_from([(BUMP, BUMP_AT), FAST_BUMP]),
    source=st.sampled_from([Source.IMU, Source.HOUSING]),
    wave=st.sampled_from(list(WAVES)),
    hertz=st.floats(0, 2.6).map(lambda exponent: 10**exponent),
    size=st.floats(-2, 0.5).map(lambda exponent: 10**exponent) | st.sampled_from([1e30, np.inf, np.nan]),
    signs=st.lists(st.sampled_from([-1, 0, 1]), min_size=6, max_size=6),
    scales=st.just([0] * 6) | st.lists(st.floats(-4, 3), min_size=6, max_size=6),
    start=st.floats(-0.2, 0.08),
)
def test_no_lie_of_a_motion_sensor_causes_a_touchdown_even_on_the_softest_gains(
    bump, source, wave, hertz, size, signs, scales, start
):
    (drive, onset), rig = bump, with_only(RIG, source)
    since = (drive.time - onset - start)[:, None]
    with np.errstate(all="ignore"):
        full_force = np.array([70, 70, 60, *[920 / drive.rotor_speed] * 3])
        lie = WAVES[wave](2 * np.pi * hertz * since) * size * full_force * signs
        lie = np.where(since > 0, lie + (drive.motion - [0, 0, GRAVITY, 0, 0, 0]) * scales, 0)
        schedule = Schedule.fixed(softest(drive.rotor_speed), drive.duration)
        advice = node_inputs_for(rig, replace(drive, motion=drive.motion + lie), schedule)
    assert lied_to(rig, drive, advice, lie, onset + 0.9) < 200e-6
