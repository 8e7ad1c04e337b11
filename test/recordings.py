"""Recordings for the tests to read, written by other libraries than the readers under test."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from support import RIG, driven, in_process

DRIVE = driven({"type": "bump", "at_s": 3, "height_m": 0.07}, duration_s=6, roughness="B")
STAMPS_NS, SAMPLES = read_imu(DRIVE, RIG.imu)
TIMES = STAMPS_NS / 1e9
IMU = "sensor_msgs/msg/Imu"


def read(path, axes=None, no_gravity=False, topic=None, definition=None, vehicle_speed=None, **csv):
    """Seconds from the first sample, the samples in body axes, and the recording."""
    recording = Recording(path, ReadOptions(axes, no_gravity, topic, definition, CsvOptions(**csv), vehicle_speed))
    stamps_ns, samples, _ = map(np.concatenate, zip(*recording.blocks(), strict=True))
    return (stamps_ns - stamps_ns[0]) / 1e9, samples @ recording.mounting.T, recording


def replay(path, *options):
    return in_process("replay", path, "--report", path.parent / "r.html", *options)


def events(result):
    return [span["mode"] for span in result["modes"] if span["mode"] != "cruise"]


def write_csv(path, header="time,ax,ay,az,gx,gy,gz", times=TIMES, samples=SAMPLES, separator=","):
    rows = (
        separator.join([str(time), *(f"{value:.6f}" for value in row)])
        for time, row in zip(times, samples, strict=True)
    )
    path.write_text("\n".join([*[header] * bool(header), *rows]) + "\n", encoding="utf-8")
    return path


def imu_message(store, stamp_ns, sample):
    types = store.types
    vector, zeros = types["geometry_msgs/msg/Vector3"], np.zeros(9)
    stamp = types["builtin_interfaces/msg/Time"](*divmod(int(stamp_ns), 10**9))
    sequence = [0] * ("seq" in types["std_msgs/msg/Header"].__dataclass_fields__)
    header, orientation = (
        types["std_msgs/msg/Header"](*sequence, stamp, "imu"),
        types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1),
    )
    return types[IMU](header, orientation, zeros, vector(*sample[3:]), zeros, vector(*sample[:3]), zeros)


def write_bag(path, storage="MCAP", compression=None, topics=("/imu",), stamps_ns=STAMPS_NS, samples=SAMPLES):
    is_ros1 = storage == "ROS1"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    if is_ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 50_000
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    with writer:
        connections = [writer.add_connection(topic, IMU, typestore=store) for topic in topics]
        for index, (stamp_ns, sample) in enumerate(zip(stamps_ns, samples, strict=True)):
            for connection in connections:
                writer.write(
                    connection, 10**18 + index * 5_000_000, serialize(imu_message(store, stamp_ns, sample), IMU)
                )
    return path
