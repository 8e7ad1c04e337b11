"""Rig, vehicle and scenario files, as users write them."""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel_bringup.shipped import CONFIG, find
from flywheel_bringup.simulation import Simulation
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.files.config import MAX_FILE_BYTES, InputError, load, read_yaml, save, validated
from flywheel_control.machine.identity import digest, fingerprint
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.runtime.loop_process import LOOP, loop_program
from flywheel_control.units import RPM
from flywheel_sim.driving.scenario import MAX_EVENTS, Scenario
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_sim.plant.trace import after_lift_off, peak_offset
from flywheel_sim.runs.offline import simulate
from flywheel_tools.commands.rig import SCENARIO_TILT_RATE, describe
from flywheel_tools.offline.paper_suite import paper_suite
from support import BUS_RIG, FLEXIBLE_RIG, LAB_RIG, RIG, RIG_FILE, changed_rig, driven, in_process, write_yaml

RIG_TEXT = RIG_FILE.read_text()
SCENARIO = "format_version: 1\nduration_s: 10\nspeed_kmh: 20\n"


def refusal(path, text, read=load_rig):
    path.write_text(text)
    with pytest.raises(InputError) as error:
        read(path)
    assert str(path) in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("scenario", sorted(path.stem for path in (CONFIG / "scenarios").iterdir()))
def test_shipped_scenarios_load(scenario):
    assert Simulation.load(scenario).drive.duration < 60


@pytest.mark.parametrize(
    "contents",
    [
        RIG_TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        RIG_TEXT.encode("utf-16"),
        RIG_TEXT.replace("mass_kg: 22", "Mass_KG: '22.0'").replace("version: 1", "version: '1'").encode(),
        RIG_TEXT.replace("25e-6", "0.000025").replace("4e5", "400_000").encode(),
        ("---\n\n" + RIG_TEXT + "\n\n").encode(),
    ],
    ids=["windows", "utf-16", "case-and-quotes", "number-spelling", "blank-lines"],
)
def test_other_spellings_give_the_same_rig(tmp_path, contents):
    (tmp_path / "rig.yaml").write_bytes(contents)
    assert load_rig(tmp_path / "rig.yaml") == RIG


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mass_kg: 22", "mass_kg: -22", "rotor.mass_kg: expected greater than or equal to 0.001, found -22"),
        ("mass_kg: 22", "mass_kg: 22 kg", "rotor.mass_kg: expected a valid number"),
        ("mass_kg: 22", "mass_kg: 22,5", "found '22,5'"),
        ("mass_kg: 22", "mass_kg:\N{NO-BREAK SPACE}22", "has a no-break space"),
        ("mass_kg: 22", "mass_kg: .nan", "rotor.mass_kg: expected a finite number"),
        ("mass_kg: 22", "mass_kg: true", "rotor.mass_kg: expected a number"),
        ("mass_kg: 22", "mas_kg: 22", "rotor: unknown key 'mas_kg'; expected mass_kg"),
        ("mass_kg: 22", "", "rotor.mass_kg: this key is required"),
        ("mass_kg: 22", "mass_kg: 22\n  mass_kg: 23", 'duplicate key "mass_kg"'),
        ("format_version: 1", "format_version: 3", "format_version: expected 1 or 2, found 3"),
        ("upper_plane_m: 0.12", "upper_plane_m: -0.2", "rotor: expected upper_plane_m above"),
        ("  force_per_current_n_per_a: 120\n", "", "radial: expected either"),
        ("25e-6", "25", "offset_limit_m below"),
        (RIG_TEXT, "", "expected keys with values"),
        (RIG_TEXT, "!!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_rig_names_the_key_and_what_was_expected(tmp_path, old, new, message):
    assert message in refusal(tmp_path / "rig.yaml", RIG_TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("events: [{type: pothole, at_s: 3}]", "'bump', 'turn', 'ramp'"),
        ("events: [{type: turn, at_s: 3, duration_s: 2}]", "events[0].turn.radius_m: this key is required"),
        ("events: [{type: bump, at_s: 3, height_m: 70}]", "height_m: expected less than or equal to 0.3"),
        ("events: [{type: brake, at_s: 11}]", "events[0].at_s: expected less than duration_s"),
        ("events: [{type: brake, at_s: 0.5}]", "events[0].at_s: expected at least 1.4"),
        ("events: [{type: brake, at_s: 3, to_speed_kmh: 30}]", "events[0].to_speed_kmh: expected below"),
        ("events: [{type: brake, at_s: 3}, {type: accelerate, at_s: 3.1, to_speed_kmh: 9}]", "events[1].at_s"),
        ("rotor_speed_rpm: 20000", "rotor_speed_rpm: expected at most"),
        ("vehicle: lorry", "vehicle: lorry: expected a vehicle file, or one of bus, car1, car2, car3"),
        ("on_table: true", "speed_kmh: expected 0 with on_table"),
        ("events: [{type: charge, at_s: 3}]", "expected either to_speed_rpm or to_fraction"),
        ("events: [{type: charge, at_s: 3, to_fraction: 0.5}]", "events[0]: expected at least the 3000 r/min"),
        ("events: [{type: discharge, at_s: 3, to_speed_rpm: 4000}]", "events[0]: expected at most the 3000 r/min"),
        ("events: [{type: charge, at_s: 3, to_speed_rpm: 20000}]", "events[0].to_speed_rpm: expected at most"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(tmp_path, text, message):
    assert message in refusal(tmp_path / "s.yaml", SCENARIO + text, lambda path: Simulation.load(str(path)))


def test_a_scenario_finds_its_vehicle_beside_it_and_takes_any_letter_case(tmp_path):
    (tmp_path / "van.yaml").write_text(find("vehicle", "car3").read_text())
    (tmp_path / "s.yaml").write_text(SCENARIO + "vehicle: van.yaml\nroughness: c\nevents: [{Type: BRAKE, at_s: 3}]")
    simulation = Simulation.load(str(tmp_path / "s.yaml"))
    assert simulation.vehicle_file == tmp_path / "van.yaml"
    assert simulation.drive.speed[-1] < 0.01


def test_a_vehicle_in_the_wrong_units_is_refused(tmp_path):
    text = find("vehicle", "car1").read_text().replace("unsprung_mass_kg: 40", "unsprung_mass_kg: 0.04")
    assert "check the units" in refusal(tmp_path / "car.yaml", text, lambda path: load(path, Vehicle))


def test_a_huge_file_is_refused(tmp_path):
    assert "larger than the limit" in refusal(tmp_path / "rig.yaml", "#" * (MAX_FILE_BYTES + 1))


def doubling(first, line, times=40):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {line.replace('@', f'*a{n}')}\n" for n in range(times))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("x", "[@, @]") + "roughness: *a40", "100000 values"),
        (doubling("{x: 1}", "{<<: [@, @, @]}"), "100000 values"),
        (doubling("x", "{? [@, @] : 1}"), "100000 values"),
        (doubling("x" * 20_000, "[@, @]", 10), "100000 values"),
        (doubling("x", "[[[[@]]]]"), "32 levels"),
        ("name: " + "[" * 2000, "32 levels"),
        ("- " * 2000, "32 levels"),
        ("rotor: &a {<<: *a}", "inside its own anchor"),
        ("name: 0x" + "f" * 5000, "1000 digits"),
        ("name: !!bool maybe", "not valid YAML"),
        ("%YAML 1.9\n---\nname: x", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_yaml_that_would_take_long_or_crash_the_parser_is_refused(tmp_path, text, message):
    assert message in refusal(tmp_path / "rig.yaml", text)


def test_anchors_and_merge_keys_work_in_the_fullest_scenario(tmp_path):
    first = "{type: turn, at_s: 3, duration_s: 1, radius_m: 20, direction: right, steering_time_s: 1}"
    (tmp_path / "s.yaml").write_text(
        f"{SCENARIO}events:\n- &turn {first}\n" + "- *turn\n" * (MAX_EVENTS - 2) + "- {<<: *turn, at_s: 5}\n"
    )
    events = load(tmp_path / "s.yaml", Scenario).events
    assert (len(events), events[-1]) == (MAX_EVENTS, events[0].model_copy(update={"at_s": 5}))


def test_saving_keeps_a_files_mode_and_link_under_the_longest_name(tmp_path):
    file, link = tmp_path / ("r" * 255), tmp_path / "link.yaml"
    file.touch(0o600)
    link.symlink_to(file)
    save(link, RIG, "")
    assert (load_rig(file), file.stat().st_mode & 0o777, link.is_symlink()) == (RIG, 0o600, True)


@given(st.integers(0, 400), st.integers(0, 20), st.binary(max_size=8) | st.text(":-[]{}&*!,'\n 0e.").map(str.encode))
def test_a_damaged_file_loads_or_is_refused_and_never_crashes(tmp_path_factory, place, cut, insertion):
    text, path = find("scenario", "tour").read_bytes(), tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_bytes(text[:place] + insertion + text[place + cut :])
    try:
        assert load(path, Scenario).duration_s > 0
    except InputError as error:
        assert str(path) in str(error)


def test_a_rigs_fingerprint_follows_its_values_and_not_its_name():
    assert fingerprint(changed_rig(name="mine")) == fingerprint(RIG)
    assert fingerprint(changed_rig(rotor={"mass_kg": 22.1})) != fingerprint(RIG)


def rig_values(name):
    return read_yaml(find("rig", name))


def test_a_format_1_file_and_its_format_2_twin_are_the_same_rig(tmp_path):
    twin = rig_values("flexible") | {"format_version": 2}
    twin["rotor"]["bending_modes"] = [twin["rotor"].pop("bending_mode")]
    mount = {key: twin["housing"].pop(key) for key in ("frequency_hz", "damping_ratio")}
    twin["housing"] |= {"radial_mount": mount, "axial_mount": mount, "tilt_mount": mount}
    rig = load_rig(write_yaml(tmp_path / "rig.yaml", twin))
    assert (rig, fingerprint(rig), digest(rig)) == (FLEXIBLE_RIG, fingerprint(FLEXIBLE_RIG), digest(FLEXIBLE_RIG))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("axes", "up,right,forward"),
        ("weight_carried_by", "coils"),
        ("upper", {"clearance_m": 2e-4}),
        ("lower", {"clearance_m": 2e-4}),
        ("axial", "none"),
        ("rotor.bending_modes", []),
        ("rotor.gyroscopic_matrix", [[1.5625]]),
        ("radial.bias_current_a", 4),
        ("axial.bias_current_a", 4),
        ("housing.tilt_mount", {"frequency_hz": 1, "damping_ratio": 0.7}),
    ],
)
def test_a_key_of_format_2_is_refused_by_name_in_format_1(key, value):
    values, (section, _, name) = rig_values("flexible"), key.rpartition(".")
    values.get(section, values)[name] = value
    with pytest.raises(InputError, match=f"{key}: .* needs format_version: 2"):
        validated(values, Rig, "")


def test_a_key_of_format_1_is_told_its_successor():
    values = rig_values("flexible") | {"format_version": 2}
    with pytest.raises(InputError, match=r"rotor\.bending_mode: .* bending_modes"):
        validated(values, Rig, "")
    del values["rotor"]["bending_mode"]
    with pytest.raises(InputError, match=r"housing\.frequency_hz: .* radial_mount"):
        validated(values, Rig, "")


def test_upper_and_lower_take_what_they_lack_from_radial():
    values, circuit = rig_values("reference") | {"format_version": 2}, rig_values("magnetic-circuit")
    stronger = {"Force_Per_Current_N_Per_A": 200}
    assert Rig.model_validate(values | {"upper": stronger}).ki.tolist() == [200, 200, 120, 120, 160]
    both = Rig.model_validate(values | {"upper": stronger, "lower": {"clearance_m": 2e-4}})
    assert (both.kx[:4].tolist(), both.clearances[:4].tolist()) == ([4e5] * 4, [2.5e-4] * 2 + [2e-4] * 2)
    mixed = Rig.model_validate(values | {"lower": {"magnetic_circuit": circuit["radial"]["magnetic_circuit"]}})
    assert mixed.ki[[0, 2]].tolist() == [120, Rig.model_validate(circuit).ki[2]]
    assert Rig.model_validate(values | {"radial": circuit["radial"], "upper": values["radial"]}).ki[0] == 120
    with pytest.raises(InputError, match="radial: this key is required, unless both"):
        validated(values | {"upper": values.pop("radial"), "radial": None}, Rig, "")


@pytest.mark.parametrize("rig", [LAB_RIG, BUS_RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_a_saved_rig_opens_as_it_was(tmp_path, rig):
    save(tmp_path / "rig.yaml", rig, "")
    assert load_rig(tmp_path / "rig.yaml") == rig
    assert ("axial: none" in (tmp_path / "rig.yaml").read_text()) == (rig is LAB_RIG)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    - [0.1649, -0.6781, 0.2293, 1.2379]\n", "", "gyroscopic_matrix with 4 rows of 4"),
        (", 1.2379]", "]", "gyroscopic_matrix with 4 rows of 4"),
        ("[0.1649,", "[-0.1649,", "a symmetric gyroscopic_matrix"),
        ("0.6746", "0.7984", "the polar over the transverse inertia, 0.6747"),
        ("1.2379", ".inf", "gyroscopic_matrix[3][3]: expected a finite number"),
        ("1.2379", "123.79", "gyroscopic_matrix[3][3]: expected less than or equal to 10"),
    ],
)
def test_a_bad_gyroscopic_matrix_is_refused(tmp_path, old, new, message):
    assert message in refusal(tmp_path / "rig.yaml", find("rig", "bus").read_text().replace(old, new))


def places(values):
    """Every container with each of its keys."""
    for key in list(values) if isinstance(values, dict) else range(len(values)):
        yield values, key
        if isinstance(values[key], dict | list):
            yield from places(values[key])


RIG_VALUES = [rig_values(name) for name in ("flexible", "magnetic-circuit", "lab-shaft", "bus")]
KEYS = st.sampled_from([1, None, "AXIAL", *sorted({key for _, key in places(RIG_VALUES) if isinstance(key, str)})])
ANYTHING = st.recursive(
    st.sampled_from([None, True, 0, 1, 2, 10**400, "", "none", "up"]) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(RIG_VALUES), st.data())
def test_any_values_make_a_rig_or_an_input_error(original, data):
    values = copy.deepcopy(original)
    for container, key in data.draw(st.lists(st.sampled_from(list(places(values))), min_size=1, max_size=3)):
        is_new_key = isinstance(container, dict) and data.draw(st.booleans())
        container[data.draw(KEYS) if is_new_key else key] = data.draw(ANYTHING)
    with contextlib.suppress(InputError):
        assert fingerprint(validated(values, Rig, ""))


def test_a_new_rig_file_counts_as_uncommissioned_and_replaces_nothing(tmp_path):
    path = tmp_path / "no: 1.yaml"
    new, shipped = in_process("rig", path, "--like", "reference"), in_process("rig", "reference")
    unconfirmed = {"axes_confirmed": False}
    assert load_rig(path) == changed_rig(
        name="no: 1",
        motor={"direction_confirmed": False, "housing_tilt_rate_rad_s": 1.1},
        imu=unconfirmed,
        housing_sensors=unconfirmed,
    )
    assert "# from the vehicle body's" in path.read_text() and "is assumed" not in path.read_text()
    assert (len(new["outstanding"]), new["has_models"], shipped["outstanding"], shipped["has_models"]) == (
        2,
        False,
        [],
        True,
    )
    assert new["permitted_speed_rpm"] < 12000 < shipped["permitted_speed_rpm"]
    with pytest.raises(InputError, match="exists"):
        in_process("rig", path, "--like", "long")
    assert load_rig(path).rotor == RIG.rotor


def test_the_tilt_rate_of_a_new_rig_file_is_that_of_the_harshest_shipped_drive():
    drives = [Simulation.load(file.stem).drive for file in find("scenario", "bump").parent.glob("*.yaml")]
    drives += [case.drive(RIG) for case in paper_suite(RIG)]
    assert 0.9 < max(np.hypot(*each.motion[:, 3:5].T).max() for each in drives) / SCENARIO_TILT_RATE < 1


def test_a_rig_with_a_lower_tilt_rate_is_told_up_to_which_speed_it_holds_the_ramp(capsys):
    speed_rpm = in_process("rig", "reference")["scenario_speed_rpm"]
    assert speed_rpm == round(0.75 * 120 * 8 * 0.24 / (0.25 * 1.1) / RPM)
    describe("reference", None, as_json=False)
    assert f"up to {speed_rpm} r/min" in capsys.readouterr().out
    ramp = {"type": "ramp", "at_s": 3, "slope_deg": 20, "length_m": 12}
    assert peak_offset(simulate(RIG, driven(ramp, speed_kmh=24, rotor_speed_rpm=speed_rpm))) < RIG.offset_limit_m


@pytest.mark.parametrize(
    ("like", "key", "value"),
    [
        ("reference", "motor.landing_speed_rpm", 12000),
        ("reference", "motor.landing_speed_rpm", 3000),
        ("reference", "motor.unpowered_braking_n_m", 80),
        ("reference", "motor.torque_n_m", 75000),
        ("reference", "amplifier.max_current_a", 800),
        ("reference", "radial.clearance_m", 2.5e-3),
        ("long", "axial.clearance_m", 3.5e-3),
        ("magnetic-circuit", "radial.clearance_m", 0.5e-3),
        ("reference", "rotor.eccentricity_m", 2e-4),
        ("reference", "displacement_sensor.runout_m", [1e-4, 1e-4]),
        ("reference", "displacement_sensor.noise_m", 5e-5),
    ],
)
def test_an_implausible_rig_loads_but_gets_no_loop(tmp_path, like, key, value):
    section, name = key.split(".")
    rig = changed_rig(load_rig(find("rig", like)), **{section: {name: value}})
    path = str(write_yaml(tmp_path / "rig.yaml", rig.model_dump()))
    assert load_rig(tmp_path / "rig.yaml") == rig
    for use in (
        lambda: in_process("rig", path),
        lambda: Simulation.load("bump", path),
        lambda: new_control_loop(rig),
    ):
        with pytest.raises(InputError, match=f"{key}: expected at most"):
            use()


@pytest.mark.parametrize("scenario", ["bump", "brake", "ramp", "turn", "tour"])
def test_a_rotor_whose_motor_is_too_slow_for_a_scenario_spins_from_the_start(tmp_path, scenario):
    rig = changed_rig(motor={"torque_n_m": 0.1, "unpowered_braking_n_m": 0.01})
    drive = Simulation.load(scenario, str(write_yaml(tmp_path / "rig.yaml", rig.model_dump()))).drive
    rows = after_lift_off(simulate(rig, drive))
    assert rows["speed"] == pytest.approx(3000 * RPM, rel=1e-3) and rows["offset"].max() < rig.offset_limit_m
    assert Simulation.load(scenario).drive.initial_rotor_speed == 0


@pytest.mark.parametrize("centre", [0, -0.0, 1e-7])
def test_the_loop_is_handed_the_very_rig_that_its_launcher_has(centre):
    rig = changed_rig(displacement_sensor={"centre_m": [centre] * 5})
    for each in (rig, RIG):
        options = LoopOptions(listen=("127.0.0.1", 1), peer=("127.0.0.1", 2), rig=each)
        assert digest(LoopOptions.model_validate_json(loop_program(LOOP, options, []).command[-1]).rig) == digest(each)
