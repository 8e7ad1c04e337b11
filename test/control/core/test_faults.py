"""Faults as timelines: the whole controller against the emulator, with time advanced by hand."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.gain_region import nearest_member, speed_band
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.link.frames import ENABLE_AMPLIFIERS, SPIN_PERMIT
from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT, GROUP_COUNT
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.runtime.inheritance import Inheritance
from flywheel_control.runtime.operator_requests import refusal
from flywheel_control.units import RPM
from flywheel_sim.emulation.injection import Injection, parse_injections
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import LONG_RIG, RIG, changed_rig, driven, noiseless, unaided

BUMP = driven({"type": "bump", "at_s": 2, "height_m": 0.04}, roughness="B", duration_s=4)
STILL = driven(speed_kmh=0, duration_s=1)


def at_speed(*faults, drive=BUMP, rig=RIG, plant=None, seconds=1.9, plain=False):
    bench = SoftwareInLoop(rig, drive, *faults, plant=plant, plain=plain)
    bench.loop.ask(Request.LEVITATE)
    bench.run(seconds)
    return bench


def latched(bench):
    return labels(bench.loop.core.faults.latched)


def assert_landed_unharmed(bench, state, peak_um):
    """Here and below, a bound on the displacement lies about 30 % above the result."""
    assert bench.state == state
    assert (bench.observed.touchdowns, bench.observed.dropped_time, bench.observed.bad_commands) == (0, 0, 0)
    assert bench.observed.peak_offset < peak_um * 1e-6
    assert 0 < bench.observed.landing_velocity < 0.002  # a fall from the centre arrives at 0.05 m/s


@pytest.mark.parametrize(
    ("fault", "counted", "peak_um"),
    [
        ("lossy@2+1", Fault.LOST_FRAME, 6),
        ("lost@2.03+0.0025", Fault.LOST_FRAME, 8.5),
        ("late@2+1", Fault.LATE_FRAME, 4),
        ("repeated@2+1", Fault.LATE_FRAME, 2),
        ("reordered@2+1", Fault.LATE_FRAME, 4),
        ("short@2+1", Fault.LOST_FRAME, 4),
        ("non-finite@2.03+0.001:4", Fault.UNUSABLE_FRAME, 3.5),
        ("spike@2.03:4", Fault.SPIKE, 2),
        ("restart@2.03", Fault.BENCH_RESTART, 7),
        ("frozen-sensor@2.5+0.001:1", None, 2.2),
        ("amplifier-flag@2.03+0.005", Fault.AMPLIFIER, 2),
        ("speed-jump@2.03+0.001", None, 2),
        ("speed-zero@2+0.1", Fault.SPEED_SIGNAL, 2),
        ("angle-frozen@2+0.1", Fault.SPEED_SIGNAL, 2.2),
    ],
)
@pytest.mark.parametrize("plain", [False, True], ids=["core", "plain"])
def test_a_passing_fault_is_counted_and_ridden_through(fault, counted, peak_um, plain):
    bench = at_speed(fault, plain=plain)
    samples = bench.run(2)
    assert (samples["command"]["flag_bits"] == ENABLE_AMPLIFIERS | SPIN_PERMIT).all()
    assert bench.observed.peak_offset < peak_um * 1e-6
    assert counted is None or bench.loop.core.faults.counts[counted] > 0


@pytest.mark.parametrize(
    ("fault", "name", "peak_um"),
    [
        ("speed-zero@2", "speed_signal", 2),
        ("speed-jump@2", "speed_signal", 2),
        ("speed-reversed@2", "speed_signal", 2),
        ("speed-frozen@1", "speed_signal", 2),
        ("angle-frozen@2", "speed_signal", 12),
        ("amplifier-flag@2", "amplifier", 2),
        ("overload@3", "overheated_coil", 8.5),
    ],
)
def test_a_lasting_fault_spins_the_rotor_down_and_lands_it(fault, name, peak_um):
    bench = at_speed(fault, seconds=22)
    assert latched(bench) == [name]
    assert_landed_unharmed(bench, State.FAULT, peak_um)


@pytest.mark.parametrize(
    "faults", [("speed-zero@2",), *((f"speed-zero@{at}", f"angle-frozen@{at}") for at in (2, 2.001, 2.005, 2.0095))]
)
def test_a_coasting_rotor_is_not_landed_on_the_word_of_a_dead_encoder(faults):
    bench = at_speed(*faults)
    bench.emulator.bench.motor_torque = 5  # the vehicle's supply has failed too
    bench.run(12)
    assert bench.state == State.SPINNING_DOWN
    bench.run(8)
    assert_landed_unharmed(bench, State.FAULT, peak_um=12 if len(faults) > 1 else 2.4)


@pytest.mark.parametrize("signal", ["speed-zero", "speed-frozen"])
def test_cross_feedback_does_not_throw_a_rotor_that_slows_from_top_speed_unseen(signal):
    drive = driven({"type": "bump", "at_s": 5.6, "height_m": 0.04}, rotor_speed_rpm=12000, roughness="B", duration_s=10)
    bench = at_speed("angle-frozen@4.8", f"{signal}@4.8", drive=drive, seconds=12)
    assert (bench.state, bench.rotor.speed, latched(bench)) == (State.FAULT, 0, ["speed_signal"])
    assert bench.observed.peak_offset < 30e-6


def test_a_speed_signal_that_freezes_at_speed_does_not_keep_a_stopped_rotor_up():
    bench = at_speed("speed-frozen@1.8")
    bench.loop.ask(Request.LAND)
    bench.run(2)
    assert_landed_unharmed(bench, State.FAULT, peak_um=2)


def test_a_landed_rotor_is_not_energised_by_its_speed_signal():
    bench = SoftwareInLoop(RIG, STILL, "speed-jump@0.5")
    bench.emulator.bench.drive_start_ns = 0
    assert not bench.run(2)["command"]["flag_bits"].any()


@pytest.mark.parametrize("channel", range(5))
@pytest.mark.parametrize(
    ("fault", "name"),
    [("frozen-sensor", "displacement_sensor"), ("non-finite", "displacement_sensor"), ("dead-amplifier", "amplifier")],
)
def test_a_lost_channel_is_named_and_the_others_stay_energised_until_the_rotor_is_slow(fault, name, channel):
    bench = at_speed(f"{fault}@2:{channel}", seconds=2.15)
    assert name in latched(bench)
    assert bench.state == State.SPINNING_DOWN
    bench.run(2 if channel == AXIAL_CHANNEL else 45)  # without a radial channel, it waits for as long as a coast-down
    assert (bench.state, bench.observed.dropped_time, bench.observed.bad_commands) == (State.FAULT, 0, 0)


@pytest.mark.parametrize("fault", ["shock@2", "lost@2+0.03", "lost@2+0.2"])
def test_after_a_touchdown_the_rotor_is_caught_spun_down_and_can_be_lifted_again(fault):
    bench = at_speed(fault, seconds=2.35, plain=True)
    assert "touchdown" in latched(bench)
    bench.observed.peak_offset = bench.observed.touchdowns = 0
    bench.run(2)
    assert_landed_unharmed(bench, State.FAULT, peak_um=12.5)

    assert "reset_fault" in refusal(bench.loop.status(), Request.LEVITATE)
    for request in (Request.RESET_FAULT, Request.LEVITATE):
        bench.loop.ask(request)
        bench.run(0.5)
    assert bench.state == State.LEVITATING


@pytest.mark.parametrize(("pause", "peak_um"), [(0.001, 42), (0.003, 21)])
def test_short_outages_in_a_row_do_not_swing_a_plain_benchs_rotor_wider_and_the_gains_return(pause, peak_um):
    bench = at_speed(*(f"lost@{1.98 + index * (0.002 + pause):.4f}+0.002" for index in range(20)), plain=True)
    before = bench.loop.core.guard.gains.copy()
    bench.run(2)
    assert bench.observed.peak_offset < peak_um * 1e-6
    assert bench.loop.core.guard.gains == pytest.approx(before)


def test_a_fault_that_is_still_there_cannot_be_reset():
    bench = at_speed("amplifier-flag@1", seconds=3)
    assert refusal(bench.loop.status(), Request.RESET_FAULT) == "still present: amplifier"
    bench.loop.ask(Request.RESET_FAULT)
    bench.run(0.1)
    assert bench.state == State.FAULT


def test_until_its_direction_is_confirmed_a_rotor_may_spin_either_way_but_not_as_fast():
    rig = changed_rig(unaided(), motor={"direction_confirmed": False})
    assert 5300 < permitted_speed(rig) / RPM < 9000
    bench = at_speed(rig=rig, drive=driven(rotor_speed_rpm=5300, roughness="B"), seconds=3)
    bench.rotor.polar_inertia *= -1  # as if speed and angle had the wrong sign
    bench.run(2)
    assert bench.observed.peak_offset < 25e-6 and bench.state == State.LEVITATING


def test_overspeed_latches():
    rig = changed_rig(motor={"top_speed_rpm": 4000})
    bench = at_speed("runaway@2+0.7", rig=rig, seconds=6)
    assert latched(bench) == ["overspeed"]
    assert_landed_unharmed(bench, State.FAULT, peak_um=2.6)


@pytest.mark.parametrize("tilt_rate", [0.5, 4.0])
def test_the_permit_keeps_the_rotor_below_overspeed_and_its_tilt_limit(tilt_rate):
    rig = changed_rig(motor={"housing_tilt_rate_rad_s": tilt_rate})
    bench = at_speed(rig=rig, drive=driven(rotor_speed_rpm=13000, speed_kmh=0, duration_s=1))
    speeds = bench.run(5)["frame"]["speed"]
    assert permitted_speed(rig) < speeds.max() < permitted_speed(rig) + 9
    assert 0.25 * speeds.max() * tilt_rate < 120 * 8 * 0.24
    assert (bench.state, latched(bench)) == (State.LEVITATING, [])


@pytest.mark.parametrize("rig", [RIG, LONG_RIG], ids=lambda rig: rig.name)
@pytest.mark.parametrize("speed_rpm", [500, 3000, 12000])
def test_a_new_loop_catches_a_rotor_that_is_spinning_on_its_backup_bearings(rig, speed_rpm):
    bench = SoftwareInLoop(rig, driven(rotor_speed_rpm=speed_rpm, rig=rig, duration_s=1))
    bench.rotor.speed = speed_rpm * RPM
    samples = bench.run(0.3)
    assert samples["command"]["flag_bits"][0] & ENABLE_AMPLIFIERS
    assert np.abs(samples["frame"]["displacement"][round(0.06 / rig.period) :]).max() < 25e-6
    assert (bench.state, latched(bench)) == (State.LEVITATING, [])


def test_a_new_loop_does_not_spin_up_a_rotor_that_the_last_one_was_bringing_down():
    bench = at_speed()
    bench.loop.ask(Request.LAND)
    bench.run(0.2)
    inheritance, bench.loop = Inheritance.of(bench.loop.status()), TopicsLoop(RIG)
    inheritance.pass_to(bench.loop.core)
    bench.run(2)
    assert_landed_unharmed(bench, State.LANDED, peak_um=19)


def test_a_wild_speed_in_the_first_frames_does_not_get_a_resting_rotor_spun_up():
    bench = SoftwareInLoop(RIG, STILL, "speed-jump@0+0.002")
    bench.emulator.bench.drive_start_ns = 0
    assert not (bench.run(2)["command"]["flag_bits"] & SPIN_PERMIT).any()
    assert bench.state == State.LANDED


@pytest.mark.parametrize("fault", ["angle-frozen@2", *(f"angle-noise@2={size}" for size in (0.3, 1, 10))])
def test_a_broken_angle_never_lands_a_rotor_that_a_failed_motor_keeps_spinning(fault):
    bench = at_speed(fault, "runaway@2.5", drive=STILL)
    bench.emulator.runaway_speed = 3000 * RPM
    bench.run(80)  # longer than any coast-down
    assert (bench.state, bench.observed.dropped_time, bench.observed.touchdowns) == (State.SPINNING_DOWN, 0, 0)


@pytest.mark.parametrize("gain", [-1, 0.5])
def test_an_encoder_that_suddenly_counts_backwards_or_at_half_rate_is_not_believed(gain):
    bench = at_speed(f"encoder-gain@4.5={gain}", drive=driven(rotor_speed_rpm=11500, speed_kmh=0), seconds=4.5)
    assert bench.run(0.3)["speed"] == pytest.approx(11500 * RPM, rel=0.02)
    assert bench.loop.core.speed_check.direction == 1 and latched(bench) == ["speed_signal"]


def test_all_sensors_freezing_together_clears_the_permit_within_25_ms():
    bench = at_speed(*(f"frozen-sensor@1.9:{channel}" for channel in range(CHANNEL_COUNT)), seconds=1.925)
    assert "displacement_sensor" in latched(bench)


def test_a_sensor_that_is_valid_only_now_and_then_latches():
    bench = at_speed(*(f"non-finite@{1.9 + 0.002 * index:.4f}+0.0019:4" for index in range(50)), seconds=1.95)
    assert "displacement_sensor" in latched(bench)


def test_a_plant_without_noise_is_not_taken_for_frozen():
    assert not latched(at_speed(drive=STILL, plant=noiseless(), seconds=5))


def test_a_new_loop_takes_over_a_levitated_rotor_without_a_jolt():
    bench = at_speed()
    bench.loop = TopicsLoop(RIG)
    bench.run(1)
    assert bench.state == State.LEVITATING and bench.observed.peak_offset < 7.5e-6


def test_a_stop_on_a_slope_lands_softly_on_the_side_that_bears_the_load():
    bench = at_speed(drive=driven({"type": "ramp", "at_s": 0.5, "slope_deg": 30, "length_m": 99}, duration_s=3))
    bench.loop.mailbox.stop = True
    bench.run(3)
    assert_landed_unharmed(bench, State.LANDED, peak_um=8.7)  # so steep a ramp isolates feedforward, and starts a probe
    assert bench.rotor.position[0] < -240e-6


def test_sensor_centres_from_the_rig_file_are_taken_off():
    rig = changed_rig(displacement_sensor={"centre_m": (90e-6, -40e-6, 0, 300e-6, -120e-6)})
    assert at_speed(rig=rig, seconds=3).observed.peak_offset < 2e-6


@pytest.mark.parametrize("speed_rpm", [0, 3000, 12000])
@pytest.mark.parametrize("interval", [0.001, 0.004, 0.03])
def test_gains_that_jump_at_random_cannot_destabilise_the_rotor(speed_rpm, interval):
    bench = at_speed(
        drive=driven(rotor_speed_rpm=speed_rpm, roughness="B", speed_kmh=20, duration_s=7), rig=unaided(), seconds=4.8
    )
    region, rng = admissible_region(RIG), np.random.default_rng(speed_rpm)
    band = speed_band(region, speed_rpm * RPM)
    for _ in range(round(1.5 / interval)):
        corners = np.array(
            [nearest_member(region, band, group, *rng.choice([0.0, 1e12], 2)) for group in range(GROUP_COUNT)]
        )
        bench.loop.ask_for_gains(corners if rng.random() < 0.8 else rng.choice([np.nan, -1, 0, 1e30], (3, 2)))
        bench.run(interval)
    assert bench.observed.peak_offset < (7.5e-6 if speed_rpm > 3000 else 3e-6)
    assert (bench.state, latched(bench)) == (State.LEVITATING, [])


_NUMBERS, _NO_NUMBERS = ("0", "3", "2.5", ".5", "1e-3", "7e9"), ("", "x")
_PARTS = st.sampled_from([None, None, *_NUMBERS, *_NO_NUMBERS])


def test_any_text_is_a_fault_as_written_or_is_refused():
    outcomes = Counter()

    @settings(max_examples=500)
    @example(Injection.SPIKE, "3", "2.5", 4, "1e-3")
    @given(st.sampled_from(Injection), _PARTS, _PARTS, st.none() | st.integers(0, 5), st.none() | _PARTS)
    def check(kind, start, duration, channel, size):
        parts = zip("@+:=", (start, duration, channel, size), strict=True)
        text = kind.label + "".join(f"{mark}{part}" for mark, part in parts if part is not None)
        is_malformed = bool({start, duration, size} & {*_NO_NUMBERS} or channel == 5 or (duration and not start))
        try:
            (injection,) = parse_injections([text], RIG.period)
        except InputError as error:
            outcomes["refused"] += 1
            assert "expected" in str(error) and ("NAME[@START" in str(error)) == is_malformed
            assert is_malformed or (size and "size" in str(error)) or (not start and "a time" in str(error))
        else:
            outcomes["parsed with a size" if size else "parsed"] += 1
            assert not is_malformed and (injection["kind"], injection["channel"]) == (kind, channel or 0)
            assert injection["start"] == pytest.approx(float(start or "-inf"), abs=RIG.period)
            assert injection["start"] < injection["end"] and (size is None or injection["amount"] == float(size))
            if duration:
                assert injection["end"] == pytest.approx(float(start) + float(duration), abs=RIG.period)

    check()
    assert min(outcomes["refused"], outcomes["parsed"]) > 50 and outcomes["parsed with a size"], outcomes


def test_the_emulator_times_an_outage():
    assert at_speed("lost@1+0.0025").observed.longest_outage == pytest.approx(0.0025, abs=1.1e-4)
