"""What the launch files make of their arguments and a parameter file. None of this needs launch."""

import ast
import re
from dataclasses import fields
from pathlib import Path

import pytest

from flywheel_bringup.bench import Bench
from flywheel_bringup.graph import claim_namespace
from flywheel_bringup.ros_launch.arguments import ARGUMENTS
from flywheel_bringup.ros_launch.params_file import PARAMETERS, OwnParameters
from flywheel_bringup.ros_launch.plans import bench_of, make_plan
from flywheel_bringup.ros_launch.settings import Settings
from flywheel_control.files.config import InputError, read_yaml
from support import write_yaml

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "config/params.yaml"
LINK = {"listen": "127.0.0.1:47600", "peer": "127.0.0.1:47601"}


@pytest.fixture
def with_file(tmp_path):
    def settings(sections, launch_file="bench", pushed="", **given):
        contents = {pattern: {"ros__parameters": values} for pattern, values in sections.items()}
        return Settings(launch_file, {"params_file": str(write_yaml(tmp_path / "p.yaml", contents)), **given}, pushed)

    return settings


def declared_parameters(node):
    """Read from its source, since most nodes cannot be constructed without a graph."""
    (module,) = ROOT.glob(f"src/*/*/nodes/{node}.py")
    helpers = [module.with_name("base.py"), module.with_name("keeper.py")] if node.endswith("_health") else []
    for each in (each for file in (module, *helpers) for each in ast.walk(ast.parse(file.read_bytes()))):
        method = getattr(each.func, "attr", "") if isinstance(each, ast.Call) else ""
        if method in ("setting", "required_setting", "address_setting", "declare_parameter"):
            yield each.args[0].value
        elif method.endswith("_setting"):
            yield method.removesuffix("_setting")


def test_the_launcher_knows_every_node_and_parameter():
    lists = (re.search(r"NODES = (\[.*?\])", file.read_text(), re.DOTALL) for file in ROOT.glob("src/*/setup.py"))
    nodes = [node for found in lists if found for node in ast.literal_eval(found[1])]
    declared = {node: set(declared_parameters(node)) for node in nodes}
    assert declared == {node: set(parameters) for node, parameters in PARAMETERS.items()}


def test_the_shipped_file_shows_all_that_a_user_may_set(tmp_path):
    uncommented = tmp_path / "all.yaml"
    uncommented.write_text(re.sub(r"^    # ([a-z_]+: \S+(, \S+)*)$", r"    \1", SHIPPED.read_text(), flags=re.M))
    sections = read_yaml(uncommented).items()
    shown = {PARAMETERS[key[4:]].get(name, name) for key, section in sections for name in section["ros__parameters"]}
    assert shown == {argument for each in PARAMETERS.values() for argument in each.values()} - {""} | {"use_sim_time"}
    assert shown <= set(OwnParameters.model_fields).union(*ARGUMENTS.values())
    for launch_file in ARGUMENTS:
        assert Settings(launch_file, {"params_file": str(uncommented), "health": "all"})["models"] == "models"


@pytest.mark.parametrize("launch_file", ARGUMENTS)
def test_the_shipped_file_changes_nothing(launch_file):
    settings = Settings(launch_file, {"params_file": str(SHIPPED)})
    assert (list(settings.given), settings.notices) == (["params_file"], [])
    assert all(own in ({}, {"use_sim_time": False}) for own in settings.own_parameters.values())


def test_the_defaults_are_those_of_the_flywheel_command():
    bench = bench_of(Settings("bench", {**LINK, "imu": "link"}))
    plain = Bench(bench.listen, bench.peer, "link", namespace="/")
    assert [each.name for each in fields(Bench) if getattr(bench, each.name) != getattr(plain, each.name)] == []


def test_an_argument_wins_over_the_file_and_says_so(with_file):
    sections = {"/**": {"rig": "long", **LINK}, "bearing_controller": {"cpu": 1, "levitate": True}}
    settings = with_file(sections | {"/**/imu_driver": {"device": "/dev/imu"}}, cpu="-1", rig="")
    bench = bench_of(settings)
    assert (bench.rig, str(bench.listen), bench.imu, bench.levitate) == ("long", LINK["listen"], "/dev/imu", True)
    assert bench.cpu == -1 and settings.notices == ["cpu:=-1 overrides the 1 of params_file"]
    assert not any(settings.own_parameters.values())


def test_the_recorders_section_counts_only_in_a_recording(with_file):
    sections = {"/**/recorder": {"budget_mb": 50}}
    assert [with_file(sections, record=bag)["record_mb"] for bag in ("", "drive")] == ["", "50"]


def test_each_of_two_graphs_takes_its_own_sections(with_file):
    sections = {
        "/car/front/bearing_controller": {"cpu": 1},
        "/*/flywheel/bearing_controller": {"cpu": 2},
        "/**/bearing_controller": {"imu_feedforward": False},
        "/**": {"imu_feedforward": True, "device": "/dev/lidar", "simulated": True, "wheelbase": 2.7},
        "/car/lidar": {"rig": "roof"},
    }
    for namespace, cpu in (("front", "1"), ("", "2"), ("/elsewhere", "-1")):
        settings = with_file(sections, pushed="/car", namespace=namespace)
        assert (settings["cpu"], settings["rig"], settings["imu"]) == (cpu, "reference", "")
        assert settings.own_parameters["bearing_controller"] == {"imu_feedforward": False}


def test_a_namespace_may_be_a_level_of_the_file(tmp_path):
    file = write_yaml(tmp_path / "p.yaml", {"sim": {"vehicle_sim": {"ros__parameters": {"scenario": "turn"}}}})
    assert Settings("sim", {"params_file": str(file)})["scenario"] == "turn"


def test_what_has_no_effect_is_named(with_file):
    sections = {
        "/**/bearing_controller": {**LINK, "loop": "topics"},
        "/flywheel/imu_ingest": {"axes": "left,up,forward"},
    }
    settings = with_file(sections, "replay")
    assert not settings.switch("loop") and not settings["axes"]
    unused, elsewhere = settings.notices
    assert "listen, loop, peer: not used" in unused
    assert "/flywheel/imu_ingest does not apply to /replay/imu_ingest" in elsewhere


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"/**": {"rig": "long"}, "/**/gain_scheduler": {"rig": "bus"}}, "rig is both long and bus"),
        ({"bearing_controller": LINK, "bench_driver": {"listen": "127.0.0.1:47602"}}, "listen is both"),
        ({"bearing_controller": {"simulated": True}}, "only the launcher may set simulated"),
        ({"bearing_controller": {"fixed_gain": [0] * 6}}, "no parameter fixed_gain; expected fixed_gains"),
        ({"bearing_controller": {"fixed_gains": [1, 2]}}, "fixed_gains"),
        ({"bearing_controller": {"fixed_gains": [1] * 6}}, "outside the admissible gain region at 0 r/min"),
        ({"bearing_controller": {"gains_delay_s": 2}}, "gains_delay_s"),
        ({"bearing_controller": {"levitate": "yes"}}, "levitate: expected one of true, false"),
        ({"bearing_controller": {"rig": ["a"]}}, "rig: expected a single value"),
        ({"bearing_controller": {**LINK, "cpu": 0.5}}, "cpu: expected a whole number"),
        ({"bearing_controller": 3}, "names with values below it"),
        ({"imu_ingest": {"axes": "up,up,up"}}, "axes"),
        ({}, "listen:= is missing"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(with_file, sections, message):
    with pytest.raises(InputError, match=message):
        make_plan("bench", with_file(sections, imu="link"))


def test_the_default_namespace_goes_below_a_pushed_one_and_is_numbered_there():
    def claimed(**given):
        return claim_namespace(Settings("sim", given, "/test_params").namespace, "/sim")

    assert [claimed(), claimed(), claimed(namespace="a/b")] == [
        f"/test_params/{end}" for end in ("sim", "sim_2", "a/b")
    ]
    with pytest.raises(InputError, match="another graph is running"):
        claimed(namespace="/test_params/sim")
