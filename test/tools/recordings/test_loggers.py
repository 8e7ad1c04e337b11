"""One drive as other people's loggers write it: each gives that drive, or asks at once for the options that do."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from flywheel_control.files.config import InputError
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_tools.recordings import csv_table
from flywheel_tools.recordings.headings import Heading
from recordings import IMU, imu_message, read, write_bag, write_csv

TIMES = np.arange(1200) / 100
STAMPS_NS = 10**9 + 10**7 * np.arange(1200)
IN_G_AND_DEGREES = np.repeat([9.81, np.pi / 180], 3)


def drive(yaw_rate=0.2, gravity=9.81):
    """At 15 m/s: a turn, and then braking. Gives the samples and the speed."""
    turn, braking = (np.interp(TIMES - start, [0, 0.5, 2, 2.5], [0, 1, 1, 0]) for start in (3, 8))
    samples = np.random.default_rng(1).normal(0, np.repeat([0.02, 0.0005], 3), (len(TIMES), 6))
    samples[:, [0, 1, 2, 5]] += np.c_[-4 * braking, 15 * yaw_rate * turn, gravity + 0 * turn, yaw_rate * turn]
    return samples, 15 - np.cumsum(4 * braking) / 100


SAMPLES, SPEED = drive()
LOGGED = SAMPLES / IN_G_AND_DEGREES


@pytest.fixture
def file(tmp_path):
    return tmp_path / "drive.csv"


def assert_is_the_drive(path, expected=SAMPLES, tolerance=1e-4, **options):
    times, samples, recording = read(path, **options)
    assert times == pytest.approx(TIMES, abs=1e-5) and np.abs(samples - expected).max() < tolerance
    return recording


def asked_for(path, **options):
    with pytest.raises(InputError) as refusal:
        read(path, **options)
    found = re.findall(r"--([\w-]+)(?: ([^-]\S*))?", str(refusal.value).rpartition(". Give ")[2])
    return {name.replace("-", "_"): value or True for name, value in found}


ROS_SERIES = ("/imu/linear_acceleration", "/imu/angular_velocity", "/odom/twist/twist/angular")
LAYOUTS = {
    "PX4": (
        "timestamp,accelerometer_m_s2[0],accelerometer_m_s2[1],accelerometer_m_s2[2],gyro_rad[0],gyro_rad[1],gyro_rad[2]",
        np.round(TIMES * 1e6) + 5e7,
        SAMPLES,
    ),
    "PlotJuggler": (
        "__time," + ",".join(f"imu/{name}.0{axis}" for name in ("accelerometer_m_s2", "gyro_rad") for axis in "012"),
        TIMES,
        SAMPLES,
    ),
    "PlotJuggler, ROS": (
        "__time,/imu/header/stamp/nanosec,/imu/header/stamp/sec,"
        + ",".join(f"{name}/{axis}" for name in ROS_SERIES for axis in "xyz"),
        TIMES + 0.003 * np.sin(TIMES),
        np.c_[STAMPS_NS % 10**9, STAMPS_NS // 10**9, SAMPLES, 0 * SAMPLES[:, 3:]],
    ),
    "RaceChrono": (
        "Format,3\n\ntimestamp,lateral_acc,longitudinal_acc,x_acc,y_acc,z_acc,x_rate_of_rotation,y_rate_of_rotation,"
        "z_rate_of_rotation\nunix time,G,G,G,G,G,deg/s,deg/s,deg/s\n,calc,calc" + ",101: acc" * 3 + ",102: gyro" * 3,
        TIMES + 1.9e9,
        np.c_[LOGGED[:, 1::-1], LOGGED],
    ),
    "AiM": (
        "Sample Rate,100\nBeacon Markers,61.2,120.9,181.5,243.0,301.1\n\nTime,GPS LatAcc,GPS Yaw Rate,InlineAcc,"
        "LateralAcc,VerticalAcc,RollRate,PitchRate,YawRate\ns,g,deg/s,g,g,g,deg/s,deg/s,deg/s\n",
        TIMES,
        np.c_[0 * LOGGED[:, :2], LOGGED],
    ),
    "MoTeC": (
        "Sample Rate,100.000,Hz,,End Time,12,s\nTime,G Force Long,G Force Lat,G Force Vert,Roll Rate,Pitch Rate,"
        "Yaw Rate,Gear\ns,G,G,G,deg/s,deg/s,deg/s,\n",
        TIMES,
        np.c_[LOGGED, 0 * TIMES],
    ),
    "Xsens": ("SampleTimeFine,Acc_X,Acc_Y,Acc_Z,Gyr_X,Gyr_Y,Gyr_Z", np.round(TIMES * 1e4), SAMPLES),
    "Xsens DOT": ("SampleTimeFine,Acc_X,Acc_Y,Acc_Z,Gyr_X,Gyr_Y,Gyr_Z", np.round(TIMES * 1e6), SAMPLES),
    "ArduPilot": (
        "TimeUS,I,AccX,AccY,AccZ,GyrX,GyrY,GyrZ",
        np.round(TIMES * 1e6).repeat(2),
        np.c_[0 * TIMES, SAMPLES, 0 * TIMES + 1, SAMPLES + 0.1].reshape(-1, 7),
    ),
}


@pytest.mark.parametrize("logger", LAYOUTS)
def test_a_loggers_own_layout_needs_no_options(file, logger):
    assert_is_the_drive(write_csv(file, *LAYOUTS[logger]))


@given(
    sensor=st.sampled_from([("acc", "accel"), ("Accelerometer", "accel"), ("gyro", "gyro"), ("mag", None)]),
    axis=st.sampled_from("xyz"),
    pattern=st.sampled_from(["{0}_{1}", "{1} {0}", "imu/{0}/{1}", "{0}[{2}]", "{0}.0{2}"]),
    case=st.sampled_from([str, str.upper, str.lower]),
)
def test_a_name_gives_its_sensor_and_axis_however_it_is_put_together(sensor, axis, pattern, case):
    heading = Heading.of(0, case(pattern.format(sensor[0], axis, "xyz".index(axis))))
    assert heading.kind == sensor[1] and (heading.axis == axis or not heading.kind)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8, deadline=None)
@given(minute=st.sampled_from([615, 659, 1439]), second=st.integers(49, 59), is_vbo=st.booleans())
def test_time_as_hhmmss_counts_on_over_a_minute_an_hour_and_midnight(file, monkeypatch, minute, second, is_vbo):
    monkeypatch.setattr(csv_table, "BLOCK", 500)
    minutes, hundredths = np.divmod((6000 * minute + 100 * second + np.arange(1200)) % 8_640_000, 6000)
    times = [f"{each // 60:02}{each % 60:02}{part / 100:06.3f}" for each, part in zip(minutes, hundredths, strict=True)]
    header = "[column names]\n{}\n\n[data]" if is_vbo else "{}"
    assert_is_the_drive(write_csv(file, header.format("time ax ay az gx gy gz"), times, SAMPLES, " "))


def test_a_yaw_rate_alone_is_read_and_said_so(file):
    write_csv(file, "time,ax,ay,az,Yaw Rate", TIMES, SAMPLES[:, [0, 1, 2, 5]])
    assert "yaw rate only" in assert_is_the_drive(file, SAMPLES * [1, 1, 1, 0, 0, 1]).notices[0]


@pytest.mark.parametrize("axes", ["forward,right,down", "back,left,down", "right,up,back", "up,forward,left"])
def test_one_message_asks_for_every_option_and_they_give_the_drive(file, axes):
    write_csv(file, times=TIMES, samples=LOGGED @ body_from_sensor(axes))
    options = asked_for(file)
    assert options == {"accel_unit": "g", "axes": axes, "gyro_unit": "deg/s"}
    assert_is_the_drive(file, **options)


def test_a_gentle_bend_shows_degrees_against_its_lateral_acceleration(file):
    gentle, _ = drive(yaw_rate=0.025)
    assert_is_the_drive(write_csv(file, times=TIMES, samples=gentle), gentle)
    write_csv(file, times=TIMES, samples=gentle / np.repeat([1, np.pi / 180], 3))
    assert asked_for(file) == {"gyro_unit": "deg/s"}
    with pytest.raises(InputError, match="too large even for deg/s"):
        read(write_csv(file, times=TIMES, samples=gentle * np.repeat([1, 131 * 180 / np.pi], 3)))


@pytest.mark.parametrize(("name", "factor"), [("Speed (km/h)", 3.6), ("speed", 3.6), ("speed", 1)])
def test_without_gravity_the_speed_shows_the_unit(file, name, factor):
    weightless, header = drive(gravity=0)[0], f"time,ax,ay,az,gx,gy,gz,{name}"
    assert asked_for(write_csv(file, header, TIMES, np.c_[weightless, factor * SPEED])) == {"no_gravity": True}
    write_csv(file, header, TIMES, np.c_[weightless / np.repeat([9.81, 1], 3), factor * SPEED])
    assert asked_for(file, no_gravity=True) == {"accel_unit": "g"}
    assert_is_the_drive(file, **asked_for(file))


def test_without_gravity_or_speed_an_open_unit_is_asked_for(file):
    write_csv(file, times=TIMES, samples=drive(gravity=0)[0] / np.repeat([9.81, 1], 3))
    assert asked_for(file) == {"no_gravity": True, "accel_unit": "UNIT"}


@pytest.mark.parametrize("columns", [slice(0, 3), slice(3, 6), slice(0, 6)])
@pytest.mark.parametrize("value", [0.0, np.nan, "frozen"])
@pytest.mark.parametrize("rows", [slice(0, 700), slice(350, None)])
def test_a_part_that_is_missing_frozen_or_zero_is_no_reason_to_refuse(file, monkeypatch, columns, value, rows):
    monkeypatch.setattr(csv_table, "BLOCK", 500)
    samples = SAMPLES.copy()
    samples[rows, columns] = samples[rows.start, columns] if value == "frozen" else value
    assert len(read(write_csv(file, times=TIMES, samples=samples))[0]) >= 350


def test_rows_that_hold_only_their_time_are_missing_samples(file):
    lines = write_csv(file, times=TIMES, samples=SAMPLES).read_text().splitlines()
    lines[601:651] = [f"{time},,,,,," for time in TIMES[600:650]]
    file.write_text("\n".join(lines))
    assert np.isfinite(read(file)[1]).all(axis=1).sum() == 1150


def write_messages(path, definitions, rows):
    """`rows` makes each topic, type and message from the store, a stamp and a sample."""
    store, connections = get_typestore(Stores.ROS2_JAZZY), {}
    for kind, definition in definitions.items():
        store.register(get_types_from_msg(definition, kind))
    with rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        for stamp_ns, sample in zip(STAMPS_NS.tolist(), SAMPLES, strict=True):
            for topic, message in rows(store, stamp_ns, sample):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connections[topic], stamp_ns, store.serialize_cdr(message, message.__msgtype__))
    return path


@pytest.mark.parametrize("topics", [("/imu", "/imu"), ("/camera/accel/sample", "/camera/gyro/sample")])
@pytest.mark.parametrize("mark", [-1, 0])
def test_the_sensors_may_take_turns_or_have_a_topic_each(tmp_path, topics, mark):
    def rows(store, stamp_ns, sample):
        accel = imu_message(store, stamp_ns, sample * np.repeat([1, 0], 3))
        gyro = imu_message(store, stamp_ns + 1_000_000, sample * np.repeat([0, 1], 3))
        accel.angular_velocity_covariance = gyro.linear_acceleration_covariance = np.full(9, float(mark))
        return zip(topics, (accel, gyro), strict=True)

    assert_is_the_drive(write_messages(tmp_path / "bag", {}, rows), tolerance=1e-3)


def in_vectors(store, stamp_ns, sample):
    imu, stamped = imu_message(store, stamp_ns, sample), store.types["geometry_msgs/msg/Vector3Stamped"]
    yield "/imu/acceleration", stamped(imu.header, imu.linear_acceleration)
    yield "/imu/angular_velocity", stamped(imu.header, imu.angular_velocity)
    yield "/cmd_vel", store.types["geometry_msgs/msg/Twist"](imu.linear_acceleration, imu.linear_acceleration)


def in_fields(store, stamp_ns, sample):
    imu = imu_message(store, stamp_ns, sample)
    yield "/board", store.types["car/msg/Board"](imu.header, imu.linear_acceleration, *sample[3:])


def in_arrays(store, stamp_ns, sample):
    yield "/fmu", store.types["px4_msgs/msg/SensorCombined"](stamp_ns // 1000, sample[3:], sample[:3])


@pytest.mark.parametrize("rows", [in_vectors, in_fields, in_arrays])
def test_the_sensors_may_be_fields_of_any_message(tmp_path, rows):
    definitions = {
        "car/msg/Board": "std_msgs/Header header\ngeometry_msgs/Vector3 accel\nfloat64 gx\nfloat64 gy\nfloat64 gz",
        "px4_msgs/msg/SensorCombined": "uint64 timestamp\nfloat64[3] gyro_rad\nfloat64[3] accelerometer_m_s2",
    }
    assert_is_the_drive(write_messages(tmp_path / "bag", definitions, rows))


def test_of_two_gyroscopes_the_user_chooses(tmp_path):
    def rows(store, stamp_ns, sample):
        for topic, factors in (("/accel", [1, 0]), ("/left", [0, 1]), ("/right", [0, 2])):
            yield topic, imu_message(store, stamp_ns, sample * np.repeat(factors, 3))

    with pytest.raises(InputError, match="/left, /right with --topic /accel,NAME"):
        read(write_messages(tmp_path / "bag", {}, rows))
    assert assert_is_the_drive(tmp_path / "bag", topic="/accel,/left").bag.types["/left"] == IMU


def test_files_that_are_numbered_in_front_and_dated_are_one_bag(tmp_path):
    (tmp_path / "bag").mkdir()
    for number, rows in ((9, slice(600)), (10, slice(600, None))):
        part = write_bag(tmp_path / str(number), stamps_ns=STAMPS_NS[rows], samples=SAMPLES[rows])
        next(part.glob("*.mcap")).rename(tmp_path / "bag" / f"{number}_drive_2030_01_02-10_00_{number:02}.mcap")
    assert_is_the_drive(tmp_path / "bag")
