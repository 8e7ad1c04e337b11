"""The vehicle's speed in CSV files and bags."""

import numpy as np
import pandas as pd
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from flywheel_bringup.replay import player_command, recorded_speed_topic
from flywheel_control.files.config import InputError
from flywheel_control.recording.message_fields import ODOMETRY_TYPE, TWIST_TYPE
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.speed_sensor import read_speed
from flywheel_tools.recordings import csv_table
from flywheel_tools.recordings.csv_sensor import CsvOptions
from flywheel_tools.recordings.recording import ReadOptions, Recording
from recordings import IMU, imu_message, replay, write_csv
from support import RIG, driven

BRAKING = {"type": "brake", "at_s": 3, "to_speed_kmh": 15, "deceleration_m_s2": 3}
DRIVE = driven(BRAKING, duration_s=11, speed_kmh=50, roughness="B")
STAMPS_NS, SAMPLES = (each[1::2] for each in read_imu(DRIVE, RIG.imu))
TIMES = STAMPS_NS / 1e9
SPEED = np.interp(TIMES, DRIVE.time, DRIVE.speed)
IMU_HEADER = "time,ax,ay,az,gx,gy,gz"


def speeds_of(path, vehicle_speed=None, **csv):
    recording = Recording(path, ReadOptions(csv=CsvOptions(**csv), vehicle_speed=vehicle_speed))
    return np.concatenate([speeds for _, _, speeds in recording.blocks()]), recording


def with_columns(folder, columns):
    header = ",".join([IMU_HEADER, *columns])
    return write_csv(folder / "drive.csv", header, TIMES, np.column_stack([SAMPLES, *columns.values()]))


@pytest.mark.parametrize(
    ("heading", "factor"),
    [
        *(("speed_m_s", 1), ("locationSpeed(m/s)", 1), ("GPS Speed (Meters/second)", 1), ("speed_ms", 1)),
        *(("/odom/twist/twist/linear/x", 1), ("Speed (OBD)(km/h)", 3.6), ("speedKmh", 3.6), ("v [km/h]", 3.6)),
        *(("vehiclespeed_kph", 3.6), ("Ground Speed (mph)", 1 / 0.44704), ("SOG (kn)", 3.6 / 1.852)),
    ],
)
def test_a_heading_gives_the_speed_and_its_unit(tmp_path, heading, factor):
    speeds, recording = speeds_of(with_columns(tmp_path, {heading: factor * SPEED}))
    assert speeds == pytest.approx(SPEED, abs=1e-5) and not recording.notices


LOGGERS = {
    "RaceChrono": (
        "timestamp,x_acc,y_acc,z_acc,speed,speed\nunix time,G,G,G,m/s,m/s\n,acc,acc,acc,200: obd,100: gps",
        1,
    ),
    "AiM": ("Time,InlineAcc,LateralAcc,VerticalAcc,Speed1,GPS Speed\ns,g,g,g,km/h,km/h\n", 3.6),
    "MoTeC": ("Time,G Force Long,G Force Lat,G Force Vert,Engine Speed,Corr Speed\ns,G,G,G,rpm,mph\n", 1 / 0.44704),
    "VBOX": (
        "[header]\ntime\nvelocity kmh\n[column names]\ntime,X_Accel,Y_Accel,Z_Accel,vert-vel,velocity\n[data]",
        3.6,
    ),
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_of_a_loggers_speeds_the_one_that_is_connected_is_read(tmp_path, logger):
    header, factor = LOGGERS[logger]
    path = write_csv(tmp_path / "drive.csv", header, TIMES, np.c_[SAMPLES[:, :3] / 9.81, 0 * SPEED, factor * SPEED])
    speeds, recording = speeds_of(path, accel_unit="g")
    assert speeds == pytest.approx(SPEED, abs=1e-5) and not recording.notices


@pytest.mark.parametrize(
    "heading", ["motor_speed", "Wind Speed (m/s)", "fan speed", "speed_limit_kmh", "speed_rpm", "Wheel FL (kN)"]
)
def test_the_speed_of_something_else_is_read_only_when_asked_for(tmp_path, heading):
    speeds, recording = speeds_of(with_columns(tmp_path, {heading: SPEED}))
    assert np.isnan(speeds).all() and recording.speed_source is None
    unit = None if "(" in heading or "kmh" in heading else "m/s"
    assert np.isfinite(speeds_of(recording.path, heading.upper(), speed_unit=unit)[0]).all()


@pytest.mark.parametrize(("unit", "factor"), [("m/s", 1), ("km/h", 3.6), ("mph", 1 / 0.44704)])
def test_the_acceleration_shows_a_unit_that_is_not_stated(tmp_path, unit, factor):
    speeds, recording = speeds_of(with_columns(tmp_path, {"speed": factor * SPEED}))
    assert speeds == pytest.approx(SPEED, abs=1e-5) and recording.notices[0].endswith(f"in {unit}.")


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "turn", "at_s": 3, "duration_s": 4, "radius_m": 60}],
        [
            {"type": "ramp", "at_s": 3, "slope_deg": -9, "length_m": 35, "blend_m": 10},
            BRAKING,
        ],  # it feels 1.5 times that
    ],
)
def test_a_turn_shows_the_unit_too_and_a_slope_does_not_hide_it(tmp_path, events):
    drive = driven(*events, duration_s=11, speed_kmh=50, roughness="B")
    stamps_ns, samples = read_imu(drive, RIG.imu)
    rows = np.c_[samples, 3.6 * read_speed(drive).at(stamps_ns)]
    path = write_csv(tmp_path / "drive.csv", f"{IMU_HEADER},speed", stamps_ns / 1e9, rows)
    assert speeds_of(path)[1].speed_source == "the column 'speed' in km/h"


@pytest.mark.parametrize(
    ("heading", "values", "why"),
    [
        ("speed", 50 + 0 * SPEED, "does not show"),
        ("speed", 95 * SPEED, "would be 0.01"),
        ("speed", 3.6 / 1.852 * SPEED, "one of its units would be"),
        ("Speed (r/min)", SPEED, "r/min is no unit of speed"),
        ("Speed (km/h)", np.nan * SPEED, "holds no numbers"),
        ("Speed (km/h)", 655.35 + 0 * SPEED, "beyond any vehicle's"),
    ],
)
def test_a_speed_that_cannot_be_used_gets_a_notice_and_the_imu_is_still_read(tmp_path, heading, values, why):
    speeds, recording = speeds_of(with_columns(tmp_path, {heading: values}))
    assert np.isnan(speeds).all() and len(speeds) == len(TIMES) and recording.speed_source is None
    assert why in recording.notices[0]


def test_options_name_the_column_give_its_unit_or_leave_it_out(tmp_path):
    path = write_csv(tmp_path / "bare.csv", "", TIMES, np.c_[SAMPLES, 36 + 0 * SPEED])
    assert speeds_of(path, columns=f"{IMU_HEADER},speed", speed_unit="km/h")[0] == pytest.approx(10)
    path = with_columns(tmp_path, {"Speed (km/h)": SPEED})
    assert np.isnan(speeds_of(path, "None")[0]).all()
    with pytest.raises(InputError, match="in km/h, which contradicts --speed-unit mph"):
        speeds_of(path, speed_unit="mph")
    with pytest.raises(InputError, match=r"has no column 'sped'.*such as 'Speed'"):
        speeds_of(path, "sped")


@pytest.mark.parametrize("own_rows", [False, True])
def test_a_slow_speed_is_held_until_it_is_stale(tmp_path, monkeypatch, own_rows):
    monkeypatch.setattr(csv_table, "BLOCK", 150)
    lines = [f"{IMU_HEADER},GPS speed (m/s)"]
    for index, (time, sample) in enumerate(zip(TIMES, SAMPLES, strict=True)):
        cell = {200: "2", 300: "3", 400: "no fix"}.get(index, "")
        lines += [f"{time - 0.001},,,,,,,{cell}"] * (own_rows and cell.isdigit())
        lines.append(",".join([*map(str, [time, *sample]), "" if own_rows else cell]))
    (path := tmp_path / "drive.csv").write_text("\n".join(lines))
    speeds, recording = speeds_of(path)
    np.testing.assert_array_equal(speeds, np.repeat([np.nan, 2, 3, np.nan], [200, 100, 150, 650]))
    assert not recording.notices


def write_speed_bag(path, topics, stamp=lambda stamp_ns: stamp_ns):
    """Each topic has the speed at 10 Hz, times its place in the list."""
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def make(name, *fields):
        return store.types[f"geometry_msgs/msg/{name}"](*fields)

    def speed_message(kind, stamp_ns, speed):
        imu = imu_message(store, stamp_ns, np.zeros(6))
        twist = make("Twist", make("Vector3", speed, 0, 0), imu.angular_velocity)
        if kind == TWIST_TYPE:
            return make("TwistStamped", imu.header, twist)
        pose = make("PoseWithCovariance", make("Pose", make("Point", 0, 0, 0), imu.orientation), np.zeros(36))
        return store.types[kind](imu.header, "base_link", pose, make("TwistWithCovariance", twist, np.zeros(36)))

    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        imu, *others = (writer.add_connection(*each, typestore=store) for each in {"/imu": IMU, **topics}.items())
        for index, (stamp_ns, sample) in enumerate(zip(STAMPS_NS.tolist(), SAMPLES, strict=True)):
            writer.write(imu, 10**18 + stamp_ns, serialize(imu_message(store, stamp_ns, sample), IMU))
            for place, other in enumerate(others if index % 10 == 0 else [], 1):
                message = speed_message(other.msgtype, stamp(stamp_ns), place * SPEED[index])
                writer.write(other, 10**18 + stamp_ns + 1000, serialize(message, other.msgtype))
    return path


HELD = np.append(np.nan, SPEED[::10].repeat(10)[:-1])


@pytest.mark.parametrize(
    ("name", "topics", "stamp"),
    [
        ("bag", {"/car/vehicle/speed": TWIST_TYPE, "/odom": ODOMETRY_TYPE}, lambda stamp_ns: stamp_ns),
        ("bag", {"/odom": ODOMETRY_TYPE, "/cmd_vel": TWIST_TYPE}, lambda stamp_ns: stamp_ns + 10**18),
        ("ros1.bag", {"/odom": ODOMETRY_TYPE}, lambda _: 0),
    ],
)
def test_a_bags_speed_is_found_on_any_clock(tmp_path, name, topics, stamp):
    speeds, recording = speeds_of(write_speed_bag(tmp_path / name, topics, stamp))
    np.testing.assert_array_equal(speeds, HELD)
    assert recording.speed_source == f"the topic {next(iter(topics))}" and not recording.notices


def test_of_several_topics_none_is_guessed(tmp_path):
    bag = write_speed_bag(tmp_path / "bag", {"/odom": ODOMETRY_TYPE, "/visual/odom": ODOMETRY_TYPE})
    speeds, recording = speeds_of(bag)
    assert np.isnan(speeds).all() and "/odom or /visual/odom with --vehicle-speed" in recording.notices[0]
    np.testing.assert_array_equal(speeds_of(bag, "visual/odom")[0], 2 * HELD)
    assert not speeds_of(bag, "none")[1].notices
    with pytest.raises(InputError, match="no TwistStamped or Odometry on /imu"):
        speeds_of(bag, "/imu")


def test_a_replay_uses_reports_and_exports_the_speed_of_each_of_two_drives_in_a_file(tmp_path):
    signal = 3.6 * np.nan_to_num(read_speed(DRIVE).at(STAMPS_NS), nan=SPEED[0])
    rows = np.r_[np.c_[SAMPLES, signal], np.c_[SAMPLES, np.nan * signal][:200]]
    path = write_csv(tmp_path / "drive.csv", f"{IMU_HEADER},speed_kmh", np.r_[TIMES, TIMES[:200]], rows)
    result = replay(path, "--export", tmp_path / "signals.parquet")
    assert (
        result["vehicle_speed_from"] == "the column 'speed_kmh' in km/h" and 0.3 < result["vehicle_speed_share"] < 0.86
    )
    exported = pd.read_parquet(tmp_path / "signals.parquet").set_index("time_s").vehicle_speed_m_s
    assert exported[[2.0, 8.0]].tolist() == pytest.approx([50 / 3.6, 15 / 3.6], rel=0.03)
    assert exported[11.5:].isna().all() and "Vehicle speed" in (tmp_path / "r.html").read_text()


def test_the_launch_files_player_plays_the_speed_into_its_own_namespace(tmp_path):
    bag = write_speed_bag(tmp_path / "bag", {"/odom": ODOMETRY_TYPE})
    command = player_command(bag, "/imu", recorded_speed_topic(bag, ""), "/replay", 1.0, loop=False, paused=False)
    assert "--topics /imu /odom --remap /imu:=/replay/imu/data_raw /odom:=/replay/vehicle/speed" in " ".join(command)
    assert recorded_speed_topic(bag, "none") == ""
