"""No command loses a file, and none ends in a traceback because of a path, a disk or a pipe."""

import contextlib
import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

from flywheel_bringup.recording import BagOptions
from flywheel_control.files.config import InputError
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_tools import cli
from flywheel_tools.commands.rig import RIG_FILE as RIG_KIND
from flywheel_tools.reports.page import check_report_path, write_report
from flywheel_tools.terminal.errors import RunError, take_deferred_failures
from flywheel_tools.terminal.outputs import check_output, replacing
from flywheel_tools.training.workplace import workplace
from support import FLYWHEEL, PATIENCE, RIG_FILE, in_process

TOO_LONG = "n" * 300


@contextlib.contextmanager
def room_for(size):
    """As a full disk does, this fails any write beyond a size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """The exit status, stdout and stderr of `flywheel`, in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    take_deferred_failures()

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["flywheel", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return run


def test_an_input_is_not_replaced_under_any_of_its_names(tmp_path):
    rig = shutil.copyfile(RIG_FILE, tmp_path / "rig.yaml")
    (tmp_path / "soft").symlink_to(rig)
    (tmp_path / "hard").hardlink_to(rig)
    for name in ("rig.yaml", "soft", "hard", f"../{tmp_path.name}/rig.yaml"):
        with pytest.raises(InputError, match="is an input"):
            in_process("commission", "--landed", "--rig", rig, "--out", tmp_path / name, "--overwrite")
    check_output(rig, "--out", RIG_KIND, [RIG_FILE])


def test_a_report_replaces_only_a_report_and_keeps_its_mode_and_link(tmp_path):
    file, link = tmp_path / ("r" * 250 + ".html"), tmp_path / "link.html"
    link.symlink_to(file)
    write_report(link, "First", "", {}, [])
    file.chmod(0o640)
    check_report_path(link)
    assert write_report(link, "Second", "", {}, []) == link
    assert "Second" in file.read_text() and file.stat().st_mode & 0o777 == 0o640 and link.is_symlink()
    for text in (RIG_FILE.read_text(), '<!doctype html>\n<html lang="en"><head><title>Mine</title></head></html>'):
        file.write_text(text)
        with pytest.raises(InputError, match="is not a report of ours"):
            check_report_path(link)


def test_a_full_disk_is_found_before_the_work_and_later_leaves_the_old_file_whole(tmp_path):
    (file := tmp_path / "old").write_text("old")
    with pytest.raises(InputError, match="cannot write the report"), room_for(0):
        check_report_path(tmp_path / "r.html")
    with pytest.raises(RunError, match="not written"), room_for(10), replacing(file) as unfinished:
        unfinished.write_text("new" * 100)
    with pytest.raises(RunError, match="not written"), room_for(10):
        in_process("rig", tmp_path / "rig.yaml", "--like", "reference")
    assert file.read_text() == "old" and list(tmp_path.iterdir()) == [file]


def test_a_result_is_printed_when_only_its_report_fails(command, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "flywheel_tools.reports.page._version", lambda: (tmp_path / "r.html").mkdir(exist_ok=True) or ""
    )
    status, out, err = command(
        "policy", "evaluate", "--plant", "pendulum", "--starts", 2, "--report", "r.html", "--json"
    )
    assert (status, json.loads(out)["runs"], json.loads(out)["report"]) == (3, 2, None)
    assert "r.html: expected a file, found a folder" in err


def test_training_replaces_only_models_and_scores_and_keeps_their_mode(tmp_path):
    for name in ("scheduler.onnx", "scores.json"):
        shutil.copyfile(SHIPPED_MODELS / name, tmp_path / name).chmod(0o600)
    with workplace(tmp_path, ["scheduler.onnx", "scores.json"], True) as folder:
        (folder / "scheduler.onnx").write_text("new")
    assert (tmp_path / "scheduler.onnx").stat().st_mode & 0o777 == 0o600
    (tmp_path / "motor-scores.json").write_text('{"mine": 1}')
    for model in ("scheduler.onnx", "motor.onnx"):
        with pytest.raises(InputError, match="exists and is not"), workplace(tmp_path, [model], True):
            pytest.fail("the check comes before the work")


@pytest.mark.parametrize("name", [TOO_LONG, f"new/{TOO_LONG}", "file/inside", "loop"], ids=lambda name: name[:11])
def test_a_path_that_cannot_be_used_is_named_by_every_command(command, tmp_path, name):
    (tmp_path / "file").touch()
    for loop in ("loop", "loop.html"):
        (tmp_path / loop).symlink_to(loop)
    for arguments in (
        ["rig", name],
        ["rig", name, "--like", "reference"],
        ["rig", "reference", "--models", name],
        ["replay", name],
        ["health", "motor", name, "--out", "out.csv"],
        ["commission", "--landed", "--out", name],
        ["train", "--out", name],
        ["evaluate", "--report", f"{name}.html"],
    ):
        status, _, err = command(*arguments)
        assert status == 2 and name[-4:] in err and "Traceback" not in err, (arguments, err)
    with pytest.raises(InputError):
        BagOptions(tmp_path / name).nodes(RIG_FILE, "")


def test_a_closed_pipe_on_stdout_is_named():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        run = subprocess.run([FLYWHEEL, "--help"], stdout=pipe, stderr=subprocess.PIPE, timeout=PATIENCE, check=False)
    assert (run.returncode, run.stderr) == (3, b"stdout: not written: Broken pipe\n")
