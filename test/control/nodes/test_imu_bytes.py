"""Our own reading and writing of sensor_msgs/Imu, against rclpy's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import Imu

from flywheel_control.nodes.imu_bytes import imu_bytes, read_imu
from flywheel_control.nodes.messages import imu_message

STAMPS_NS = st.integers(0, 2**31 * 10**9 - 1)
SAMPLES = st.lists(st.floats(-1e6, 1e6), min_size=6, max_size=6)
TYPES = get_typestore(Stores.ROS2_JAZZY)


@given(STAMPS_NS, SAMPLES, st.text("abc_/é", max_size=20), st.booleans(), st.booleans())
def test_any_drivers_message_is_read_in_either_byte_order(stamp_ns, sample, frame, has_force, has_rate):
    message = imu_message(stamp_ns, np.array(sample), frame=frame)
    message.linear_acceleration_covariance[0] = 0.1 if has_force else -1
    message.angular_velocity_covariance[0] = 0.0 if has_rate else -1
    data, name = serialize_message(message), "sensor_msgs/msg/Imu"
    big_endian = bytes(TYPES.serialize_cdr(TYPES.deserialize_cdr(data, name), name, little_endian=False))
    assert read_imu(data) == read_imu(big_endian) == (stamp_ns, tuple(sample), has_force, has_rate)


@given(STAMPS_NS, SAMPLES, st.booleans())
def test_rclpy_reads_what_we_write(stamp_ns, sample, has_rate):
    expected = imu_message(stamp_ns, np.array(sample))
    expected.angular_velocity_covariance[0] = 0 if has_rate else -1
    assert deserialize_message(imu_bytes(stamp_ns, sample, has_rate=has_rate), Imu) == expected
