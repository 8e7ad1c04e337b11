"""sensor_msgs/Imu as it travels, in CDR. Making its Python objects would cost more than a node's own work."""

import struct
from typing import NamedTuple

from flywheel_control.recording.message_fields import BODY_FRAME
from flywheel_control.units import NS_PER_S

_PREAMBLE = 4  # bytes, from whose end the fields are aligned. The second is odd for little-endian.
_HEADERS = [struct.Struct(f"{order}iII") for order in "><"]  # the stamp, and the length of the frame's name
# The orientation, the angular rate and the specific force, each with the first entry of its covariance.
_BODIES = [struct.Struct(f"{order}4dd64x 4d64x 4d64x") for order in "><"]
_FRAME = f"{BODY_FRAME}\0".encode()
_ABSENT = -1.0


class ImuFields(NamedTuple):
    stamp_ns: int
    sample: tuple[float, ...]  # the specific force, then the angular rate
    has_force: bool
    has_rate: bool


def read_imu(data: bytes) -> ImuFields:
    order = data[1] & 1
    seconds, nanoseconds, length = _HEADERS[order].unpack_from(data, _PREAMBLE)
    body = _BODIES[order].unpack_from(data, _PREAMBLE + _aligned(_HEADERS[order].size + length))
    return ImuFields(seconds * NS_PER_S + nanoseconds, body[9:12] + body[5:8], body[12] != _ABSENT, body[8] != _ABSENT)


def imu_bytes(stamp_ns: int, sample: list[float], *, has_rate: bool = True) -> bytes:
    """In body axes, without an orientation."""
    seconds, nanoseconds = divmod(stamp_ns, NS_PER_S)
    header = _HEADERS[1].pack(seconds % 2**31, nanoseconds, len(_FRAME)) + _FRAME
    body = _BODIES[1].pack(0, 0, 0, 1, _ABSENT, *sample[3:], 0.0 if has_rate else _ABSENT, *sample[:3], 0.0)
    return b"\0\1\0\0" + header.ljust(_aligned(len(header)), b"\0") + body


def _aligned(offset: int) -> int:
    return -(-offset // 8) * 8
