"""What `import flywheel` loads and offers, and that its manual and examples run."""

import ast
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import flywheel
from support import PATIENCE, RIG

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/api.md").read_text()
FUNCTIONS = [
    *(each for name in flywheel.__all__ if inspect.isfunction(each := getattr(flywheel, name))),
    *(flywheel.Run.export, flywheel.Run.write_report, flywheel.Analysis.write_report),
]

WITHOUT_ROS = """
import sys
import flywheel
assert not {"numpy", "pandas", "control", "numba"} & set(sys.modules), "importing it loads a slow library"

class NoRos:
    def find_spec(self, name, path, target=None):
        assert not (name.startswith(("rclpy", "rcl_", "rosidl", "launch", "ament")) or name.endswith("_msgs")), name

sys.meta_path.insert(0, NoRos())
from flywheel import *
assert simulate(load_rig("reference"), "bump").summary["passes"]
"""


def python(*arguments, folder):
    run = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_it_loads_nothing_on_import_and_never_ros(tmp_path):
    assert python("-c", WITHOUT_ROS, folder=tmp_path) == ""
    assert not list(tmp_path.glob("*.*"))


def test_a_type_checker_sees_the_names_that_exist():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(flywheel))) if isinstance(node, ast.ImportFrom)]
    assert sorted(alias.asname for node in imports for alias in node.names if alias.asname) == dir(flywheel)
    assert Path(flywheel.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_every_argument_is_documented_and_used(function):
    arguments = [name for name in inspect.signature(function).parameters if name != "self"]
    assert re.findall(r"^    (\w+): ", inspect.getdoc(function), re.MULTILINE) == arguments
    body = inspect.getsource(function).rpartition('"""')[2]
    assert [name for name in arguments if not re.search(rf"\b{name}\b", body)] == []
    assert f"`{function.__name__}(" in MANUAL


@pytest.mark.parametrize("function", [each for each in FUNCTIONS if "rig" in each.__annotations__])
def test_a_name_in_place_of_a_rig_is_explained(function):
    required = [name for name, each in inspect.signature(function).parameters.items() if each.default is each.empty]
    with pytest.raises(flywheel.InputError, match="load_rig"):
        function(**dict.fromkeys(required, "reference"))


def test_the_code_of_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)), names := {})
    assert names["table"].refused.astype(bool).tolist() == [True, False, False]
    assert {"bump.html", "heavier.yaml", "softer.npz", "both.html"} <= {file.name for file in tmp_path.iterdir()}


@pytest.mark.slow
def test_the_example_sizes_a_bearing_from_a_script_without_a_main_guard(tmp_path):
    printed = python(ROOT / "examples/size_bearing.py", folder=tmp_path)
    assert printed.count("Simulated:") == 1 and "15 N/A is refused" in printed
    sized = flywheel.load_rig(tmp_path / "sized.yaml")
    currents = {int(ki): float(amperes) for ki, amperes in re.findall(r"^(\d+) +[\d.]+ +([\d.]+)", printed, re.M)}
    assert min(currents) < sized.radial.ki == min(ki for ki in currents if currents[ki] <= 0.8 * 8) < max(currents)
    assert 45 * currents[45] == pytest.approx(60 * currents[60], rel=0.1)  # the route needs the same force of each
    assert "The rotor stayed within its limit" in (tmp_path / "sized.html").read_text()


@pytest.mark.slow
def test_the_example_designs_an_h_infinity_controller_that_rivals_the_pid(tmp_path, monkeypatch):
    pytest.importorskip("slycot")
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(ROOT / "examples/h_infinity.py"))
    rival = names["runs"]["H∞"].summary
    assert rival["passes"] and rival["faults"] == {} and rival["peak_offset_um"] < 3.2
    assert rival["fallback_share"] == 0  # so it was not the PID that held the rotor

    saved = flywheel.with_controller(RIG, "h_infinity.npz")
    peak = max(flywheel.analyze(saved, speed_rpm=3000).summary["peak_sensitivity"].values())
    assert names["figures"]["H∞"]["peak sensitivity at nominal speed"] == pytest.approx(peak, rel=0.02)
    assert peak < 3 and flywheel.permitted_speed_rpm(saved) > 2 * RIG.motor.nominal_speed_rpm
    controller = flywheel.controller(saved, speed_rpm=0)
    slow, middle, fast = controller.frequency_response([1, 300, 25_000]).magnitude[0, 0]
    assert slow > 20 * middle and fast < middle / 2  # integral action, and roll-off


def test_the_example_finds_the_unbalance():
    names = runpy.run_path(str(ROOT / "examples/find_unbalance.py"))
    true = names["rig"].rotor.eccentricity_m
    assert abs(names["eccentricity"] - true) < 0.01 * true
    assert np.abs(names["by_band"] - true).max() < 0.03 * true
