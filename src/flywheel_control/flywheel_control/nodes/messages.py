"""Between ROS messages and the arrays that the algorithms use."""

import array
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from flywheel_control import link
from flywheel_control.compiled import Array
from flywheel_control.faults import labels
from flywheel_control.rig import GAINS_SHAPE, GROUPS, Rig
from flywheel_control.supervisor import State
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import BearingCommand, BearingGains, BearingStatus, Gains, RotorState

BODY_FRAME = "base_link"
_GAIN_FIELDS = [f"{group}_{term}" for group in GROUPS for term in "pd"]
_REQUEST_FIELDS = ("gains", "gains_with_imu", "gains_with_housing")  # by source


def to_ns(stamp: Time) -> int:
    return stamp.sec * NS_PER_S + stamp.nanosec


def from_ns(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(int(stamp_ns), NS_PER_S)
    return Time(sec=seconds % 2**31, nanosec=nanoseconds)  # a bench's clock may have any origin


def header(stamp_ns: int) -> Header:
    return Header(stamp=from_ns(stamp_ns), frame_id=BODY_FRAME)


def imu_sample(message: Imu) -> Array:
    force, rate = message.linear_acceleration, message.angular_velocity
    return np.array([force.x, force.y, force.z, rate.x, rate.y, rate.z])


def imu_message(stamp_ns: int, sample: Array, reused: Imu | None = None) -> Imu:
    """Filling in a message that has already been published is several times quicker than making one."""
    message = reused or Imu()
    message.header.stamp, message.header.frame_id = from_ns(stamp_ns), BODY_FRAME
    force, rate = message.linear_acceleration, message.angular_velocity
    force.x, force.y, force.z, rate.x, rate.y, rate.z = sample.tolist()
    message.orientation_covariance[0] = -1  # no orientation
    return message


def gains_array(message: Gains) -> Array:
    return np.array([getattr(message, field) for field in _GAIN_FIELDS]).reshape(GAINS_SHAPE)


def gains_message(gains: Array) -> Gains:
    return Gains(**dict(zip(_GAIN_FIELDS, gains.ravel().tolist(), strict=True)))


def requested_gains(message: BearingGains) -> Array:
    """[source, group, term]"""
    gains = np.array([gains_array(getattr(message, field)) for field in _REQUEST_FIELDS])
    return np.where(gains.any(axis=(1, 2), keepdims=True), gains, gains[0])


def request_message(gains: Array, **others: Any) -> BearingGains:
    return BearingGains(**dict(zip(_REQUEST_FIELDS, map(gains_message, gains), strict=True)), **others)


def status_message(samples: Array, rig: Rig) -> BearingStatus:
    """All of a status that the samples themselves tell."""
    frames, newest = samples["frame"], samples[-1]
    with np.errstate(invalid="ignore"):  # frames may hold anything
        displacement = frames["displacement"][~samples["held"]] - rig.displacement_sensor.centre_m
        currents = np.nan_to_num(frames["current"].astype(float), posinf=0, neginf=0)
    squares = np.add.reduceat(displacement**2, [0, 2, 4], axis=1)
    return BearingStatus(
        header=header(frames["time_ns"][-1]),
        state=int(newest["state"]),
        state_name=State(newest["state"]).label,
        spin_permit=bool(newest["command"]["flag_bits"] & link.SPIN_PERMIT),
        faults=labels(newest["latched_faults"]),
        rotor_speed=float(newest["speed"]),
        offset=math.sqrt(squares.max(initial=0, where=np.isfinite(squares))),
        peak_current=float(np.abs(currents).max()),
        loss=float(rig.amplifier.coil_resistance_ohm * (currents**2).sum() / len(samples)),
        gains=gains_message(newest["gains"]),
        fallback=bool(newest["fallback"]),
        feedforward=int(newest["source"]),
        feedforward_gain=np.array(newest["feedforward_gain"]),
    )


def rotor_state_message(frames: Array) -> RotorState:
    return _fill_block(RotorState(header=header(frames["time_ns"][-1])), frames)


def command_message(samples: Array) -> BearingCommand:
    return _fill_block(BearingCommand(header=header(samples["frame"]["time_ns"][-1])), samples["command"])


def sensor_frames(message: RotorState) -> Array:
    return _read_block(message, link.SENSOR_FRAME, link.SENSOR_MAGIC)


def command_frames(message: BearingCommand) -> Array:
    return _read_block(message, link.COMMAND_FRAME, link.COMMAND_MAGIC)


def _fields(dtype: np.dtype) -> list[str]:
    return [name for name in dtype.names or () if name != "magic"]


def _fill_block(message: Any, frames: Array) -> Any:
    for name in _fields(frames.dtype):
        setattr(message, name, array.array(getattr(message, name).typecode, frames[name].tobytes()))
    return message


def _read_block(message: Any, dtype: np.dtype, magic: int) -> Array:
    """An empty array in the message stands for zeros. Raises ValueError if one has any other wrong length."""
    frames = np.zeros(len(message.sequence), dtype)
    frames["magic"] = magic
    for name in _fields(dtype):
        values, column = getattr(message, name), frames[name]
        if len(values) == column.size:
            column[...] = np.asarray(values).reshape(column.shape)
        elif len(values) or name in ("time_ns", "displacement"):
            raise ValueError(f"{name} has {len(values)} values for {len(frames)} samples; expected {column.size}")
    return frames
