"""The rig file that commissioning writes is the user's own, with new values."""

import re

import numpy as np
import pytest

from flywheel_bringup.shipped import find
from flywheel_control.files.bounded_yaml import parse_yaml
from flywheel_control.machine.rig import Rig
from flywheel_tools.commissioning.identification import as_written
from flywheel_tools.commissioning.rig_edits import changes, edited
from flywheel_tools.offline.variations import off_file, scaled_bearing
from real_machines import off_its_file
from support import FLEXIBLE_RIG, LAB_RIG, RIG, changed_rig


def opened(text):
    return Rig.model_validate(parse_yaml(text))


def comments(text):
    return re.findall("#.*", text)


def unequal(rig):
    bearings = {"radial": None, "upper": scaled_bearing(rig.radial, 1.5, 1), "lower": scaled_bearing(rig.radial, 1, 2)}
    return as_written(rig, rig.model_copy(update=bearings))


@pytest.mark.parametrize("name", ["reference", "long", "flexible", "magnetic-circuit", "lab-shaft", "bus"])
def test_comments_and_format_stay(name):
    text = find("rig", name).read_bytes()
    filed = opened(text)
    found = as_written(filed, off_file(filed, 1, (1.1, 0.9), (1.2, 0.8)))
    written = edited(text, filed, found)
    assert opened(written.encode()) == found != filed
    assert parse_yaml(written.encode())["format_version"] == parse_yaml(text)["format_version"]
    if name != "magnetic-circuit":  # whose keys go, with their comments
        assert comments(written) == comments(text.decode())


def test_only_the_listed_values_change_in_whatever_case_their_keys_are():
    text = find("rig", "flexible").read_text().replace("bending_mode", "Bending_Mode")
    found = off_its_file(FLEXIBLE_RIG, ki=1, kx=1)
    assert edited(text.encode(), FLEXIBLE_RIG, found) == text.replace("frequency_hz: 900", "frequency_hz: 918")
    assert [*map(str, changes(FLEXIBLE_RIG, found))] == ["rotor.bending_modes[0].frequency_hz: 900 → 918"]


@pytest.mark.parametrize("rig", [LAB_RIG, FLEXIBLE_RIG])
def test_bearings_that_differ_get_keys_of_their_own_and_so_format_2(rig):
    text, found = find("rig", rig.name).read_text(), unequal(rig)
    written = edited(text.encode(), rig, found)
    assert opened(written.encode()) == found and comments(written) == comments(text)
    assert [each.key for each in changes(rig, found)] == [
        "upper.force_per_displacement_n_per_m",
        "lower.force_per_current_n_per_a",
    ]


@pytest.mark.parametrize("name", ["reference", "flexible", "bus"])
def test_added_modes_are_listed_and_the_cautious_key_goes(name):
    text = find("rig", name).read_text().replace("\nname:", "\ncautious: true\n# Ours.\nname:")
    filed = opened((text := text.replace("\nmotor:", "\n# The drive.\nmotor:")).encode())
    mode = {"frequency_hz": 2900, "damping_ratio": 0.01, "shape_at_bearings": (1, 0.5), "shape_at_sensors": (-1, 0.5)}
    modes, rows = filed.rotor.bending_modes, filed.rotor.gyroscopic_matrix
    rotor = {"bending_modes": (*modes, mode), "gyroscopic_matrix": rows and np.pad(rows, (0, 1)).tolist()}
    written = edited(text.encode(), filed, found := changed_rig(filed, rotor=rotor, cautious=False))
    assert opened(written.encode()) == found and comments(written) == comments(text)
    assert "cautious" not in written and "\n\n# The drive.\nmotor:" in written
    listed = [*map(str, changes(filed, found))]
    assert listed[0].startswith(f"rotor.bending_modes[{len(modes)}]: not given → frequency_hz 2900, damping_ratio 0.01")
    assert listed[-1] == "cautious: removed"


def test_a_value_that_an_alias_shares_is_not_changed_in_both_places():
    text = find("rig", "reference").read_text().replace("\nradial:", "\nradial: &both")
    text = re.sub(r"\naxial:.*\n(  .*\n)+", "\naxial: *both\n", text).encode()
    filed = opened(text)
    assert filed.axial.ki == RIG.radial.ki
    assert edited(text, filed, changed_rig(filed, axial={"force_per_current_n_per_a": 1})) is None
