"""The bag reader, and our own writer against another reader."""

import shutil
import sqlite3

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from sensor_msgs.msg import Imu

from flywheel_control.files.config import InputError
from flywheel_control.nodes.bag_writer import BagWriter
from flywheel_control.nodes.imu_bytes import ImuWriter
from recordings import IMU, SAMPLES, STAMPS_NS, TIMES, imu_message, read, write_bag


def assert_is_the_drive(path, **options):
    times, samples, recording = read(path, **options)
    assert times == pytest.approx(TIMES - TIMES[0]) and (samples == SAMPLES).all()
    return recording


def write_ours(folder, rows=slice(None), flush_every=100):
    bag = BagWriter(folder)
    for index, (stamp_ns, sample) in enumerate(zip(STAMPS_NS[rows].tolist(), SAMPLES[rows], strict=True), 1):
        bag.add("/imu", stamp_ns, Imu, ImuWriter()(stamp_ns, sample))
        if index % flush_every == 0:
            bag.flush()
    return bag


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *((storage, compression) for storage in ("MCAP", "SQLITE3") for compression in (None, "FILE", "MESSAGE")),
        *(("ROS1", compression) for compression in (None, "BZ2", "LZ4")),
    ],
)
def test_every_container_gives_the_same_samples_with_or_without_metadata(tmp_path, storage, compression):
    bag = write_bag(tmp_path / ("drive.bag" if storage == "ROS1" else "drive"), storage, compression)
    assert not assert_is_the_drive(bag).notices
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
        before = sorted(bag.iterdir())
        assert_is_the_drive(bag)
        assert_is_the_drive(before[0])
        assert sorted(bag.iterdir()) == before


def test_a_split_bag_is_read_in_the_order_of_its_numbers(tmp_path):
    (tmp_path / "bag").mkdir()
    for number in range(12):
        rows = slice(100 * number, 100 * number + 100)
        part = write_bag(tmp_path / str(number), "SQLITE3", stamps_ns=STAMPS_NS[rows], samples=SAMPLES[rows])
        next(part.glob("*.db3")).rename(tmp_path / "bag" / f"drive_{number}.db3")
    assert_is_the_drive(tmp_path / "bag")


@pytest.mark.parametrize("storage", ["ours", "MCAP", "SQLITE3", "ROS1"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(share=st.floats(0.3, 0.85))
def test_a_bag_that_is_cut_short_is_read_up_to_its_last_whole_message(tmp_path, storage, share):
    whole = tmp_path / ("whole.bag" if storage == "ROS1" else "whole")
    if not whole.exists():
        write_ours(whole).close() if storage == "ours" else write_bag(whole, storage)
    source = whole if whole.is_file() else next(path for path in whole.iterdir() if path.suffix != ".yaml")
    cut = tmp_path / f"cut{source.suffix}"
    cut.write_bytes(source.read_bytes()[: round(share * source.stat().st_size)])
    _, samples, recording = read(cut)
    assert (share - 0.2) * len(SAMPLES) < len(samples) < len(SAMPLES) and (samples == SAMPLES[: len(samples)]).all()
    assert "cut short" in recording.notices[0]


def test_messages_that_are_still_in_sqlites_log_are_read(tmp_path):
    (file,) = write_bag(tmp_path / "live", "SQLITE3").glob("*.db3")
    database = sqlite3.connect(file)
    rows = database.execute("SELECT * FROM messages WHERE id > 600").fetchall()
    database.executescript(
        "DELETE FROM messages WHERE id > 600; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0"
    )
    with database:
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    shutil.copytree(tmp_path / "live", tmp_path / "killed")
    database.close()
    assert_is_the_drive(tmp_path / "killed")


def test_our_bag_opens_in_another_reader_unclosed_and_when_carried_on(tmp_path):
    def stamps():
        with AnyReader([tmp_path / "bag"]) as reader:
            found = [time for _, time, _ in reader.messages()]
            assert reader.message_count == len(found)
        return found

    killed = write_ours(tmp_path / "bag", slice(650))
    assert stamps() == STAMPS_NS[:600].tolist() and killed.messages == 650
    write_ours(tmp_path / "bag", slice(600, None)).close()
    assert stamps() == [*STAMPS_NS[:600], STAMPS_NS[599], *STAMPS_NS[601:]]  # no time lies between the files
    assert not assert_is_the_drive(tmp_path / "bag").notices


def test_of_several_imus_the_raw_one_is_taken_or_else_the_user_chooses(tmp_path):
    assert read(write_bag(tmp_path / "one", topics=["/imu/data", "/imu/data_raw"]))[2].topic == "/imu/data_raw"
    two = write_bag(tmp_path / "two", topics=["/front", "/rear"])
    with pytest.raises(InputError, match=r"several IMUs\. Choose one of /front, /rear with --topic"):
        read(two)
    assert assert_is_the_drive(two, topic="rear").topic == "/rear"


def test_an_imu_inside_another_message_is_found_by_the_bags_definition_or_the_users(tmp_path):
    kind, definition = "car_msgs/msg/Sensors", "std_msgs/Header header\nsensor_msgs/Imu motion\nstring raw\n"
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(definition, kind))
    with rosbag2.Writer(tmp_path / "bag", version=9) as writer:
        connection = writer.add_connection("/sensors", kind, typestore=store)
        for stamp_ns, sample in zip(STAMPS_NS.tolist(), SAMPLES, strict=True):
            message = store.types[kind](imu_message(store, stamp_ns, sample).header, imu_message(store, 0, sample), "")
            writer.write(connection, stamp_ns, store.serialize_cdr(message, kind))
    assert_is_the_drive(tmp_path / "bag")

    database = sqlite3.connect(next(tmp_path.glob("bag/*.db3")))
    database.executescript("DROP TABLE message_definitions")
    database.close()
    with pytest.raises(InputError, match=r"/sensors \(car_msgs/msg/Sensors\).*--definition"):
        read(tmp_path / "bag")
    (tmp_path / "Sensors.msg").write_text(definition)
    assert_is_the_drive(tmp_path / "bag", definition=tmp_path / "Sensors.msg")


def test_unstamped_messages_and_acceleration_in_g_are_mended_and_named(tmp_path):
    in_g = SAMPLES / np.repeat([9.81, 1], 3)
    times, samples, recording = read(write_bag(tmp_path / "bag", stamps_ns=0 * STAMPS_NS, samples=in_g))
    assert times == pytest.approx(TIMES - TIMES[0]) and samples == pytest.approx(SAMPLES)
    assert "times of arrival" in recording.notices[0] and "in g" in recording.notices[1]


@pytest.mark.parametrize("name", ["text.mcap", "text.db3", "text.bag", "text.db3.zstd"])
def test_a_file_that_is_no_bag_is_refused(tmp_path, name):
    (tmp_path / name).write_text("not a bag, but long enough to be taken for one" * 9)
    with pytest.raises(InputError, match="not a bag"):
        read(tmp_path / name)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize(("later_s", "silent_s"), [(np.arange(1, 81) / 10, 8), ([3600], 0)], ids=["go on", "stray"])
def test_other_topics_show_without_metadata_that_the_imu_fell_silent(tmp_path, storage, later_s, silent_s):
    store = get_typestore(Stores.ROS2_JAZZY)
    with rosbag2.Writer(tmp_path / "bag", version=9, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        imu = writer.add_connection("/imu", IMU, typestore=store)
        other = writer.add_connection("/other", "std_msgs/msg/Empty", typestore=store)
        for stamp_ns, sample in zip(STAMPS_NS.tolist(), SAMPLES, strict=True):
            writer.write(imu, stamp_ns, store.serialize_cdr(imu_message(store, stamp_ns, sample), IMU))
        for seconds in later_s:
            writer.write(other, stamp_ns + round(seconds * 1e9), b"\0\1\0\0\0")
    (tmp_path / "bag" / "metadata.yaml").unlink()
    assert assert_is_the_drive(tmp_path / "bag").silent_end == pytest.approx(silent_s, abs=0.15)


def test_a_chunk_that_is_damaged_in_its_middle_is_read_up_to_there(tmp_path):
    (file,) = write_bag(tmp_path / "bag").glob("*.mcap")
    contents = bytearray(file.read_bytes())
    contents[len(contents) // 2 : len(contents) // 2 + 400] = b"\x7f" * 400
    file.write_bytes(contents)
    _, samples, recording = read(file)
    assert 500 < len(samples) < 700 and (samples[:-1] == SAMPLES[: len(samples) - 1]).all()
    assert "damaged" in recording.notices[0]
