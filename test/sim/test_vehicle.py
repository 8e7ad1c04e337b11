"""Road and vehicle against closed forms and python-control."""

import math

import control
import numpy as np
import pytest
from scipy.signal import welch

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.inference.modes import Mode, spans
from flywheel_control.units import GRAVITY, KM_H
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.road import ROUGHNESS, SPACING, rough_tracks
from flywheel_sim.driving.vehicle import HEAVE, ride
from support import RIG, changed_rig, driven, shaken

CAR = shipped_vehicle("car1")


def heave_acceleration(road):
    still = np.zeros(len(road))
    return ride(CAR, np.repeat(road[:, None], 4, axis=1), still, still, STEP)[2][:, HEAVE]


def test_heave_is_that_of_a_quarter_car():
    time, s = np.arange(2000) * STEP, control.tf("s")
    road = 0.005 * np.exp(-(((time - 0.3) / 0.03) ** 2))
    body, strut = 1110 / 4, 28e3 + 2 * 0.965 * math.sqrt(28e3 * 1110 / 4) * s
    tyre, wheel = CAR.tyre_stiffness_n_per_m, CAR.unsprung_mass_kg
    quarter_car = s**2 * strut * tyre / ((body * s**2 + strut) * (wheel * s**2 + strut + tyre) - strut**2)
    expected = np.asarray(control.forced_response(quarter_car, time, road).outputs)
    assert heave_acceleration(road) == pytest.approx(expected, abs=0.02 * expected.max())


def test_a_car_whose_road_drops_away_falls_freely():
    road = np.where(np.arange(400) < 10, 0.0, -5.0)
    assert heave_acceleration(road)[-1] == pytest.approx(-GRAVITY, rel=0.03)


def test_roughness_has_the_spectrum_of_its_class():
    for track in rough_tracks(ROUGHNESS["B"], 1_000_000, np.random.default_rng(0)):
        frequency, spectrum = welch(track, 1 / SPACING, nperseg=16384)
        band = (frequency > 0.1) & (frequency < 2.5)
        assert np.mean(spectrum[band] * (frequency[band] / 0.1) ** 2) == pytest.approx(64e-6, rel=0.05)


def test_on_a_slope_gravity_tilts_and_the_pitch_rate_adds_up_to_the_angle():
    drive = driven({"type": "ramp", "at_s": 1, "slope_deg": 20, "length_m": 100})
    pitch_up = -drive.motion[:, 4].sum() * STEP
    assert math.degrees(pitch_up) == pytest.approx(20, abs=0.8)  # the rear springs squat a little
    assert drive.motion[-1, :3] == pytest.approx(
        GRAVITY * np.array([math.sin(pitch_up), 0, math.cos(pitch_up)]), abs=0.01
    )


def test_a_steady_turn_has_the_centripetal_force_yaw_rate_and_roll_of_statics():
    motion = driven({"type": "turn", "at_s": 1, "duration_s": 9, "radius_m": 10}).motion
    speed = 20 * KM_H
    sideways = speed**2 / 10
    corner = 1 / (1 / CAR.suspension_stiffness_n_per_m + 1 / CAR.tyre_stiffness_n_per_m)
    roll = 1110 * sideways * CAR.centre_of_mass_height_m / (corner * CAR.track_m**2)
    assert motion[:, 3].sum() * STEP == pytest.approx(roll, rel=0.01)
    assert motion[-1, 1] == pytest.approx(sideways + GRAVITY * roll, rel=0.01)
    assert np.linalg.norm(motion[-1, 3:]) == pytest.approx(speed / 10, rel=1e-3)


@pytest.mark.parametrize("speed_kmh", [5, 15, 20])
def test_braking_reaches_its_deceleration_in_its_rise_time_and_ends_at_rest(speed_kmh):
    drive = driven({"type": "brake", "at_s": 1}, speed_kmh=speed_kmh)
    assert np.diff(drive.speed)[[1075, 1151]] / STEP == pytest.approx([-4, -8], rel=0.01)
    assert drive.speed[-1] == pytest.approx(0, abs=1e-3)


def test_the_large_bump_is_as_harsh_as_the_reference_figures():
    motion = driven({"type": "bump", "at_s": 1, "height_m": 0.07}).motion
    assert np.abs(motion[:, 2] - GRAVITY).max() == pytest.approx(13, rel=0.1)
    assert np.abs(motion[:, 4]).max() == pytest.approx(0.4, rel=0.1)


def test_a_flywheel_ahead_of_the_centre_of_mass_feels_its_own_circle():
    turn = {"type": "turn", "at_s": 1, "duration_s": 9, "radius_m": 10}
    extra = driven(turn, rig=changed_rig(position_m=(1.5, 0, 0))).motion[-1] - driven(turn).motion[-1]
    assert extra[0] == pytest.approx(-1.5 * (20 * KM_H / 10) ** 2, rel=0.01)


def test_true_modes_follow_their_definitions():
    drive = driven(
        {"type": "bump", "at_s": 1, "height_m": 0.02},
        {"type": "bump", "at_s": 3, "height_m": 0.03},
        {"type": "turn", "at_s": 6, "duration_s": 1, "radius_m": 60},
        {"type": "turn", "at_s": 8, "duration_s": 1, "radius_m": 50},
        {"type": "ramp", "at_s": 11, "slope_deg": 4.5, "length_m": 8},
        {"type": "ramp", "at_s": 14, "slope_deg": -5.5, "length_m": 8},
        {"type": "brake", "at_s": 17, "deceleration_m_s2": 3.9, "to_speed_kmh": 12},
        {"type": "brake", "at_s": 19, "deceleration_m_s2": 4.2},
        duration_s=21,
    )
    events = [
        (span.mode, int(span.start + 1e-6)) for span in spans(drive.time, drive.mode, 21) if span.mode != Mode.CRUISE
    ]
    assert events == [(Mode.BUMP, 3), (Mode.TURN, 8), (Mode.RAMP, 14), (Mode.BRAKE, 19)]


def test_the_imu_has_the_latency_lag_scale_error_and_noise_of_the_rig_file():
    stamps_ns, samples = read_imu(shaken(20, 0, lambda t: np.array([t, 0, 0, 0, 0, 0])), RIG.imu)
    error = samples[10:, 0] - 1.01 * (stamps_ns[10:] * 1e-9 - 0.005 - 1 / (2 * math.pi * 80))
    assert error.mean() == pytest.approx(0, abs=5e-4)
    assert [error.std(), samples[:, 5].std()] == pytest.approx([0.01, 0.001], rel=0.05)


def test_a_drive_is_the_same_in_small_blocks_and_on_the_coarse_grid_of_a_long_road(monkeypatch):
    events = (
        {"type": "ramp", "at_s": 0.5, "slope_deg": 10, "length_m": 15},
        {"type": "bump", "at_s": 1.99, "height_m": 0.05},
        {"type": "turn", "at_s": 2.5, "duration_s": 1, "radius_m": 20},
        {"type": "brake", "at_s": 4},
    )
    settings = {"rig": changed_rig(position_m=(1, 0.5, 0.2)), "roughness": "C", "duration_s": 6.0}
    whole = driven(*events, **settings)
    monkeypatch.setattr("flywheel_sim.driving.drive._BLOCK", (len(whole.mode) - 1) // 17)  # the last block has one row
    in_blocks = driven(*events, **settings)
    assert np.abs(in_blocks.motion - whole.motion).max() < 1e-8 and np.array_equal(in_blocks.mode, whole.mode)
    monkeypatch.setattr("flywheel_sim.driving.road._LONG_ROAD", 0)
    assert np.abs(driven(*events, **settings).motion - whole.motion).max() < 0.01
