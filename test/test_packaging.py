"""A colcon install gets every library that the code imports, from rosdep or from deploy/requirements.txt."""

import ast
import re
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FROM_PIP = [line for line in (ROOT / "deploy/requirements.txt").read_text().splitlines() if line[0] != "#"]


def imported(folder):
    nodes = [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


@pytest.mark.parametrize("package", ["control", "sim", "health", "bringup", "tools"])
def test_every_import_is_declared(package):
    name = f"flywheel_{package}"
    manifest = ElementTree.parse(ROOT / "src" / name / "package.xml")
    keys = [key.text.removeprefix("python3-") for key in manifest.findall("exec_depend")]
    declared = {re.match(r"\w+", each)[0] for each in (*keys, *FROM_PIP, *PROJECT["optional-dependencies"]["train"])}
    folders = [path.parent for path in (ROOT / "src" / name).glob("*/__init__.py")]
    assert set().union(*map(imported, folders)) - declared <= {
        *(folder.name for folder in folders),
        "pydantic_core",
        "llvmlite",
    }
    assert manifest.findtext("version") == PROJECT["version"]


@pytest.mark.parametrize("package", ["control", "sim", "health", "bringup", "tools"])
def test_colcon_installs_each_package_into_the_ament_index(package):
    assert '"share/ament_index/resource_index/packages"' in (ROOT / f"src/flywheel_{package}/setup.py").read_text()


def test_needrestart_leaves_the_service_alone():
    pattern = re.search(
        r"^\$nrconf\{override_rc\}\{qr\((.*)\)\} = 0;$", (ROOT / "deploy/needrestart.conf").read_text(), re.M
    )
    (service,) = (ROOT / "deploy").glob("*.service")
    assert re.search(pattern[1], service.name)


def test_both_installs_ask_for_the_same_versions():
    assert set(FROM_PIP) - set(PROJECT["dependencies"]) == {"numpy>=1.26,<2"}
