"""sensor_msgs/Imu, to and from CDR."""

from collections.abc import Sequence

from sensor_msgs.msg import Imu

from flywheel_control.nodes.cdr import Reader, Writer
from flywheel_control.recording.message_fields import BODY_FRAME

ABSENT, UNKNOWN = (-1.0, *[0.0] * 8), (0.0,) * 9  # covariances


def imu_reader(*others: str) -> Reader:
    """Of the specific force, the angular rate, and any other fields."""
    return Reader(Imu, "linear_acceleration", "angular_velocity", *others)


class ImuWriter(Writer):
    """Of messages without an orientation."""

    def __init__(self, frame: str = BODY_FRAME) -> None:
        super().__init__(Imu, frame_id=frame, orientation=(0, 0, 0, 1), orientation_covariance=ABSENT)

    def __call__(self, stamp_ns: int, sample: Sequence[float]) -> bytes:
        return self.serialized(stamp_ns, linear_acceleration=sample[:3], angular_velocity=sample[3:])
