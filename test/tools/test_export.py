"""`--export` and `--compare`, read back with other libraries than wrote the files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from typer.testing import CliRunner

from flywheel_control.files.config import InputError
from flywheel_tools.cli import app
from flywheel_tools.recordings import bag_signals
from flywheel_tools.recordings.bag import Bag
from flywheel_tools.reports.curves import Curves
from flywheel_tools.signals import files, names
from flywheel_tools.signals.export import Export, check_export_path, exporting
from flywheel_tools.terminal.errors import take_deferred_failures
from recordings import SAMPLES, TIMES, replay, write_csv
from support import RIG, in_process

BAGS = Path(__file__).parents[1] / "releases/0.4.0/bags"
SUFFIXES = [".csv", ".parquet", ".mat"]


def read_back(path):
    if path.suffix == ".mat":
        return pd.DataFrame({name: value[:, 0] for name, value in scipy.io.loadmat(path).items() if name[0] != "_"})
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def recorded(bag, topic, field):
    with AnyReader([bag]) as reader:
        messages = reader.messages([each for each in reader.connections if each.topic.endswith(topic)])
        return np.concatenate([getattr(reader.deserialize(data, each.msgtype), field) for each, _, data in messages])


@pytest.fixture(scope="module")
def signals():
    return pd.concat(bag_signals.recorded_signals(Bag(BAGS / "black-box", []), "/black_box/"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_holds_the_dataframe_and_can_be_compared_with(tmp_path, signals, suffix):
    with exporting(path := tmp_path / f"run{suffix}") as write:
        write(signals[:1500])
        write(signals[1500:])
    pd.testing.assert_frame_equal(read_back(path).astype(float), signals.astype(float), rtol=1e-6, atol=0)
    assert list(tmp_path.iterdir()) == [path]
    assert Curves.read(RIG, path).orbits.peak == pytest.approx(Curves.of(RIG, "", [signals]).orbits.peak)

    check_export_path(path)
    with pytest.raises(InputError, match="is an input"):
        check_export_path(path, [path])
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="as --export writes it"):
        Curves.read(RIG, path)
    path.write_text("time_s,ax\n0,1\n")
    with pytest.raises(InputError, match="is not an export of ours"):
        check_export_path(path)


def test_a_replay_exports_its_simulated_rotor_and_takes_that_for_comparison(tmp_path):
    drive, export = (
        write_csv(tmp_path / "drive.csv", times=TIMES[500:800], samples=SAMPLES[500:800]),
        tmp_path / "a.mat",
    )
    result, signals = replay(drive, "--export", export), read_back(export)
    assert (result["export"], result["export_rotor"], signals.recorded.any()) == (str(export), "simulated", False)
    assert np.diff(signals.time_s) == pytest.approx(RIG.period)
    assert signals.time_s.iloc[-1] == pytest.approx(result["duration_s"], abs=0.01)
    at = signals[list(names.DISPLACEMENT)].to_numpy().T
    distance = np.max([np.hypot(*at[:2]), np.hypot(*at[2:4]), abs(at[4])], axis=0)
    assert distance.max() * 1e6 == pytest.approx(result["peak_offset_um"], abs=0.001)
    assert signals.time_s[distance.argmax()] == pytest.approx(result["peak_at_s"], abs=0.006)
    assert set(signals.detected_mode) == {0, 1}
    replay(drive, "--compare", export, "--speed-rpm", 1000)
    assert f"<td>a.mat</td><td>{distance.max() * 1e6:.2f}</td>" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("name", ["black-box", "short-bump"])
def test_a_bag_exports_what_it_recorded(tmp_path, monkeypatch, name):
    monkeypatch.setattr(bag_signals, "_PIECE", 700)
    bag, export = BAGS / name, tmp_path / "a.parquet"
    result = in_process("replay", bag, "--report", tmp_path / "r.html", "--export", export)
    signals = read_back(export)
    assert result["export_rotor"] == "recorded" and signals.recorded.all() and names.DISPLACEMENT[0] not in signals
    for columns, topic, field in [
        (names.MEASURED, "rotor/state", "displacement"),
        (names.CURRENT, "rotor/state", "current"),
        (names.COMMAND, "bearing/command", "current"),
        ([names.ANGLE], "rotor/state", "angle"),
    ]:
        assert np.array_equal(signals[list(columns)].to_numpy().ravel(), recorded(bag, topic, field))
    assert all(f"{kind} rotor. Orbits" in (tmp_path / "r.html").read_text() for kind in ("Recorded", "Simulated"))


def test_a_bag_without_an_imu_is_still_exported_and_a_lost_command_is_empty(tmp_path):
    with AnyReader([BAGS / "black-box"]) as reader, Writer(tmp_path / "bag", version=9) as writer:
        for each in (each for each in reader.connections if "imu" not in each.topic):
            copy = writer.add_connection(each.topic, each.msgtype, typestore=reader.typestore)
            for _, time_ns, data in list(reader.messages([each]))["command" in each.topic :]:
                writer.write(copy, time_ns, data)
    result, signals = replay(tmp_path / "bag", "--export", tmp_path / "a.csv"), read_back(tmp_path / "a.csv")
    assert (result["status"], len(signals)) == (0, 4000)
    assert np.flatnonzero(signals.command_axial_a.isna()).tolist() == list(range(100))
    assert "no verdict" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("command", [["sim", "bump"], ["replay", "drive.csv"]])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--export", "a.xlsx"], "ends in .csv, .parquet or .mat"),
        (["--export", "absent/a.csv"], "cannot write the export"),
        (["--export", "drive.csv"], "is not replaced"),
        (["--compare", "absent.csv"], "no such file"),
        (["--compare", "drive.csv"], "has no column time_s"),
    ],
)
def test_a_bad_file_is_refused_before_the_work(tmp_path, monkeypatch, command, options, message):
    monkeypatch.chdir(tmp_path)
    drive = write_csv(tmp_path / "drive.csv")
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, [*command, *options], catch_exceptions=False)
    assert list(tmp_path.iterdir()) == [drive]


def test_an_export_that_fails_or_is_interrupted_leaves_the_earlier_one(tmp_path, monkeypatch, signals):
    with exporting(path := tmp_path / "a.mat") as write:
        write(signals[:10])
    with pytest.raises(KeyboardInterrupt), Export(path) as export:
        export.add(signals)
        raise KeyboardInterrupt
    monkeypatch.setattr(files, "_MOST_MAT_ROWS", 5000)
    with Export(path) as export:
        for _ in range(3):
            export.add(signals)
    assert export.as_json("recorded")["export"] is None
    assert "holds at most 5000 samples" in take_deferred_failures()[0]
    assert list(tmp_path.iterdir()) == [path] and len(read_back(path)) == 10
