"""Simulating and replaying from Python. test_live_sim.py compares `simulate` with the live graph."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flywheel
from flywheel import InputError
from recordings import SAMPLES, replay, write_csv
from support import RIG, short_bump


@pytest.fixture(scope="module")
def bump():
    return flywheel.simulate(RIG, "bump")


def test_the_signals_hold_the_peak_of_the_summary(bump):
    assert np.allclose(bump.signals.time_s, np.arange(50_000) * RIG.period)
    lifted = bump.signals[~bump.signals.lift_off]
    radial = [np.hypot(*(lifted[f"displacement_{end}_{axis}_m"] for axis in "xy")) for end in ("upper", "lower")]
    peak = np.max([*radial, lifted.displacement_axial_m.abs()])
    assert bump.summary["peak_offset_um"] == pytest.approx(peak * 1e6, abs=1e-3)
    assert (bump.summary["passes"], bump.summary["fallback_share"], bump.summary["notices"]) == (True, 0, [])
    assert "bump" in [span["mode"] for span in bump.summary["modes"]] and "Simulated" in repr(bump)


def test_fallback_gains_are_chosen_or_announced(tmp_path):
    chosen = flywheel.simulate(RIG, short_bump(tmp_path), scheduled=False, keep_signals=False)
    assert (chosen.summary["fallback_share"], chosen.summary["notices"]) == (1, [])
    with pytest.raises(InputError, match="keep_signals"):
        chosen.export(tmp_path / "signals.csv")
    untrained = flywheel.simulate(flywheel.change_rig(RIG, {"position_m[0]": 0.5}), short_bump(tmp_path)).summary
    assert untrained["fallback_share"] == 1 and "trained for another rig" in untrained["notices"][0]


def test_a_run_is_exported_and_laid_over_another(bump, tmp_path):
    bump.export(tmp_path / "bump.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "bump.parquet"), bump.signals)
    other = flywheel.simulate(RIG, short_bump(tmp_path), keep_signals=False)
    bump.write_report(tmp_path / "both.html", compare=other, labels=("first run", "<b>second"))
    page = (tmp_path / "both.html").read_text()
    assert "first run" in page and "&lt;b&gt;second" in page and "<b>second" not in page
    with pytest.raises(InputError, match="labels"):
        bump.write_report(tmp_path / "one.html", labels=("a", "b"))
    with pytest.raises(InputError, match="compare: expected"):
        bump.write_report(tmp_path / "one.html", compare="bump.parquet")


def test_no_file_of_another_kind_is_replaced(bump, tmp_path):
    for write, name in ((bump.export, "mine.csv"), (bump.write_report, "mine.html")):
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match="not replaced"):
            write(tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"


def test_a_replay_gives_the_figures_of_the_command(tmp_path):
    file = write_csv(tmp_path / "drive.csv", header="", samples=SAMPLES[:, [1, 0, 2, 3, 4, 5]])
    columns = "time,ay,ax,az,gx,gy,gz"
    run = flywheel.replay(RIG, file, speed_rpm=1000, columns=columns)
    printed = replay(file, "--speed-rpm", 1000, "--columns", columns)
    assert run.summary["passes"] and printed["status"] == 0
    assert {key: printed[key] for key in run.summary.keys() - {"passes"}} | {"passes": True} == run.summary
    assert run.signals.rotor_speed_rpm.median() == pytest.approx(1000)
    with pytest.raises(InputError, match="accel_unit: expected"):
        flywheel.replay(RIG, file, accel_unit="G")


def test_the_black_box_gives_its_signals(tmp_path):
    signals = flywheel.bag_signals(Path(__file__).parents[1] / "releases/0.4.0/bags/black-box")
    assert signals.recorded.all() and signals.time_s.diff().median() == pytest.approx(RIG.period)
    assert 0 < signals.measured_displacement_upper_x_m.abs().max() < 2 * RIG.radial_clearance
    for no_bag in (tmp_path / "missing", tmp_path, write_csv(tmp_path / "drive.csv")):
        with pytest.raises(InputError):
            flywheel.bag_signals(no_bag)
