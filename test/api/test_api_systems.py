"""Plant and controller as python-control systems, and the user's own controller."""

import control
import numpy as np
import pytest

import flywheel
from flywheel import InputError
from support import LAB_RIG, RIG


@pytest.fixture(scope="module")
def pid():
    return flywheel.controller(RIG, speed_rpm=3000)


def test_the_plant_has_the_static_gain_of_its_bearings_in_metres_per_ampere():
    plant = flywheel.plant(RIG, speed_rpm=3000)
    assert plant.dt == RIG.period
    assert plant.dcgain() == pytest.approx(np.diag(-RIG.ki / RIG.kx), abs=1e-9)
    assert flywheel.plant(LAB_RIG, speed_rpm=0).input_labels[-1] == "command_lower_y_a"


def test_the_loop_closes_by_name_with_positive_feedback(pid):
    plant = flywheel.plant(RIG, speed_rpm=3000)
    by_name = control.interconnect([plant, pid], inplist=plant.input_labels, outlist=plant.output_labels)
    assert abs(by_name.poles()).max() < 1 < abs(control.feedback(plant, pid, sign=-1).poles()).max()

    frequencies = np.geomspace(10, np.pi / RIG.period, 1000, endpoint=False)
    sensitivity = np.linalg.inv(np.eye(5) - (pid * plant).frequency_response(frequencies).complex.transpose(2, 0, 1))
    stated = flywheel.analyze(RIG, speed_rpm=3000).summary["peak_sensitivity"]
    assert list(stated.values()) == pytest.approx(abs(sensitivity).max(axis=0).diagonal(), rel=0.01)


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_controller_for_each_speed_survives_a_file_and_a_change_of_the_rig(pid, tmp_path, suffix):
    mine = flywheel.with_controller(RIG, {4000: pid, 0: pid * 0.5})
    flywheel.save_controller(mine, tmp_path / f"mine{suffix}")
    again = flywheel.change_rig(flywheel.with_controller(RIG, tmp_path / f"mine{suffix}"), {"rotor.mass_kg": 23})
    assert np.allclose(flywheel.controller(again, speed_rpm=2000).D, 0.75 * pid.D)
    assert flywheel.with_controller(mine, None) == RIG


def test_the_designed_controller_is_saved_in_the_published_layout(tmp_path):
    flywheel.save_controller(RIG, tmp_path / "ours.npz")
    with np.load(tmp_path / "ours.npz") as arrays:
        assert set(arrays) == {"A", "B", "C", "D", "dt", "speed_rpm"}
        assert np.allclose(arrays["D"][-1], flywheel.controller(RIG, speed_rpm=arrays["speed_rpm"][-1]).D)


def test_a_gain_needs_no_period():
    gain = control.ss([], [], [], -1e4 * np.eye(5))
    assert np.array_equal(flywheel.controller(flywheel.with_controller(RIG, gain), speed_rpm=0).D, gain.D)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda pid: control.ss(*control.ssdata(pid)), "continuous. Discretise"),
        (lambda pid: control.ss(*control.ssdata(pid), True), "found dt = True"),
        (lambda pid: control.ss(*control.ssdata(pid), 1e-3), "found dt = 0.001"),
        (lambda pid: pid[:4, :4], "needs 5"),
        (lambda pid: pid[[1, 0, 2, 3, 4], :], "found command_upper_y_a"),
        (lambda pid: flywheel.plant(RIG, speed_rpm=0), "expected a controller with measured"),
        (lambda pid: pid.D, "found ndarray"),
        (lambda pid: {}, "no speed"),
        (lambda pid: {-1: pid}, "none negative"),
        (lambda pid: {0: pid, 100: pid + pid}, "same numbers of states"),
    ],
)
def test_a_controller_that_does_not_fit_is_refused(pid, wrong, message):
    with pytest.raises(InputError, match=message):
        flywheel.with_controller(RIG, wrong(pid))


def test_an_unstable_controller_is_analysed_but_not_run():
    wrong_sign = flywheel.with_controller(RIG, -flywheel.controller(RIG, speed_rpm=0))
    summary = flywheel.analyze(wrong_sign, speed_rpm=0).summary
    assert summary["stable"] is summary["passes"] is False
    with pytest.raises(InputError, match="opposite sign"):
        flywheel.simulate(wrong_sign, "bump")


def test_a_controller_is_never_dropped_in_silence(pid, tmp_path):
    mine = flywheel.with_controller(RIG, pid)
    with pytest.raises(InputError, match="cannot hold"):
        flywheel.save_rig(mine, tmp_path / "rig.yaml")
    with pytest.raises(InputError, match="no P and D"):
        flywheel.change_rig(mine, {"gains.radial_p": 5e6})
    with pytest.raises(InputError, match="is sampled every"):
        flywheel.change_rig(mine, {"displacement_sensor.sample_rate_hz": 8000})


@pytest.mark.parametrize("speed_rpm", [-1, np.nan, "3000"])
def test_a_speed_must_be_a_number(speed_rpm):
    with pytest.raises(InputError, match="speed_rpm"):
        flywheel.plant(RIG, speed_rpm=speed_rpm)
