"""Reads our messages into arrays. It needs no ROS, so it serves both nodes and readers of bags."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from flywheel_control.link.frames import COMMAND_DTYPE, COMMAND_MAGIC, SENSOR_DTYPE, SENSOR_MAGIC
from flywheel_control.machine.axes import GAIN_NAMES, GAINS_SHAPE
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

BODY_FRAME, SENSOR_FRAME = "base_link", "imu_link"
SPEED_TOPIC = "vehicle/speed"
SAMPLED_SPEED_TOPIC = "vehicle/speed_sampled"  # what the classifier took with each sample of imu/data
PEAKS_TOPIC = "rotor/peaks"  # in a compact recording: the frames that it keeps between its whole stretches
TWIST_TYPE, ODOMETRY_TYPE = "geometry_msgs/msg/TwistStamped", "nav_msgs/msg/Odometry"
REQUEST_FIELDS = ("gains", "gains_with_imu", "gains_with_housing")  # by source
# The fields of a loop's sample that BearingInputs carries as bits, lowest first.
INPUT_FLAGS = ("overtaken", "stopping", "took_gains", "took_imu", "unrepeatable", "probing")


def to_ns(stamp: Any) -> int:
    return stamp.sec * NS_PER_S + stamp.nanosec


def imu_values(imu: Any) -> tuple[float, ...]:
    force, rate = imu.linear_acceleration, imu.angular_velocity
    return force.x, force.y, force.z, rate.x, rate.y, rate.z


def imu_reading(imu: Any) -> tuple[int, tuple[float, ...] | None, tuple[float, ...] | None]:
    """A driver's stamp, specific force and angular rate. None for a field that its covariance marks as absent."""
    values = imu_values(imu)
    force = None if imu.linear_acceleration_covariance[0] == -1 else values[:3]
    return to_ns(imu.header.stamp), force, None if imu.angular_velocity_covariance[0] == -1 else values[3:]


def speed_reading(message: Any) -> tuple[int, float]:
    """The stamp and the forward speed of a TwistStamped or an Odometry."""
    return to_ns(message.header.stamp), getattr(message.twist, "twist", message.twist).linear.x


def validated_speed(message: Any) -> float:
    """Of a DrivingMode or a BearingGains, or NaN. Those of release 0.4.0 lack the fields."""
    return message.vehicle_speed if getattr(message, "has_vehicle_speed", False) else math.nan


def gains_array(gains: Any) -> Array:
    return np.array([getattr(gains, field) for field in GAIN_NAMES]).reshape(GAINS_SHAPE)


def request_array(by_source: Sequence[Sequence[float]]) -> Array:
    """[source, group, term], from the six gains of each of `REQUEST_FIELDS`."""
    return np.array([gains if any(gains) else by_source[0] for gains in by_source]).reshape(-1, *GAINS_SHAPE)


def requested_gains(bearing_gains: Any) -> Array:
    return request_array([gains_array(getattr(bearing_gains, field)).ravel().tolist() for field in REQUEST_FIELDS])


def sensor_frames(rotor_state: Any) -> Array:
    return _read_block(rotor_state, SENSOR_DTYPE, SENSOR_MAGIC)


def command_frames(bearing_command: Any) -> Array:
    return _read_block(bearing_command, COMMAND_DTYPE, COMMAND_MAGIC)


def read_inputs(bearing_inputs: Any, samples: Array) -> None:
    """Into a block's samples. Raises ValueError if the lengths do not fit."""
    for bit, name in enumerate(INPUT_FLAGS):
        samples[name] = np.asarray(bearing_inputs.flag_bits) >> bit & 1
    samples["request"] = bearing_inputs.request
    gains = [gains_array(each) for each in bearing_inputs.gains]
    samples["requested"][samples["took_gains"]] = np.reshape(gains, (-1, len(REQUEST_FIELDS), *GAINS_SHAPE))
    for index, imu in zip(np.flatnonzero(samples["took_imu"]), bearing_inputs.imu, strict=True):
        samples["imu"][index], samples["imu_stamp_ns"][index], samples["imu_posted_age"][index] = (
            imu.sample,
            imu.stamp_ns,
            imu.age,
        )


def block_fields(dtype: np.dtype) -> list[str]:
    return [name for name in dtype.names or () if name != "magic"]


def _read_block(message: Any, dtype: np.dtype, magic: int) -> Array:
    """An empty array in the message stands for zeros. Raises ValueError if one has any other wrong length."""
    frames = np.zeros(len(message.sequence), dtype)
    frames["magic"] = magic
    for name in block_fields(dtype):
        values, column = getattr(message, name), frames[name]
        if len(values) == column.size:
            column[...] = np.asarray(values).reshape(column.shape)
        elif len(values) or name in ("time_ns", "displacement"):
            raise ValueError(f"{name} has {len(values)} values for {len(frames)} samples; expected {column.size}")
    return frames
