"""`flywheel analyze`, against python-control, closed-form answers and the emulator."""

import dataclasses
import functools
import math

import analysis_agreement as agreement
import control
import numpy as np
import pytest
from typer.testing import CliRunner
from zone_verdict import Machine

from browser import check_report
from flywheel_control.design.linear_loop import linear_controller
from flywheel_control.design.own_controller import with_controller
from flywheel_control.files.config import InputError, save
from flywheel_control.machine.axes import CHANNELS
from flywheel_control.machine.system_file import read_system, write_system
from flywheel_control.units import GRAVITY, RPM
from flywheel_tools.analysis import findings, limit_plots
from flywheel_tools.analysis.loop import margins
from flywheel_tools.analysis.poles import Whirl, free_whirl
from flywheel_tools.analysis.rig_analysis import analyze
from flywheel_tools.cli import app
from support import FLEXIBLE_RIG, LAB_RIG, RIG, changed_rig, in_process

analysed = functools.cache(analyze)
RIGS = pytest.mark.parametrize("rig", [RIG, LAB_RIG], ids=lambda rig: rig.name)


def rig_file(folder, rig):
    save(folder / "rig.yaml", rig, "")
    return folder / "rig.yaml"


@RIGS
def test_sensitivity_and_critical_speeds_are_python_controls(rig):
    analysis = analysed(rig)
    for loop in analysis.loops[0], analysis.loops[-1]:
        assert loop.peaks == pytest.approx(agreement.reference_peaks(analysis, loop.speed), rel=0.005)
    stated = [each.speed for each in analysis.critical_speeds]
    assert len(stated) >= 2 and stated == pytest.approx(agreement.reference_critical_speeds(analysis), rel=0.005)


def test_commissioning_measures_the_stated_sensitivity():
    """On a rig whose feedforward closes a second loop, and so lowers the peak."""
    analysis = analyze(FLEXIBLE_RIG, 0.0)
    found = agreement.measured_peaks(agreement.commissioned(FLEXIBLE_RIG, 0.0))
    assert analysis.peaks_in_operation[0] == pytest.approx(found, rel=0.02)
    assert analysis.loops[0].peaks[0] > 1.03 * found[0]


def test_margins_are_python_controls():
    s = control.tf("s")
    loop = 4 * (s + 0.3) * (s + 1) / (s * (s - 1) * (s + 1.5) * (s / 20 + 1) * (s / 30 + 1))
    frequency = np.geomspace(0.01, 1000, 1000)
    found = margins(frequency, 1 / (1 + loop(1j * frequency)))
    gains, phases, *_ = control.stability_margins(loop, returnall=True)
    assert [1 / found.gain_decrease, found.gain_increase] == pytest.approx(sorted(gains), rel=1e-3)
    assert math.degrees(found.phase) == pytest.approx(phases[0], rel=1e-3)
    assert found.disk == pytest.approx(control.disk_margins(loop, frequency)[0], rel=1e-3)


def test_a_fast_discs_nutation_is_forward_whirl():
    speed, poles = 12000 * RPM, analysed(RIG).poles[-2]
    nutation = speed * 0.25 / 0.16
    assert free_whirl(RIG, np.array([speed])).max() == pytest.approx(nutation)
    nearest = np.abs(poles.values - 1j * nutation).argmin()
    assert (poles.whirl[nearest], poles.values[nearest].imag) == (Whirl.FORWARD, pytest.approx(nutation, rel=0.1))
    at_rest = analysed(RIG).poles[0]
    forward, backward = (at_rest.whirl[at_rest.values.imag > 1] == each for each in (Whirl.FORWARD, Whirl.BACKWARD))
    assert forward.sum() == backward.sum() > 0


def test_the_current_that_compensates_unbalance_is_the_emulators():
    speed, response = 6000 * RPM, analysed(RIG).unbalance
    frames = Machine(RIG, RIG, speed).levitated().run(0.5)["frame"]
    currents = frames["current"][:, [0, 2]] + 1j * frames["current"][:, [1, 3]]
    found = np.abs(np.exp(-1j * frames["angle"]) @ currents) / len(frames)
    assert [np.interp(speed, response.speeds, each) for each in response.settled.current.T] == pytest.approx(
        found, rel=0.05
    )


def test_with_synchronous_rejection_the_rotor_spins_about_its_centre_of_mass():
    response = analysed(RIG).unbalance
    assert response.rejects[-1] and not response.settled.current[-1].any() and response.linear.current[-1].all()
    assert response.settled.displacement[-1] == pytest.approx(RIG.rotor.eccentricity_m, rel=0.03)


def test_the_load_envelope_is_the_bearings_force_over_the_rotors_inertia():
    envelope, level = analysed(RIG).envelope, analysed(LAB_RIG).envelope
    assert envelope.radial_acceleration.by_force[0] == pytest.approx(2 * 120 * 8 / 22)
    assert envelope.tilt_rate.by_force[-1] == pytest.approx(120 * 8 * 0.24 / (0.25 * envelope.speeds[-1]))
    volts_per_newton = abs(0.8 + 2j * math.pi * 15 * 4e-3) / 160
    assert envelope.axial_acceleration.by_voltage[0] == pytest.approx(100 / volts_per_newton / 22, rel=0.01)
    lower_share = 0.2293 / (0.2293 + 0.1846)
    assert level.radial_acceleration.by_force[0] == pytest.approx(100 * 2 / (5.936 * lower_share) - GRAVITY)
    assert level.axial_acceleration is None
    assert envelope.scenarios["brake"].radial_acceleration == pytest.approx(8, rel=0.1)


@RIGS
def test_the_exported_controller_interpolates_to_the_one_that_runs(rig):
    exported, frequency = with_controller(rig, analysed(rig).controller), np.geomspace(10, 3e4, 60)
    for speed in np.random.default_rng(0).uniform(0, analysed(rig).permitted_speed, 8):
        ours, theirs = (linear_controller(each, speed).response(frequency) for each in (rig, exported))
        assert (np.linalg.norm(ours - theirs, axis=(1, 2)) < 0.01 * np.linalg.norm(ours, axis=(1, 2))).all()


def test_the_exports_close_to_the_stated_sensitivity_and_the_report_draws(tmp_path):
    plant, controller, report = tmp_path / "plant.mat", tmp_path / "ours.npz", tmp_path / "report.html"
    arguments = "--speed-rpm", 6000, "--export-plant", plant, "--export-controller", controller, "--report", report
    result = in_process("analyze", "--rig", "lab-shaft", *arguments)
    assert (result["status"], result["speeds_rpm"], result["zone"]) == (0, [6000], "A")
    p, k = (control.ss(*read_system(path).at(0), LAB_RIG.period) for path in (plant, controller))
    sensitivity = control.feedback(control.ss([], [], [], np.eye(4), p.dt), k * p, sign=1)
    peaks = sensitivity.frequency_response(np.geomspace(100, 3000, 200)).magnitude.diagonal().max(axis=0)
    assert result["peak_sensitivity"] == pytest.approx(dict(zip(CHANNELS, peaks, strict=False)), rel=0.005)
    text = check_report(report)
    assert "Campbell diagram" in text and "Peak sensitivity against speed" not in text


def test_an_unstable_controller_gets_its_poles_and_is_not_overwritten(tmp_path):
    ours, file, report = analysed(RIG).controller, tmp_path / "mine.npz", tmp_path / "report.html"
    write_system(file, dataclasses.replace(ours, c=-ours.c, d=-ours.d))
    arguments = ["analyze", "--controller", str(file), "--speed-rpm", "0", "--report", str(report)]
    assert "is an input" in str(CliRunner().invoke(app, [*arguments, "--export-plant", str(file)]).exception)
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, InputError) and "unstable" in str(error)
    assert "Closed-loop poles" in report.read_text()


def test_a_rig_that_is_refused_gets_a_report_and_its_plant(tmp_path):
    weak = changed_rig(name="<b>weak</b>", radial={"force_per_current_n_per_a": 10})
    exports = "--export-plant", tmp_path / "plant.npz", "--export-controller", tmp_path / "none.npz"
    result = in_process("analyze", "--rig", rig_file(tmp_path, weak), "--report", tmp_path / "report.html", *exports)
    assert (result["status"], result["controller_file"], result["zone"]) == (1, None, None)
    assert "radial.clearance_m" in result["refusal"] and set(result["peak_sensitivity"].values()) == {None}
    assert read_system(tmp_path / "plant.npz").d.shape[1:] == (5, 5)
    text = (tmp_path / "report.html").read_text()
    assert "Force for lift-off" in text and "Load envelope" in text and "Nyquist plot" not in text
    assert "<b>weak" not in text


def test_a_refusal_for_sensitivity_starts_with_the_best_reachable():
    analysis = analyze(changed_rig(axial={"eddy_bandwidth_hz": 30}))
    peak = analysis.best_sensitivity.sizes["axial PID"].max()
    stated = float(analysis.refusal.partition("peak sensitivity of ")[2].split()[0])
    assert 3 < peak == pytest.approx(stated, rel=0.03)
    assert limit_plots.obstacle_plots(analysis)[0].layout.title.text == "The best reachable sensitivity"


def test_own_gains_are_analysed_as_they_are_trimmed():
    highest = analysed(RIG).region.p_range[0, 0, 1]
    analysis = analyze(changed_rig(gains={"radial_p": 1.1 * highest, "radial_d": 3e4}), 0.0)
    assert "radial_p" in findings.as_json(analysis)["gains_trimmed"]
    assert analysed(RIG).peak_sensitivity["upper x"] < analysis.peak_sensitivity["upper x"] < 3
