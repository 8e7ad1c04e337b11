"""Makes ROS messages from the arrays that the algorithms use."""

import array
import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from flywheel_control.core.faults import labels
from flywheel_control.core.sample_summary import summarise
from flywheel_control.core.supervisor import State
from flywheel_control.link.frames import SPIN_PERMIT
from flywheel_control.machine.axes import AXIAL_CHANNEL, GAIN_NAMES
from flywheel_control.machine.rig import Rig
from flywheel_control.recording.message_fields import BODY_FRAME, INPUT_FLAGS, REQUEST_FIELDS, block_fields
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import BearingCommand, BearingGains, BearingInputs, BearingStatus, Gains, RotorState, TakenImu


def from_ns(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(int(stamp_ns), NS_PER_S)
    return Time(sec=seconds % 2**31, nanosec=nanoseconds)  # a bench's clock may have any origin


def header(stamp_ns: int) -> Header:
    return Header(stamp=from_ns(stamp_ns), frame_id=BODY_FRAME)


def imu_message(stamp_ns: int, sample: Array, reused: Imu | None = None, frame: str = BODY_FRAME) -> Imu:
    """Filling in a message that has already been published is several times quicker than making one."""
    message = reused or Imu()
    message.header.stamp, message.header.frame_id = from_ns(stamp_ns), frame
    force, rate = message.linear_acceleration, message.angular_velocity
    force.x, force.y, force.z, rate.x, rate.y, rate.z = sample.tolist()
    message.orientation_covariance[0] = -1  # no orientation
    return message


def speed_message(stamp_ns: int, speed: float, reused: TwistStamped | None = None) -> TwistStamped:
    message = reused or TwistStamped()
    message.header.stamp, message.header.frame_id = from_ns(stamp_ns), BODY_FRAME
    message.twist.linear.x = float(speed)
    return message


def vehicle_speed_fields(speed: float) -> dict[str, Any]:
    """Of a DrivingMode or a BearingGains."""
    return {} if math.isnan(speed) else {"has_vehicle_speed": True, "vehicle_speed": speed}


def gains_message(gains: Array) -> Gains:
    return Gains(**dict(zip(GAIN_NAMES, gains.ravel().tolist(), strict=True)))


def request_message(gains: Array, **others: Any) -> BearingGains:
    return BearingGains(**dict(zip(REQUEST_FIELDS, map(gains_message, gains), strict=True)), **others)


def status_message(samples: Array, rig: Rig) -> BearingStatus:
    """All of a status that the samples themselves tell."""
    frames, newest, centre = samples["frame"], samples[-1], np.array(rig.displacement_sensor.centre_m, float)
    displacement, peak_current, square_current = summarise(samples, centre, np.array(rig.bias, float))
    return BearingStatus(
        header=header(frames["time_ns"][-1]),
        state=int(newest["state"]),
        state_name=State(newest["state"]).label,
        spin_permit=bool(newest["command"]["flag_bits"] & SPIN_PERMIT),
        faults=labels(newest["latched_faults"]),
        rotor_speed=float(newest["speed"]),
        stored_energy=rig.rotor.polar_inertia_kg_m2 * float(newest["speed"]) ** 2 / 2,
        permitted_speed=math.nan,  # not in the samples, so a black box's bag lacks it
        offset=displacement,
        peak_current=peak_current,
        loss=rig.amplifier.coil_resistance_ohm * square_current,
        gains=gains_message(newest["gains"]),
        fallback=bool(newest["fallback"]),
        feedforward=int(newest["source"]),
        feedforward_gain=np.array(newest["feedforward_gain"]),
        offset_limit=rig.offset_limit_m,
        clearance=[rig.radial_clearance, rig.clearances[AXIAL_CHANNEL]],
        sensor_centre=centre.astype(np.float32),
    )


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
