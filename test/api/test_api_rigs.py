"""Loading, changing and saving a rig, and sweeping one of its keys."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flywheel
from flywheel import InputError
from flywheel_bringup.shipped import CONFIG
from support import BUS_RIG, LAB_RIG, RIG


@pytest.mark.parametrize("file", sorted((CONFIG / "rigs").glob("*.yaml")), ids=lambda file: file.stem)
def test_a_shipped_rig_survives_being_changed_and_saved(file, tmp_path):
    rig = flywheel.load_rig(file.stem)
    assert flywheel.change_rig(rig, {}) == rig == flywheel.load_rig(file)
    changed = flywheel.change_rig(rig, {"rotor.mass_kg": np.int64(30), "Name": "mine: <1>"})
    flywheel.save_rig(changed, tmp_path / "mine.yaml")
    assert flywheel.load_rig(tmp_path / "mine.yaml") == changed
    assert (changed.rotor.mass_kg, changed.name, changed.motor) == (30, "mine: <1>", rig.motor)


def test_radial_means_both_bearings_and_upper_only_one():
    both = flywheel.change_rig(BUS_RIG, {"radial.eddy_bandwidth_hz": 777})
    assert (both.upper.eddy_bandwidth_hz, both.lower.eddy_bandwidth_hz) == (777, 777)
    assert both.ki.tolist() == BUS_RIG.ki.tolist()
    assert flywheel.change_rig(RIG, {"upper.force_per_current_n_per_a": 99}).ki.tolist() == [99, 99, 120, 120, 160]


def test_items_of_lists_new_sections_and_removed_keys():
    rig = flywheel.change_rig(LAB_RIG, {"rotor.bending_modes[1].frequency_hz": 444, "position_m": np.ones(3)})
    assert (rig.rotor.bending_modes[1].frequency_hz, rig.position_m) == (444, (1, 1, 1))
    assert rig.rotor.bending_modes[0] == LAB_RIG.rotor.bending_modes[0]
    rig = flywheel.change_rig(RIG, {"gains.radial_p": 5e6, "housing_sensors": None})
    assert (rig.gains.radial_p, rig.housing_sensors) == (5e6, None)


def test_changes_are_checked_together():
    with pytest.raises(InputError, match="continuous_current_a at most max_current_a"):
        flywheel.change_rig(RIG, {"amplifier.max_current_a": 2})
    flywheel.change_rig(RIG, {"amplifier.max_current_a": 2, "amplifier.continuous_current_a": 1})


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("rotor.mass", 1, "unknown key 'mass'; expected mass_kg"),
        ("rotor.mass", None, "unknown key 'mass'"),
        ("rotor.mass_kg", -1, "rotor.mass_kg: expected greater"),
        ("rotor.mass_kg", np.nan, "rotor.mass_kg: expected a finite"),
        ("rotor.mass_kg", None, "rotor.mass_kg: this key is required"),
        ("rotor.mass_kg.more", 1, "expected the key to end"),
        ("rotor[0]", 1, "not a list"),
        ("rotor..mass_kg", 1, "expected a key such as"),
        ("rotor.bending_modes.frequency_hz", 900, "expected an index"),
        ("rotor.bending_modes[0].frequency_hz", 900, "expected an index below 0"),
        ("controller", None, "unknown key"),
    ],
)
def test_a_wrong_change_is_named(key, value, message):
    with pytest.raises(InputError, match=message):
        flywheel.change_rig(RIG, {key: value})


def test_changes_are_a_dict():
    with pytest.raises(InputError, match="expected a dict"):
        flywheel.change_rig(RIG, "rotor.mass_kg=25")


def test_saving_replaces_only_a_rig_file(tmp_path):
    (notes := tmp_path / "notes.yaml").write_text("mine: 1")
    with pytest.raises(InputError, match="is not a rig file"):
        flywheel.save_rig(RIG, notes)
    assert notes.read_text() == "mine: 1"
    for rig in (RIG, LAB_RIG):
        flywheel.save_rig(rig, tmp_path / "rig.yaml")
    assert flywheel.load_rig(tmp_path / "rig.yaml") == LAB_RIG


def test_a_sweep_on_other_processes_gives_the_numbers_of_a_serial_one(tmp_path, monkeypatch):
    def measure(rig):
        return flywheel.simulate(rig, "bump").summary | {"process": os.getpid()}

    sweep = (RIG, "imu.scale_error", [0.01, 7, -0.02], measure)
    parallel, serial = (flywheel.sweep(*sweep, jobs=jobs) for jobs in (2, 1))
    assert os.getpid() not in parallel.pop("process").tolist() and serial.pop("process").iloc[0] == os.getpid()
    pd.testing.assert_frame_equal(parallel, serial, check_exact=True)
    assert serial.peak_offset_um.isna().tolist() == serial.refused.str.contains("scale_error").tolist() == [0, 1, 0]

    monkeypatch.chdir(tmp_path)  # the same processes serve again
    table = flywheel.sweep(RIG, "name", ["a", "b"], lambda _: {"folder": Path.cwd()}, jobs=2)
    assert table.folder.tolist() == [tmp_path.resolve()] * 2


def test_a_rig_that_the_design_refuses_gives_a_row_that_says_why():
    table = flywheel.sweep(
        RIG, "amplifier.max_voltage_v", [1, 100], lambda rig: {"rpm": flywheel.permitted_speed_rpm(rig)}, jobs=1
    )
    assert (table.index.name, list(table)) == ("amplifier.max_voltage_v", ["rpm", "refused"])
    assert "max_voltage_v" in table.refused[1] and table.refused[100] == "" and table.rpm[100] >= 12000


@pytest.mark.parametrize(
    ("key", "values", "measure", "jobs", "message"),
    [
        ("rotor.mass", [1], dict, 1, "unknown key"),
        ("rotor.mass_kg", [], dict, 1, "at least one value"),
        ("rotor.mass_kg", 20, dict, 1, "at least one value"),
        ("rotor.mass_kg", [20], "bump", 1, "measure: expected a function"),
        ("rotor.mass_kg", [20], lambda _: 3.0, 1, "return a dict"),
        ("rotor.mass_kg", [20], dict, 0, "jobs"),
    ],
)
def test_a_mistake_in_the_sweep_itself_ends_it(key, values, measure, jobs, message):
    with pytest.raises(InputError, match=message):
        flywheel.sweep(RIG, key, values, measure, jobs=jobs)
