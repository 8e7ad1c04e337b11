"""`flywheel commission` against the emulator, over real sockets."""

import json

import numpy as np
import pytest

import linear_reference
from browser import check_report
from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.feedforward.selection import Source
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.machine.rig import load_rig
from flywheel_sim.driving.nudges import nudged
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.commissioning import nudge
from support import RIG, changed_rig, flywheel, wait_until, write_yaml

OFF_THE_FILE = changed_rig(
    radial={"force_per_current_n_per_a": 96, "force_per_displacement_n_per_m": 4.8e5},
    axial={"force_per_current_n_per_a": 192, "force_per_displacement_n_per_m": 4.8e5},
)


def emulate(bench, rig, *options):
    bench.emulate("--rig", write_yaml(bench.folder / "real.yaml", rig.model_dump()), *options)


def commission(bench, *options):
    run = flywheel("commission", *bench.addresses, "--json", *options, folder=bench.folder)
    assert run.returncode in (0, 1), run.stderr
    result = json.loads(run.stdout)
    assert run.returncode == bool(result["problems"])
    return result


def test_the_landed_check_finds_centres_and_clearances_at_a_low_current(bench):
    centres = (40e-6, -25e-6, 0, 0, 5e-6)
    emulate(bench, changed_rig(OFF_THE_FILE, displacement_sensor={"centre_m": centres}, axial={"clearance_m": 200e-6}))
    result = commission(bench, "--landed")
    assert [problem.split(";")[0] for problem in result["problems"]] == [
        "upper x has its centre at 40 µm",
        "upper y has its centre at -25 µm",
        f"the axial clearance reads {result['clearance_um'][2]:.0f} µm",
    ]
    assert result["clearance_um"] == pytest.approx([250, 250, 200], rel=0.04)
    assert result["largest_current_a"] < 2
    assert load_rig(bench.folder / "reference-checked.yaml").displacement_sensor.centre_m == pytest.approx(
        centres, abs=2e-6
    )
    assert bench.verdict()["final_speed_rpm"] == 0


def test_the_landed_check_names_swapped_and_reversed_channels(bench):
    faults = ("swapped-sensors:0,2", "reversed-coil:1", "reversed-sensor:4")
    bench.emulate(*(part for fault in faults for part in ("--fault", fault)))
    assert [problem.split(":")[0] for problem in commission(bench, "--landed")["problems"]] == [
        "upper x and lower x are swapped",
        "upper y is reversed",
        "axial is reversed",
    ]
    assert not list(bench.folder.glob("*checked*"))


@pytest.mark.parametrize("speed_rpm", [0, 3000])
@pytest.mark.slow
def test_coefficients_20_percent_off_the_file_are_recovered_within_3_percent(bench, speed_rpm):
    emulate(bench, OFF_THE_FILE, "--speed-rpm", speed_rpm)
    if speed_rpm:  # beside a running graph; at rest, with a loop of its own
        bench.run_graph("--imu", "topic", "--levitate")
        bench.wait_until_at_speed()
        assert "a loop is running" in flywheel("commission", "--landed", *bench.addresses, folder=bench.folder).stderr
    else:
        assert "--levitate" in flywheel("commission", *bench.addresses, folder=bench.folder).stderr
    result = commission(bench, "--levitate")

    found = load_rig(bench.folder / "reference-measured.yaml")
    for bearing, true in zip(found.bearings, OFF_THE_FILE.bearings, strict=True):
        assert [bearing.ki, bearing.kx] == pytest.approx([true.ki, true.kx], rel=0.03)
    assert result["direction_confirmed"] == (True if speed_rpm else None)
    assert result["delay_us"] == pytest.approx(150, abs=15)
    assert result["peak_offset_um"] < 20
    report = (bench.folder / "flywheel-commission.html").read_text()
    assert "Bode plots of measurement 1" in report and "from 4.9 to 4800 Hz" in report

    gains = admissible_region(RIG).fallback[round(speed_rpm / 250)]
    cross = factors(admissible_region(RIG).cross, speed_rpm * np.pi / 30)
    loop = linear_reference.sensitivity(OFF_THE_FILE, speed_rpm * np.pi / 30, gains, cross, believed=RIG)
    peaks = np.diagonal(loop.frequency_response(np.geomspace(30, 7500, 300)).magnitude).max(axis=0)
    first, *later = result["measurements"]
    assert list(first["peak_sensitivity"].values()) == pytest.approx(peaks, rel=0.12)
    assert len(later) == result["measured_as_written"] == (not speed_rpm)
    assert result["peak_sensitivity"] == result["measurements"][-1]["peak_sensitivity"]
    assert bool(result["problems"]) == (max(result["peak_sensitivity_bound"].values()) > 3) == (not result["zone_a"])
    assert result["band_hz"] == pytest.approx([4.9, 4800], rel=0.01)
    if speed_rpm:
        assert "--levitate --rig reference-measured.yaml" in result["next_steps"][0]
        bench.assert_spinning()
    else:
        assert result["zone_a"] and bench.verdict()["touchdowns"] == 0
        assert "Bode plots of measurement 2" in check_report(bench.folder / "flywheel-commission.html")


UNCONFIRMED = changed_rig(imu={"axes_confirmed": False}, housing_sensors={"axes_confirmed": False})


@pytest.mark.slow
def test_a_nudge_confirms_the_housing_sensors_and_names_an_imu_that_is_turned_about_the_vertical(bench):
    filed = write_yaml(bench.folder / "new.yaml", UNCONFIRMED.model_dump())
    emulate(
        bench, changed_rig(imu={"axes": "left,back,up"}), "--nudge", "--speed-rpm", 0, "--imu", bench.folder / "imu"
    )
    bench.run_graph("--imu", bench.folder / "imu", "--levitate", "--rig", filed)
    wait_until(lambda: bench.state == State.LEVITATING and bench.newest()["imu_age"] < 0.05, "the IMU")
    assert bench.newest()["source"] == Source.NONE

    result = commission(bench, "--nudge", "--rig", filed)
    assert result["confirmed"] == {"housing_sensors": True, "imu": False}
    assert "point left,back,up" in result["problems"][0]
    found = load_rig(bench.folder / "new-confirmed.yaml")
    assert found == changed_rig(UNCONFIRMED, housing_sensors={"axes_confirmed": True})


@pytest.mark.parametrize("speed", [0, 300])
@pytest.mark.parametrize(
    ("factors", "problem"),
    [
        ([1] * 6, None),
        ([-1, -1, 1] * 2, "point back,right,up"),
        ([1, 1, 1, 1, -1, 1], "the angular rate"),
        ([1, 1, 1, 57.3, 57.3, 57.3], "times what the bearings feel"),
        ([0] * 6, "does not follow"),
    ],
)
def test_a_nudge_names_what_is_wrong_with_a_sensor(factors, problem, speed):
    bench = SoftwareInLoop(UNCONFIRMED, nudged(speed))
    bench.loop.ask(Request.LEVITATE)
    bench.run(2)
    recording = nudge.Recording.of(nudge.period_means(RIG, bench.run(10)))
    found = nudge.axes_problem(RIG, recording, recording.housing * factors, None)
    assert found is None if problem is None else problem in found
