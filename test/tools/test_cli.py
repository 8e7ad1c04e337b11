"""The commands' help, which must come quickly and on a plain install."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from flywheel_tools.cli import app

COMMANDS = [command.name for command in app.registered_commands]


def loaded_by_help(*commands):
    """The packages that a new process has imported once it has shown each command's help."""
    script = f"""
import sys
from typer.testing import CliRunner
from flywheel_tools.cli import app
for command in {commands}:
    assert CliRunner().invoke(app, [*command.split(), "--help"]).exit_code == 0, command
print(*sys.modules)
"""
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_the_list_of_commands_loads_none_of_them():
    assert not loaded_by_help("") & {"flywheel_tools.commands", "numba", "scipy"}


def test_no_commands_help_needs_training_libraries_qt_or_ros():
    assert not loaded_by_help(*COMMANDS) & {"torch", "onnx", "casadi", "pyqtgraph", "PySide6", "rclpy"}


@pytest.mark.parametrize(
    "arguments", [["train"], ["train", "--health", "fatigue"], ["policy", "train", "--plant", "pendulum"]]
)
def test_training_without_its_libraries_says_what_to_install(tmp_path, arguments):
    script = "import sys; sys.modules.update(casadi=None, onnx=None); from flywheel_tools.cli import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert run.returncode == 2 and "Run `pip install torch onnx casadi`" in run.stderr


def test_a_mistyped_command_exits_2():
    assert CliRunner().invoke(app, ["simm"]).exit_code == 2
