"""The four promises of docs/safety.md: seeded attempts to break them, and the cases that once did."""

import pytest
from vibration import vibrating

import fault_table
import promises
from flywheel_bringup.shipped import find
from flywheel_control.core.faults import Fault, latched_channels
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.link.frames import SPIN_PERMIT
from flywheel_control.machine.axes import CHANNELS, LOWER_X, UPPER_X
from flywheel_control.machine.rig import load_rig
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.runtime.operator_requests import describe, troubles
from flywheel_control.units import RPM
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.offline.variations import off_file
from real_machines import off_its_file
from support import BUS_RIG, FLEXIBLE_RIG, LAB_RIG, LONG_RIG, RIG, changed_rig, driven, unaided

PARKED = driven(speed_kmh=0, duration_s=1)
ROAD = driven(roughness="B", duration_s=6)


def run(*faults, seconds, rig=RIG, drive=PARKED, plant=None):
    bench = SoftwareInLoop(rig, drive, *faults, plant=plant)
    bench.loop.ask(Request.LEVITATE)
    bench.run(seconds)
    return bench


def named(bench):
    return latched_channels(bench.loop.core.faults)


def parked_at(speed_rpm):
    return driven(speed_kmh=0, duration_s=1, rotor_speed_rpm=speed_rpm)


@pytest.mark.parametrize("promise", promises.PROMISES, ids=lambda promise: promise.__name__)
def test_random_faults_and_requests_break_no_promise(promise):
    rigs = [load_rig(find("rig", name)) for name in promises.RIG_NAMES[:4]]
    assert [complaint for seed in range(12) if (complaint := promises.attempt(promise, rigs, seed, 0.5))] == []


@pytest.mark.parametrize("rig", [LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
def test_a_coupled_rigs_motor_stops_after_a_touchdown(rig):
    attempts = (promises.motor_stops_after_a_touchdown(rig, seed, top_fraction=0.1) for seed in range(3))
    assert list(filter(None, attempts)) == []


def test_a_gimbals_moment_on_a_ramp_is_not_taken_for_a_sensors_drift():
    ramp, rig = {"type": "ramp", "at_s": 1.5, "slope_deg": 20, "length_m": 20}, unaided(BUS_RIG)
    bench = run(rig=rig, drive=driven(ramp, rig=rig, start_at_speed=True), seconds=4)
    forces = bench.loop.core.force_balance.residual
    assert abs(forces[LOWER_X]) > 0.7e6 * 250e-6 > 5 * abs(forces[UPPER_X])  # just what a drift would need
    assert (bench.state, named(bench)) == (State.LEVITATING, {})


def test_a_long_turn_that_loads_one_plane_alone_only_withholds_the_permit_while_it_lasts():
    turn = {"type": "turn", "at_s": 1, "duration_s": 12, "radius_m": 12}
    drive = driven(turn, speed_kmh=30, rotor_speed_rpm=11000, start_at_speed=True, duration_s=16)
    bench = run(rig=unaided(), drive=drive, seconds=16)
    assert bench.loop.core.faults.counts[Fault.SUSPECT_SENSOR] > 0
    assert named(bench) == {} and bench.loop.core.supervisor.spin_permit


def test_a_drift_that_a_rough_road_hides_stops_the_motor_in_time():
    assert promises.motor_stops_after_a_touchdown(RIG, 10054) is None


def test_the_axial_probe_at_its_largest_amplitude_is_no_ringing():
    assert promises.healthy_machine_is_left_alone(LONG_RIG, 11809) is None


def test_a_drifting_sensor_is_named_when_the_rotor_bounces_and_disturbs_the_others():
    drive = driven(roughness="C", rotor_speed_rpm=11000, start_at_speed=True)
    for channel in range(4):
        bench = run(f"drifting-sensor@1:{channel}=3e-4", rig=unaided(FLEXIBLE_RIG), drive=drive, seconds=2.2)
        assert CHANNELS[channel] in named(bench)["displacement_sensor"] and bench.observed.driven_after_touchdown < 0.1


@pytest.mark.parametrize(
    ("faults", "moment", "rig"),
    [
        ("sensor-gain@{}:4=0.2", 2.01, RIG),
        ("sensor-gain@{}:4=0.03", 2.05, RIG),
        ("sensor-gain@{0}:4=0.06 noisy-sensor@{0}:4=5e-7", 2.01, RIG),
        ("sensor-gain@{0}:4=0.175 noisy-sensor@{0}:4=5e-7", 2.06, unaided()),
    ],
)
def test_a_weak_axial_sensor_that_makes_the_rotor_bounce_stops_the_motor_in_time(faults, moment, rig):
    bench = fault_table.start(faults, moment, rig=rig)
    bench.run(2.5)
    assert bench.observed.driven_after_touchdown < 0.1 and named(bench) == {"displacement_sensor": ["axial"]}


def test_a_gimballed_rotors_drifting_sensor_stops_the_motor_in_time_without_a_motion_sensor():
    drive = driven(rig=BUS_RIG, roughness="B", start_at_speed=True)
    bench = run("drifting-sensor@1:3=1e-4", rig=unaided(BUS_RIG), drive=drive, seconds=4)
    assert named(bench) == {"displacement_sensor": ["lower y"]} and bench.observed.driven_after_touchdown < 0.1


def test_a_slender_rotor_that_stands_still_lands_in_a_few_seconds():
    bench, landings, waited = run(rig=LAB_RIG, drive=parked_at(0), plant=off_its_file(LAB_RIG), seconds=1), 8, 0.0
    for _ in range(landings):  # the sensors' noise decides how long each takes
        bench.loop.ask(Request.LEVITATE)
        bench.run(1)
        bench.loop.ask(Request.LAND)
        while bench.state != State.LANDED and waited < 5 * landings:
            waited += len(bench.run(0.1)) * LAB_RIG.period
    assert waited / landings < 4.5 and not named(bench)


def test_a_slender_rotors_slipping_encoder_is_found_by_the_second_measurement():
    drive = driven(rig=LAB_RIG, roughness="B", rotor_speed_rpm=2000)
    bench = run("coupling-slip@3=0.5", rig=LAB_RIG, drive=drive, plant=off_its_file(LAB_RIG), seconds=4.7)
    assert (list(named(bench)), bench.observed.touchdowns) == (["speed_signal"], 0)


@pytest.mark.parametrize("rig", [RIG, unaided()], ids=["housing sensors", "no motion sensor"])
@pytest.mark.parametrize("channel", range(5))
@pytest.mark.parametrize(
    "fault",
    ["dead-sensor{}", "stuck-sensor{}", "stuck-sensor{}=0", "sensor-gain{}", "sensor-step{}", "reversed-sensor{}"],
)
def test_a_lying_sensor_is_named_and_stops_the_motor(fault, channel, rig):
    bench = run(fault.format(f"@1:{channel}"), rig=rig, drive=ROAD, seconds=1.2)
    assert bench.observed.driven_after_touchdown < 0.1
    is_only_seen_to_touch = "reversed" in fault and rig != RIG  # as under a load that is too much for the bearing
    assert CHANNELS[channel] in named(bench)["touchdown" if is_only_seen_to_touch else "displacement_sensor"]


@pytest.mark.parametrize("fault", ["stuck-sensor", "reversed-sensor", "reversed-coil"])
def test_a_lost_channel_does_not_burn_its_coil_during_a_coast_down(fault):
    bench = run(f"{fault}@2:1", seconds=2)
    for _ in range(10):
        bench.run(1)
        assert bench.loop.core.coil_check.heat.max() < 1
    assert bench.state == State.SPINNING_DOWN


@pytest.mark.parametrize(("channel", "rig"), [(1, RIG), (4, RIG), (2, unaided()), (4, unaided()), (0, FLEXIBLE_RIG)])
def test_a_drifting_sensor_is_named_before_the_rotor_touches(channel, rig):
    bench = run(f"drifting-sensor@1:{channel}=1e-5", rig=rig, seconds=20)
    assert (named(bench), bench.observed.touchdowns) == ({"displacement_sensor": [CHANNELS[channel]]}, 0)
    assert bench.rotor.speed == 0


def test_a_frozen_sensor_that_is_quieter_than_its_file_is_found_as_soon():
    bench = run("frozen-sensor@1:4", plant=changed_rig(displacement_sensor={"noise_m": 0.02e-6}), seconds=1.1)
    assert named(bench) == {"displacement_sensor": ["axial"]}


@pytest.mark.parametrize("fault", ["current-non-finite", "current-frozen", "current-gain"])
def test_a_failed_current_measurement_is_named_and_the_rotor_lands_untouched(fault):
    bench = run(f"{fault}@1:3", seconds=4)
    assert (named(bench), bench.state, bench.observed.touchdowns) == ({"current_sensor": ["lower y"]}, State.FAULT, 0)


@pytest.mark.parametrize("fault", ["frozen-sensor:4", "dead-sensor:1", "sensor-step:4", "sensor-gain:2"])
def test_a_sensor_that_is_wrong_from_power_up_gets_no_spin_permit(fault):
    bench = run(fault, seconds=1.5)
    assert "displacement_sensor" in named(bench) and bench.observed.driven_after_touchdown < 0.1
    assert bench.rotor.speed == 0 and bench.state == State.FAULT


@pytest.mark.parametrize("bearing", ["radial", "axial"])
@pytest.mark.parametrize("true_clearance", [60e-6, 400e-6])
def test_a_clearance_that_differs_from_the_file_stops_the_lift_off(bearing, true_clearance):
    bench = SoftwareInLoop(RIG, PARKED, plant=changed_rig(**{bearing: {"clearance_m": true_clearance}}))
    bench.loop.ask(Request.LEVITATE)
    assert not bench.run(1)["command"]["flag_bits"].any()
    assert named(bench)["clearance"] == list(CHANNELS[:4] if bearing == "radial" else CHANNELS[4:])
    assert "clearance_m" in troubles(bench.loop.status())[0]


@pytest.mark.parametrize("speed_rpm", [1000, 12000])
@pytest.mark.parametrize(
    "faults",
    [("speed-zero", "angle-frozen"), ("coupling-slip@4.5",), ("angle-frozen@4.5", "speed-decay@4.5")],
    ids=["dead from rest", "slips", "decays"],
)
def test_a_coasting_rotor_with_a_lying_encoder_is_neither_thrown_nor_dropped(faults, speed_rpm):
    bench = run(*faults, "unpowered", drive=parked_at(speed_rpm), seconds=7)
    for request in (Request.RESET_FAULT, Request.LEVITATE, Request.LAND):
        bench.loop.ask(request)
        bench.run(0.3)
    promises.replace_loop(bench, RIG)
    assert promises.stop(bench, RIG)
    assert (bench.observed.dropped_time, bench.observed.touchdowns) == (0, 0)


def test_a_new_loop_that_knows_nothing_keeps_up_a_levitated_rotor_whose_encoder_is_dead():
    bench = run("speed-zero@2", "angle-frozen@2", "unpowered", seconds=4)
    bench.loop = TopicsLoop(RIG)
    bench.run(16)
    assert (bench.state, bench.observed.dropped_time, bench.observed.touchdowns) == (State.FAULT, 0, 0)


def test_with_a_radial_sensor_and_the_encoder_lost_the_rotor_waits_out_a_coast_down():
    bench = run("dead-sensor@1:0", "coupling-slip@1=0.1", "unpowered", seconds=9)
    assert bench.state == State.SPINNING_DOWN and "from at most" in describe(bench.loop.status())
    bench.run(12)
    assert (bench.state, bench.observed.dropped_time) == (State.FAULT, 0)


@pytest.mark.parametrize("rig", [RIG, LONG_RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_a_rotor_that_may_spin_and_stands_still_lands_promptly(rig):
    bench = run(rig=rig, drive=parked_at(0), seconds=10)
    bench.loop.ask(Request.LAND)
    bench.run(1.3)
    assert (bench.state, named(bench)) == (State.LANDED, {})


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        ("sequence-stuck@1", {"bench_clock": ["sequence number"]}),
        ("time-stuck@1", {"bench_clock": ["time"]}),
        ("half-rate@1", {"sample_rate": []}),
    ],
)
def test_a_bench_whose_clock_fails_is_spun_down_and_landed(fault, name):
    bench = run(fault, seconds=4)
    assert (named(bench), bench.state, bench.observed.touchdowns) == (name, State.FAULT, 0)


def test_a_bench_at_another_rate_than_its_file_gets_no_spin_permit():
    bench = SoftwareInLoop(RIG, PARKED, plant=changed_rig(displacement_sensor={"sample_rate_hz": 5000}))
    bench.loop.ask(Request.LEVITATE)
    assert not (bench.run(1)["command"]["flag_bits"] & SPIN_PERMIT).any()
    assert (list(named(bench)), bench.state) == (["sample_rate"], State.FAULT)


def test_a_land_in_a_new_loops_first_frames_is_not_undone_by_finding_the_rotor_spinning():
    bench = run(seconds=2)
    bench.loop = TopicsLoop(RIG)
    bench.loop.ask(Request.LAND)
    bench.run(2.5)
    assert (bench.state, bench.observed.dropped_time) == (State.LANDED, 0)


@pytest.mark.parametrize("rig", [RIG, unaided(), FLEXIBLE_RIG], ids=["reference", "unaided", "flexible"])
def test_a_heavy_rotor_in_weak_bearings_is_not_taken_for_a_weak_sensor(rig):
    bench = run(rig=rig, drive=ROAD, plant=off_file(rig, 1.3, (1.2, 0.8), (1.2, 0.8)), seconds=6)
    assert (bench.state, named(bench)) == (State.LEVITATING, {})


@pytest.mark.parametrize("rise_time", [0.1, 0.001])
@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("hz", [110, 133, 150, 170, 200])
def test_a_strong_vibration_among_the_probes_tones_fails_no_sensor(hz, axis, rise_time):
    bench = run(drive=vibrating(hz, axis, rise_time), seconds=1.3)
    assert named(bench) == {} and bench.loop.core.supervisor.spin_permit


@pytest.mark.parametrize(("axis", "channel"), [(0, 0), (2, 4)])
def test_a_strong_vibration_hides_no_weak_sensor(axis, channel):
    bench = run(f"sensor-gain@0.9:{channel}=0.2", drive=vibrating(150, axis, 0.1), seconds=1.0)
    assert CHANNELS[channel] in named(bench)["displacement_sensor"]


def test_a_tilt_rate_beyond_the_files_lowers_the_permitted_speed_until_a_reset():
    ramp = {"type": "ramp", "at_s": 1.5, "slope_deg": 20, "length_m": 8}
    drive = driven(ramp, speed_kmh=24, rotor_speed_rpm=12000, duration_s=4)
    bench = run(drive=drive, seconds=6)
    holds = 0.75 * 120 * 8 * 0.24 / (0.25 * abs(drive.motion[:, 4]).max())
    assert bench.rotor.speed == pytest.approx(holds, rel=0.07) and bench.observed.touchdowns == 0
    assert "tilted faster" in troubles(bench.loop.status())[0]
    bench.loop.ask(Request.RESET_FAULT)
    bench.run(3)
    assert bench.rotor.speed == pytest.approx(12000 * RPM) and bench.loop.status().permitted_speed == permitted_speed(
        RIG
    )
