"""Our reading and writing of CDR agrees with rclpy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import Imu

from flywheel_control.nodes.cdr import Reader, Writer
from flywheel_control.nodes.imu_bytes import ImuWriter, imu_reader
from flywheel_control.nodes.messages import from_ns, header
from flywheel_msgs.msg import BearingStatus, DrivingMode, Gains
from probe import imu_message

TYPES = get_typestore(Stores.ROS2_JAZZY)
STAMPS_NS = st.integers(0, 2**31 * 10**9 - 1)
NUMBERS = st.floats(allow_nan=False)
SAMPLES = st.lists(NUMBERS, min_size=6, max_size=6)
TEXTS = st.text("ab_/é", max_size=12)


@given(st.lists(st.tuples(STAMPS_NS, SAMPLES, TEXTS, NUMBERS), min_size=1, max_size=4))
def test_any_drivers_messages_are_read_in_either_byte_order(messages):
    read, name = imu_reader("angular_velocity_covariance"), "sensor_msgs/msg/Imu"
    for stamp_ns, sample, frame, variance in messages:
        message = imu_message(stamp_ns, np.array(sample), frame)
        message.angular_velocity_covariance[0] = variance
        data = serialize_message(message)
        big_endian = bytes(TYPES.serialize_cdr(TYPES.deserialize_cdr(data, name), name, little_endian=False))
        assert read(data) == read(big_endian) == (stamp_ns, tuple(sample[:3]), tuple(sample[3:]), (variance, *[0] * 8))


@given(STAMPS_NS, SAMPLES, TEXTS)
def test_rclpy_reads_our_imu_message(stamp_ns, sample, frame):
    expected = imu_message(stamp_ns, np.array(sample), frame)
    assert deserialize_message(ImuWriter(frame)(stamp_ns, sample), Imu) == expected


@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, max_size=3), SAMPLES, st.integers(0, 2**64 - 1)), max_size=4))
def test_texts_and_nested_messages_of_any_length_go_both_ways(contents):
    writer, read = Writer(BearingStatus, rotor_speed=2.5), Reader(BearingStatus, "lost_frames", "gains", "rotor_speed")
    for name, faults, gains, count in contents:
        fields = {"state_name": name, "faults": faults, "lost_frames": count}
        nested = Gains(**dict(zip(Gains.get_fields_and_field_types(), gains, strict=True)))
        expected = BearingStatus(header=header(7), rotor_speed=2.5, gains=nested, imu_stamp=from_ns(9), **fields)
        data = writer.serialized(7, gains=gains, imu_stamp=(0, 9), **fields)
        assert deserialize_message(data, BearingStatus) == expected
        assert read(data) == read(serialize_message(expected)) == (7, count, tuple(gains), 2.5)


@given(TEXTS, st.lists(NUMBERS, max_size=3))
def test_a_list_of_numbers_may_be_empty_and_a_cut_message_is_not_read(name, numbers):
    fields, read = {"name": name, "filter_state": numbers, "vehicle_speed": 1.5}, Reader(DrivingMode, "vehicle_speed")
    data = Writer(DrivingMode).serialized(7, **fields)
    assert deserialize_message(data, DrivingMode) == DrivingMode(header=header(7), **fields)
    assert read(data) == (7, 1.5)
    assert not any(read(data[:length]) for length in range(len(data)))


def test_a_field_that_the_message_lacks_is_an_error():
    with pytest.raises(KeyError, match="speed"):
        Writer(DrivingMode, speed=1.0)
