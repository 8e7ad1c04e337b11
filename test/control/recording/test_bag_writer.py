"""Split files, the budget, and what rosbag2's player needs of a bag."""

import itertools
import os
from collections import Counter

import numpy as np
import pytest
from mcap.reader import NonSeekingReader
from rosbags.rosbag2 import Reader
from std_msgs.msg import String

from flywheel_bringup.recording import BagOptions
from flywheel_control.files.config import InputError, read_yaml
from flywheel_control.nodes import bag_writer
from flywheel_control.nodes.bag_writer import BagWriter
from flywheel_control.recording.budget import BUDGET_RANGE_MB, Budget
from support import RIG_FILE

BUDGET = Budget(1.0)


def write(bag, numbers):
    """Messages of 10 kB that cannot be compressed, a second apart. Each begins with its number."""
    for number in numbers:
        data = number.to_bytes(4) + np.random.default_rng(number).bytes(10_000)
        bag.add("/often" if number % 25 else "/seldom", (number + 1) * 10**9, String, data)
        if number % 4 == 3:
            bag.flush()
    return bag


def checked_numbers(folder):
    """Of a bag whose metadata is true, which has no empty file, and in which no time lies between two files."""
    listing = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]
    counts, spans = Counter(), []
    for name, listed in zip(listing["relative_file_paths"], listing["files"], strict=True):
        with (folder / name).open("rb") as file:
            messages = [(channel.topic, each.log_time) for _, channel, each in NonSeekingReader(file).iter_messages()]
        topics, times = zip(*messages, strict=True)
        counts.update(topics)
        spans.append((min(times), max(times)))
        assert (span(listed), listed["message_count"]) == (spans[-1], len(messages))
    assert all(earlier[1] == later[0] for earlier, later in itertools.pairwise(spans))
    with Reader(folder) as reader:
        assert {name: topic.msgcount for name, topic in reader.topics.items()} == counts
        assert (span(listing), reader.message_count) == ((spans[0][0], spans[-1][1]), counts.total())
        return [int.from_bytes(data[:4]) for _, _, data in reader.messages()]


def span(listed):
    start = listed["starting_time"]["nanoseconds_since_epoch"]
    return start, start + listed["duration"]["nanoseconds"]


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_restarts_leave_no_empty_file_and_no_time_between_files(tmp_path):
    BagWriter(tmp_path).flush()
    write(BagWriter(tmp_path), range(10))  # killed, two messages after a flush
    BagWriter(tmp_path).flush()
    BagWriter(tmp_path).close()
    write(BagWriter(tmp_path), range(100, 102))  # killed before its first flush
    write(BagWriter(tmp_path), range(200, 210)).close()
    assert checked_numbers(tmp_path) == [*range(8), *range(200, 210)]
    assert len(list(tmp_path.iterdir())) == 3


def test_files_are_split_below_what_foxglove_opens_without_an_index(tmp_path, monkeypatch):
    assert Budget(BUDGET_RANGE_MB[1]).file_bytes <= bag_writer.LARGEST_FILE < 0.9e9
    monkeypatch.setattr(bag_writer, "LARGEST_FILE", 100_000)
    write(BagWriter(tmp_path), range(48))
    assert checked_numbers(tmp_path) == list(range(48))
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 115_000


def test_a_budget_keeps_the_start_and_the_newest_and_only_deletes_its_own(tmp_path):
    folder = tmp_path / "drive"
    bag = BagWriter(folder, BUDGET)
    others = [folder / name for name in ("notes.txt", "other_0.mcap", "drive_copy.mcap")]
    for path in others:
        path.write_text("mine")
    for first in range(0, 240, 12):
        bag = write(BagWriter(folder, BUDGET) if first == 144 else bag, range(first, first + 12))
        assert size(folder) <= 1e6
        assert bag.size == pytest.approx(size(folder), abs=10_000)
        assert bag.has_reached_budget == (first + 12 > 80)
    newest = checked_numbers(folder)
    assert newest == list(range(newest[0], 240)) and len(newest) >= 50
    assert checked_numbers(folder / "start") == list(range(20))
    assert [path.read_text() for path in others] == ["mine"] * 3


def test_the_metadata_never_lists_a_file_that_is_gone(tmp_path, monkeypatch):
    changed = []

    def checking(change):
        def checked(path, *more):
            change(path, *more)
            changed.append(checked_numbers(tmp_path))

        return checked

    for name in ("unlink", "rename"):
        monkeypatch.setattr(os, name, checking(getattr(os, name)))
    write(BagWriter(tmp_path, BUDGET), range(124))
    assert [numbers[0] for numbers in changed] == [20, 20, 30, 40, 50, 60, 70]


def test_a_bag_of_another_recorder_is_not_carried_on(tmp_path):
    (tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information: {files: [{path: a_0.mcap}]}")
    with pytest.raises(InputError, match="another recorder"):
        BagWriter(tmp_path, BUDGET)


@pytest.mark.parametrize("budget_mb", [0, -1, float("nan"), float("inf")])
def test_a_senseless_budget_is_refused(tmp_path, budget_mb):
    with pytest.raises(InputError, match="--record-mb: expected 1 to 250000"):
        BagOptions(tmp_path, budget_mb).nodes(RIG_FILE, "")


def test_the_options_need_a_recording():
    for options in (BagOptions(budget_mb=100), BagOptions(every_sample=True)):
        with pytest.raises(InputError, match="go with --record"):
            options.nodes(RIG_FILE, "")
