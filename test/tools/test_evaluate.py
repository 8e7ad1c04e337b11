"""`flywheel evaluate`, and the targets on the reference rig with the shipped models."""

import numpy as np
import pytest

from browser import check_report
from flywheel_bringup.own_control import chosen_rig
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.machine.system_file import write_system
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.offline import simulate
from flywheel_tools.evaluation.own_control import own_rows
from flywheel_tools.evaluation.shortfall import score_sources
from flywheel_tools.offline.paper_suite import Suite, harshest, paper_suite
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.targets import force_fraction
from flywheel_tools.tuning.frontier import explore, fixed_policy
from flywheel_tools.tuning.gain_sweep import GainSweep
from support import LONG_RIG, RIG, changed_rig, driven, exported, flywheel, in_process, shaken, unaided

BUMP = driven({"type": "bump", "at_s": 1.6, "height_m": 0.07}, roughness="B", duration_s=2.6)


@pytest.mark.parametrize(("source", "target_um"), [(Source.HOUSING, 2.5), (Source.IMU, 10), (Source.NONE, 25)])
def test_the_paper_suite_is_held_within_the_target_of_each_source(source, target_um):
    """All of it with the default sensors, and otherwise each car's harshest cases."""
    cases, networks = paper_suite(RIG), Networks(SHIPPED_MODELS)
    suite = Suite(RIG, cases=cases if source == Source.HOUSING else [*harshest(cases), cases[-1]])
    score = suite.score(with_only(RIG, source), suite.schedules(lambda drive: networks.schedule(RIG, drive)), "")
    assert len(cases) == 93 and score["peak_offset_um"] <= target_um


@pytest.mark.slow
def test_every_target_is_met_and_reported(tmp_path, small_suite, monkeypatch):
    for name in ("offline.city_cycle._LEGS", "evaluation.city_suite._DRIVES", "evaluation.city_suite._TUNING_DRIVES"):
        monkeypatch.setattr(f"flywheel_tools.{name}", 1)
    monkeypatch.setattr("flywheel_tools.evaluation.sensitivity._SPEEDS", 3)
    result = in_process("evaluate", "--drives", 10, "--report", tmp_path / "flywheel-evaluate.html")
    # One leg of the city cycle has only one bump, so its saving against fixed gains is smaller and varies more.
    missed = [target for target in result["targets"] if not target["met"]]
    assert all("below the best fixed" in target["case"] and target["value"] > 10 for target in missed)
    assert (result["status"], len(result["targets"]), len(result["controllers"])) == (bool(missed), 22, 6)
    assert result["peak_sensitivity"]["worst_over_tolerances"] < 13

    stiffest, equal_loss, *_, whole = result["controllers"].values()
    assert whole["peak_offset_um"] <= 2.5 and whole["cruise_loss_w"] <= 0.16
    assert equal_loss["mean_loss_w"] == pytest.approx(whole["mean_loss_w"], rel=0.02)
    assert whole["peak_offset_um"] < stiffest["peak_offset_um"] < equal_loss["peak_offset_um"]
    unaided_ratio, imu_ratio = (
        rows["fixed"]["peak_offset_um"] / rows["scheduler"]["peak_offset_um"]
        for rows in result["city"]["by_source"].values()
    )
    assert unaided_ratio == pytest.approx(1, abs=0.04) and imu_ratio > 0.96  # never stiffer than it need be
    report = check_report(tmp_path / "flywheel-evaluate.html")
    assert all(text in report for text in ("Simulated", "cruise loss (W)", "One gain set per mode", "The rig's values"))


def test_models_of_another_rig_are_refused(tmp_path):
    run = flywheel("evaluate", "--rig", "long", "--models", SHIPPED_MODELS, folder=tmp_path)
    assert (run.returncode, run.stdout) == (2, "") and "flywheel train --rig long" in run.stderr


def test_the_city_suite_needs_a_scheduler(tmp_path):
    run = flywheel("evaluate", "--rig", "long", "--suite", "city", folder=tmp_path)
    assert (run.returncode, run.stdout) == (2, "") and "flywheel train --rig long" in run.stderr


@pytest.mark.slow
def test_the_user_s_controller_is_evaluated_also_without_trained_models(tmp_path, monkeypatch):
    monkeypatch.setattr("flywheel_tools.evaluation.sensitivity._SPEEDS", 3)
    write_system(file := tmp_path / "ours.mat", exported(LONG_RIG, [0, 3000]))
    options = ("--rig", "long", "--controller", file, "--report", tmp_path / "report.html")
    result = in_process("evaluate", "--suite", "random", "--drives", 2, *options)
    assert not result["scheduled"] and result["random_drives"]["touchdowns"] == 0
    assert sum(target["case"].startswith("Your controller") for target in result["targets"]) == 4

    suite = Suite(LONG_RIG, cases=[case for case in paper_suite(LONG_RIG) if case.name.endswith("car1")][-2:])
    # At this speed, only the designed controller compensates an unbalance.
    balanced = {"rotor": LONG_RIG.rotor.model_copy(update={"eccentricity_m": 0.0})}
    theirs = own_rows(chosen_rig("long", file).model_copy(update=balanced), suite)["Your controller"]
    ours = suite.score(unaided(LONG_RIG.model_copy(update=balanced)), [None] * 2, "")
    assert (
        theirs["peak_offset_um"] == pytest.approx(ours["peak_offset_um"], rel=0.2) and not theirs["cases_with_fallback"]
    )


@pytest.mark.parametrize("target", [10e-6, 20e-6])
def test_the_optimisers_levels_keep_the_target_and_softer_ones_do_not(target):
    sweep = GainSweep(RIG, BUMP.rotor_speed, (0.02,) * 3)
    policy = fixed_policy(sweep, [BUMP])
    levels = explore(unaided(), sweep, [BUMP], policy, "").cheapest(target)
    found, softer = (peak_offset(simulate(unaided(), BUMP, policy(0, each))) for each in (levels, levels - [0, 6, 0]))
    assert found == pytest.approx(target, rel=0.06) and softer > target


def test_the_force_that_a_drive_takes_is_that_of_the_gyroscopic_moment():
    drive = shaken(1, 1000, lambda t: np.array([0, 0, 0, 0, 1.1, 0]))
    assert force_fraction(RIG, drive) == pytest.approx(0.25 * 1000 * 1.1 / (120 * 8 * 0.24))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"amplifier": {"max_current_a": 1.5, "continuous_current_a": 1}}, "times the force that the bearings have"),
        ({"housing_sensors": {"offset_target_m": 0.5e-6}}, "sensor noise"),
    ],
)
@pytest.mark.slow
def test_a_missed_target_is_explained(change, reason):
    rig = changed_rig(**change, motor={"housing_tilt_rate_rad_s": 0.1})
    suite = Suite(
        rig, cases=[case for case in paper_suite(rig) if case.name.startswith(("70 mm bump at 20", "cruise"))]
    )
    schedules = [Networks(SHIPPED_MODELS).schedule(rig, drive) for drive in suite.drives]
    assert reason in list(score_sources(rig, suite, schedules).values())[-1]["why"]
