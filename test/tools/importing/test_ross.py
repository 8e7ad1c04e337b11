"""`flywheel rig --from-ross`. ROSS itself wrote the `stepped` files, in benchmarks/ross_agreement.py."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from typer.testing import CliRunner

from flywheel_bringup.shipped import find
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import load_rig
from flywheel_tools.cli import app
from flywheel_tools.commands import rig as command
from flywheel_tools.importing.ross_file import MOST_BYTES, MOST_NODES
from ross_agreement import ROTORS, differences
from support import BUS_RIG, FLEXIBLE_RIG, in_process

SAVED = Path(__file__).with_name("stepped.mat")
ROSS = json.loads(SAVED.with_suffix(".json").read_text())
ARRAYS = {name: value for name, value in loadmat(SAVED).items() if not name.startswith("_")}
NODES = ("--bearing-nodes", "7,1", "--sensor-nodes", "8,0")


@pytest.fixture(autouse=True)
def no_design(monkeypatch):
    monkeypatch.setattr(command, "describe", lambda name, models, as_json, **more: as_json and print(json.dumps(more)))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rig.yaml"


def imported(file, *options, source=SAVED):
    assert in_process("rig", file, "--like", "reference", "--from-ross", source, *(options or NODES))["status"] == 0
    return load_rig(file)


def resaved(folder, **changes):
    savemat(folder / "rotor.mat", {name: value for name, value in (ARRAYS | changes).items() if value is not None})
    return folder / "rotor.mat"


def plus(name, row, value):
    matrix = ARRAYS[name].copy()
    matrix[row, row] += value
    return {name: matrix}


@pytest.mark.parametrize(("modes", "tolerance"), [(4, 2e-3), (6, 1e-3)])
def test_the_campbell_diagram_and_the_critical_speeds_are_those_of_ross(file, modes, tolerance):
    campbell, critical = differences(imported(file, *NODES, "--modes", modes), ROSS)
    assert (campbell.shape, critical.shape) == ((7, 8), (5,))
    assert max(np.abs(campbell).max(), np.abs(critical).max()) < tolerance


def test_the_rigid_body_is_that_of_ross(file):
    rig, body = imported(file), ROSS["rigid_body"]
    heights = np.cumsum([0, *(length for length, _ in ROTORS["stepped"]["elements"])]) - body["centre_of_mass_m"]
    ours = (rig.rotor.mass_kg, rig.rotor.polar_inertia_kg_m2, rig.rotor.upper_plane_m, rig.rotor.lower_plane_m)
    assert ours == pytest.approx((body["mass_kg"], body["polar_inertia_kg_m2"], *heights[[7, 1]]), rel=1e-5)
    assert rig.sensor_planes == pytest.approx(heights[[8, 0]], rel=1e-5)


def test_a_rotor_numbered_from_the_top_is_the_same_rotor_turned_over(tmp_path):
    one = imported(tmp_path / "one.yaml")
    other = imported(tmp_path / "other.yaml", "--bearing-nodes", "1, 7", "--sensor-nodes", "8,0")
    assert other.sensor_planes == (-one.sensor_planes[1], -one.sensor_planes[0])
    assert other.rotor.bending_modes[0].shape_at_sensors == one.rotor.bending_modes[0].shape_at_sensors[::-1]
    assert differences(other, ROSS)[0] == pytest.approx(differences(one, ROSS)[0], abs=1e-9)


def test_a_uniform_beam_with_four_freedoms_a_node_has_its_closed_form(file):
    count, length, line_mass, rigidity, polar = 40, 1.0, 2.5, 1600.0, 1e-4
    h = length / count
    scale = np.outer([1, h, 1, h], [1, h, 1, h])
    elements = {  # Euler-Bernoulli, in one plane
        "M": line_mass
        * h
        / 420
        * np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]]),
        "K": rigidity / h**3 * np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]]),
        "G": polar / (30 * h) * np.array([[36, 3, -36, 3], [3, 4, -3, -1], [-36, -3, 36, -3], [3, -1, -3, 4]]),
    }
    x, y = np.eye(8)[[0, 3, 4, 7]], np.eye(8)[[1, 2, 5, 6]] * np.array([[1], [-1], [1], [-1]])
    arrays = {name: np.zeros((4 * count + 4,) * 2) for name in elements}
    for name, plane in elements.items():
        plane = plane * scale
        element = x.T @ plane @ y - y.T @ plane @ x if name == "G" else x.T @ plane @ x + y.T @ plane @ y
        for first in range(0, 4 * count, 4):
            arrays[name][first : first + 8, first : first + 8] += element
    source = resaved(file.parent, **arrays, C=None, nodes=np.linspace(0, length, count + 1))
    rotor = imported(file, "--bearing-nodes", "36,6", "--sensor-nodes", "40,2", source=source).rotor

    rigid = (rotor.mass_kg, rotor.transverse_inertia_kg_m2, rotor.polar_inertia_kg_m2, rotor.upper_plane_m)
    assert rigid == pytest.approx((line_mass, line_mass / 12, polar, 0.4), rel=1e-5)
    for mode, root in zip(rotor.bending_modes, (4.7300407, 7.8532046, 10.9956078, 14.1371655), strict=True):
        assert mode.frequency_hz == pytest.approx(root**2 * np.sqrt(rigidity / line_mass) / (2 * np.pi), rel=1e-4)
        z, ratio = (
            root * np.array([36, 6, 40, 2]) / count,
            (np.cosh(root) - np.cos(root)) / (np.sinh(root) - np.sin(root)),
        )
        shape = np.cosh(z) + np.cos(z) - ratio * (np.sinh(z) + np.sin(z))
        assert (*mode.shape_at_bearings, *mode.shape_at_sensors) == pytest.approx(shape, abs=1e-3)


@pytest.mark.parametrize("modes", [0, 2, 5])
@pytest.mark.parametrize("rig", [FLEXIBLE_RIG, BUS_RIG], ids=["format 1", "format 2"])
def test_an_update_keeps_every_comment_and_other_value_and_lists_what_changed(file, rig, modes):
    lines = find("rig", rig.name).read_text().replace("mass_kg", "Mass_KG").splitlines()
    text = "".join(f"{line}  # note {number}.\n" if line else "\n" for number, line in enumerate(lines))
    file.write_text(text, encoding="utf-16", newline="\r" if modes else "\r\n")
    arguments = ("rig", file, "--from-ross", SAVED, *NODES, "--modes", modes)
    changed, new = in_process(*arguments)["changed"], load_rig(file)

    assert sorted(re.findall("#.*", file.read_text())) == sorted(re.findall("#.*", text))
    assert re.search(rf"Mass_KG: {new.rotor.mass_kg} +# note", file.read_text())
    ours = {"rotor": True, "displacement_sensor": {"upper_plane_m", "lower_plane_m"}}
    assert new.model_dump(exclude=ours) == rig.model_dump(exclude=ours)
    assert (new.rotor.eccentricity_m, len(new.rotor.bending_modes)) == (rig.rotor.eccentricity_m, modes)
    assert changed["rotor.mass_kg"] == {"old": rig.rotor.mass_kg, "new": new.rotor.mass_kg}
    assert changed["rotor.bending_modes[0].frequency_hz"]["old"] == rig.rotor.bending_modes[0].frequency_hz
    assert ("format_version" in changed) == (rig is FLEXIBLE_RIG)
    once = file.read_text()
    assert (in_process(*arguments)["changed"], file.read_text()) == ({}, once)


def test_modes_keep_the_files_damping_but_not_another_machines(file):
    def damping(*options):
        in_process("rig", file, "--from-ross", SAVED, *NODES, *options)
        return [mode.damping_ratio for mode in load_rig(file).rotor.bending_modes]

    assert damping("--like", "bus", "--modes", 1) == [0.002]
    assert damping("--modes", 1, "--damping-ratio", 0.01) == [0.01]
    assert damping("--modes", 2) == [0.01, 0.002]


def test_the_changes_are_listed_even_if_the_design_fails(file, monkeypatch):
    def refuse(*_, **__):
        raise InputError("no gains")

    monkeypatch.setattr(command, "describe", refuse)
    run = CliRunner().invoke(app, ["rig", str(file), "--like", "bus", "--from-ross", str(SAVED), *NODES])
    assert re.search(r"rotor.mass_kg +65.69 → ", run.stdout) and re.search("is written.*\nno gains", str(run.exception))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"G": None}, "has no G"),
        ({"K": "stiff"}, "K is char"),
        ({"K": ARRAYS["K"] * 1j}, "K: expected real and finite"),
        ({"K": ARRAYS["K"] * 0}, "K: expected one connected shaft"),
        ({"M": np.eye(57)}, "n_link"),
        ({"M": -ARRAYS["M"]}, "M: expected a positive definite"),
        ({"M": ARRAYS["M"] * 1e6, "K": ARRAYS["K"] * 1e6}, "rotor.mass_kg: expected less than"),
        ({"G": ARRAYS["G"] * 0}, "no polar inertia"),
        ({"nodes": ARRAYS["nodes"] * 1000}, "resists a rigid tilt"),
        ({"nodes": -ARRAYS["nodes"]}, "rising positions"),
        ({"nodes": np.arange(MOST_NODES + 1.0)}, "limit of 400"),
        (plus("M", 0, np.nan), "M: expected real and finite"),
        (plus("M", 0, 1), "M: expected an axisymmetric rotor"),
        (plus("K", 6 * 4 + 1, 1e3), "also supported at node 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_reduced_is_refused_with_the_cause(file, changes, message):
    with pytest.raises(InputError, match=message):
        imported(file, source=resaved(file.parent, **changes))
    assert not file.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--modes", 2), "--bearing-nodes: expected two different"),
        (("--bearing-nodes", "3,3"), "--bearing-nodes: expected two different"),
        (("--bearing-nodes", "7,1", "--sensor-nodes", "8,-1"), "--sensor-nodes: expected two different"),
        (("--bearing-nodes", "7,1", "--sensor-nodes", "9,0"), "nodes are 0 to 8, and --sensor-nodes names 9"),
        (("--bearing-nodes", "6,2"), "also supported at node 1, 7"),
    ],
)
def test_wrong_nodes_are_named(file, options, message):
    with pytest.raises(InputError, match=message):
        imported(file, *options)


def test_other_files_are_refused_and_left_alone(file):
    source = file.with_name("rotor.mat")
    for contents in (b"", b"[ShaftElement_0]\nL = 0.25\n" * 9, SAVED.read_bytes()[:30_000]):
        source.write_bytes(contents)
        with pytest.raises(InputError, match="save_mat"):
            imported(file, source=source)
    with source.open("wb") as huge:
        huge.truncate(MOST_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        imported(file, source=source)
    with pytest.raises(InputError, match="add --like"):
        in_process("rig", file, "--from-ross", SAVED, *NODES)
    with pytest.raises(InputError, match="need --from-ross"):
        in_process("rig", "reference", *NODES)
    file.write_text("my: notes")
    with pytest.raises(InputError, match="unknown key 'my'"):
        in_process("rig", file, "--from-ross", SAVED, *NODES)
    assert file.read_text() == "my: notes"
