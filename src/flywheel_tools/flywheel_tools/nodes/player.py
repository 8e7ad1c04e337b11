"""Publishes a recording's IMU samples and speeds at their own pace, where `ros2 bag play` is not installed."""

import math
import time
from collections.abc import Callable, Iterable

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from sensor_msgs.msg import Imu

from flywheel_control.imu.resampling import IMU_PERIOD_NS, LONGEST_GAP_NS
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_control.nodes.inputs import QUEUE_DEPTH
from flywheel_control.nodes.messages import speed_bytes
from flywheel_control.recording.message_fields import SENSOR_FRAME, SPEED_TOPIC
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

_PROGRESS_PERIOD = 0.2  # s


class Player:
    def __init__(self, node: Node, rate: float) -> None:
        self._publisher, self._rate = node.create_publisher(Imu, "imu/data_raw", QUEUE_DEPTH), rate
        self._imu_bytes = ImuWriter(SENSOR_FRAME)
        self._speed = node.create_publisher(TwistStamped, SPEED_TOPIC, QUEUE_DEPTH)
        self._speed_tick: int | None = None  # None until the recording has had a speed

    @property
    def is_heard(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def play(self, blocks: Iterable[tuple[Array, Array, Array]], on_progress: Callable[[float], None]) -> None:
        """Gaps are cut short. `on_progress` gets the seconds played."""
        played, due, progress_due, last_ns = 0.0, time.monotonic(), 0.0, None
        for stamps_ns, samples, speeds in blocks:
            steps = np.diff(stamps_ns, prepend=stamps_ns[0] if last_ns is None else last_ns).clip(0, LONGEST_GAP_NS)
            last_ns = stamps_ns[-1]
            rows = zip(stamps_ns.tolist(), (steps / NS_PER_S).tolist(), samples, speeds.tolist(), strict=True)
            for stamp_ns, step, sample, speed in rows:
                # After a stall it carries on from there, since a burst would overflow the nodes' queues.
                played, due = played + step, max(due + step / self._rate, time.monotonic() - 0.02)
                time.sleep(max(due - time.monotonic(), 0))
                self._publish_speed(stamp_ns, speed)
                self._publisher.publish(self._imu_bytes(stamp_ns, sample.tolist()))
                if due >= progress_due:
                    progress_due = due + _PROGRESS_PERIOD
                    on_progress(played)

    def _publish_speed(self, stamp_ns: int, speed: float) -> None:
        """No more often than the classifier takes one, and stamped to count for this very sample."""
        tick = stamp_ns // IMU_PERIOD_NS
        if tick != self._speed_tick and not (self._speed_tick is None and math.isnan(speed)):
            self._speed_tick = tick
            self._speed.publish(speed_bytes(stamp_ns - 1, speed))
