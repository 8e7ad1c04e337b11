"""Makes ROS messages from the arrays that the algorithms use."""

import array
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped
from std_msgs.msg import Header

from flywheel_control.machine.axes import GAIN_NAMES
from flywheel_control.machine.rig import Rig
from flywheel_control.nodes.cdr import Writer, stamp_fields
from flywheel_control.recording.message_fields import BODY_FRAME, INPUT_FLAGS, block_fields
from flywheel_control.records import Array
from flywheel_msgs.msg import BearingCommand, BearingInputs, Gains, RotorState, TakenImu

_twist = Writer(TwistStamped)


def from_ns(stamp_ns: int) -> Time:
    seconds, nanoseconds = stamp_fields(stamp_ns)
    return Time(sec=seconds, nanosec=nanoseconds)


def header(stamp_ns: int) -> Header:
    return Header(stamp=from_ns(stamp_ns), frame_id=BODY_FRAME)


def speed_bytes(stamp_ns: int, speed: float) -> bytes:
    return _twist.serialized(stamp_ns, twist=(speed, 0, 0, 0, 0, 0))


def vehicle_speed_fields(speed: float) -> dict[str, Any]:
    """Of a DrivingMode or a BearingGains."""
    is_known = not math.isnan(speed)
    return {"has_vehicle_speed": is_known, "vehicle_speed": speed if is_known else 0.0}


def gains_message(gains: Array) -> Gains:
    return Gains(**dict(zip(GAIN_NAMES, gains.ravel().tolist(), strict=True)))


def rotor_state_message(frames: Array) -> RotorState:
    return _fill_block(RotorState(header=header(frames["time_ns"][-1])), frames)


def command_message(samples: Array) -> BearingCommand:
    return _fill_block(BearingCommand(header=header(samples["frame"]["time_ns"][-1])), samples["command"])


def inputs_message(samples: Array, first_sample: int, rig: Rig) -> BearingInputs:
    message = BearingInputs(
        header=header(samples["frame"]["time_ns"][-1]),
        rig=rig.name,
        first_sample=first_sample,
        gains=[gains_message(gains) for request in samples["requested"][samples["took_gains"]] for gains in request],
        imu=[
            TakenImu(
                sample=taken["imu"].copy(), stamp_ns=int(taken["imu_stamp_ns"]), age=float(taken["imu_posted_age"])
            )
            for taken in samples[samples["took_imu"]]
        ],
    )
    flag_bits = np.packbits([samples[name] for name in INPUT_FLAGS], axis=0, bitorder="little")
    return _fill(message, flag_bits=flag_bits, request=samples["request"])


def _fill_block(message: Any, frames: Array) -> Any:
    return _fill(message, **{name: frames[name] for name in block_fields(frames.dtype)})


def _fill(message: Any, **arrays: Array) -> Any:
    for name, values in arrays.items():
        setattr(message, name, array.array(getattr(message, name).typecode, values.tobytes()))
    return message
