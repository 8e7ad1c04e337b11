"""The scheduler's cost, its baseline gains by the vehicle's speed, and what it is compared with."""

import math
from dataclasses import replace

import numpy as np
import pytest

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.core.gain_region import distance_from_region, speed_band
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.inference.scheduler import SCHEDULER_WINDOW
from flywheel_control.machine.axes import AXIAL, P
from flywheel_sim.plant.trace import mean_loss, peak_offset, touchdowns
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.city_cycle import city_drive
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.targets import load_loss
from flywheel_tools.offline.variations import off_file
from flywheel_tools.tuning.gain_sweep import GainSweep
from flywheel_tools.tuning.gain_table import tune_table
from flywheel_tools.tuning.request_cost import best_levels, log_tolerances, outlook
from support import RIG, driven, shaken, unaided

NETWORKS = Networks(SHIPPED_MODELS)
SWEEP = GainSweep(RIG, 100 * math.pi, (0.03,) * 3)


def quiet_gains(*vehicle_speeds, rotor_speed=SWEEP.speed):
    count = len(vehicle_speeds)
    windows = np.tile(AT_REST, (count, SCHEDULER_WINDOW, 1))
    return NETWORKS.scheduler.gains(
        windows, np.zeros(count, int), np.full(count, rotor_speed), np.array(vehicle_speeds)
    )


def test_the_baseline_gains_follow_the_magnitude_of_the_speed_and_are_stiff_without_it():
    standing, slow, fast, reversing, unknown = quiet_gains(0, 3, 6, -6, np.nan)[:, Source.IMU, AXIAL, P]
    assert standing == pytest.approx(SWEEP.gains[0, AXIAL, P], rel=0.05)
    assert standing < slow < fast == reversing
    assert unknown == pytest.approx(fast, rel=0.05)


@pytest.mark.parametrize("rotor_speed", [0, 300, 800, 1250])
def test_requests_lie_in_the_admissible_region_whatever_the_speed_reads(rotor_speed):
    region = admissible_region(RIG)
    requests = np.concatenate(quiet_gains(0, 1.3, 4.7, 60, -math.inf, np.nan, rotor_speed=rotor_speed))
    assert max(distance_from_region(region, speed_band(region, rotor_speed), each) for each in requests) < 0.02


def pulse(sizes, duration):
    """A half sine, in a standing vehicle."""
    return shaken(3, SWEEP.speed, lambda t: np.array(sizes) * math.sin(math.pi * np.clip((t - 2) / duration, 0, 1)))


@pytest.mark.parametrize(
    "drive",
    [
        pytest.param(lambda: pulse([0, 5, 2, 0.05, 0, 0], 0.02), id="a slammed door"),
        pytest.param(lambda: pulse([0, 1, 2, 0.1, 0.05, 0], 0.15), id="boarding"),
        pytest.param(lambda: pulse([20, 0, 0, 0, 0.2, 0], 0.08), id="a parking knock"),
        pytest.param(
            lambda: driven({"type": "bump", "at_s": 2, "height_m": -0.15, "length_m": 0.4}, speed_kmh=5),
            id="a kerb's depth at walking pace",
        ),
        pytest.param(lambda: driven({"type": "bump", "at_s": 2, "height_m": 0.07}, speed_kmh=50), id="a wrong zero"),
    ],
)
def test_the_gains_of_a_standing_vehicle_hold_what_may_still_hit_it(drive):
    detection = NETWORKS.detect(RIG, drive := drive())
    standing = detection._replace(vehicle_speeds=np.zeros_like(detection.vehicle_speeds))
    trace = simulate(unaided(), drive, NETWORKS.schedule(RIG, drive, standing))
    assert touchdowns(trace) == 0 and peak_offset(trace) < RIG.bearings[0].clearance_m / 2


@pytest.mark.parametrize(("speed_rpm", "speed_signal"), [(3000, True), (3400, True), (3900, False)])
def test_on_the_baseline_gains_the_unbalance_compensation_settles_also_on_a_heavy_rotor(speed_rpm, speed_signal):
    drive = replace(driven(duration_s=12, roughness="A", rotor_speed_rpm=speed_rpm), speed_signal=speed_signal)
    heavy = off_file(RIG, 1.3, (1.2, 0.8), (1.2, 0.8))
    trace = simulate(RIG, drive, NETWORKS.schedule(RIG, drive), plant=heavy)
    assert trace["plane_offset"][len(trace) // 2 :].max() < 4e-6


def test_a_request_costs_least_when_it_is_stiff_just_before_and_during_a_disturbance():
    drive = shaken(3, SWEEP.speed, lambda t: np.array([0, 0, 9, 0, 0, 0]) * math.sin(60 * t) * (2 < t < 2.2))
    stamps_ns = np.arange(100, 280) * 10_000_000
    levels = best_levels(outlook(SWEEP, drive, stamps_ns), log_tolerances(RIG)[Source.NONE])[:, AXIAL]
    stiff = stamps_ns[levels > 64] * 1e-9
    assert 1.93 < stiff.min() < 2 and 2.15 < stiff.max() < 2.3 and levels[0] == levels[-1] == 0


def test_the_loss_above_the_load_s_is_that_of_the_sensors_noise():
    drive = driven({"type": "turn", "at_s": 1.5, "duration_s": 2, "radius_m": 6}, speed_kmh=20)
    levels = np.full(3, 64)
    trace = simulate(unaided(), drive, Schedule.fixed(SWEEP.at(levels), drive.duration))
    assert load_loss(RIG, drive) > SWEEP.loss(levels)
    assert mean_loss(trace) - load_loss(RIG, drive) == pytest.approx(SWEEP.loss(levels), rel=0.12)


def test_a_tuned_table_keeps_its_displacement_with_less_loss_than_fixed_gains():
    events = ({"type": "bump", "at_s": 2, "height_m": 0.05}, {"type": "brake", "at_s": 3.5, "deceleration_m_s2": 2.5})
    drive = driven(*events, speed_kmh=20, duration_s=9)
    detection = NETWORKS.detect(RIG, drive)
    table = tune_table(SWEEP, Source.NONE, [(drive, detection)])
    by_cell, fixed = (
        simulate(unaided(), drive, table.schedule(tuned(12e-6, 12e-6), detection))
        for tuned in (table.levels, table.fixed_levels)
    )
    assert [peak_offset(by_cell), peak_offset(fixed)] == pytest.approx([12e-6] * 2, rel=0.1)
    assert mean_loss(by_cell) < mean_loss(fixed) - 0.01


def test_the_city_cycle_stands_for_a_third_of_the_time():
    assert np.mean(city_drive(RIG, 3, 0).speed < 0.01) == pytest.approx(1 / 3, abs=0.03)
