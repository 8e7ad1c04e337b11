"""A subscription to vehicle/speed, in whichever type its publisher has."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.subscription import Subscription

from flywheel_control.nodes.base import FlywheelNode
from flywheel_control.recording.message_fields import ODOMETRY_TYPE, SPEED_TOPIC, TWIST_TYPE, speed_reading

_TYPES = {TWIST_TYPE: TwistStamped, ODOMETRY_TYPE: Odometry}


class SpeedInput:
    """A node can subscribe to a topic in only one type, so it has to look at the graph from time to time."""

    def __init__(self, node: FlywheelNode, subscribe: Callable[[type, str], Subscription]) -> None:
        self._node, self._subscribe = node, subscribe
        self.topic = node.resolve_topic_name(SPEED_TOPIC)
        self.is_remapped = self.topic != node.resolve_topic_name(SPEED_TOPIC, only_expand=True)
        self.wrong_type: str | None = None
        # A guess on the vehicle's own topic would give it two types, which `ros2 bag record` refuses.
        self._subscription = None if self.is_remapped else subscribe(TwistStamped, SPEED_TOPIC)
        node.periodic.append(self._follow_publisher)

    @classmethod
    def of_readings(cls, node: FlywheelNode, take: Callable[[int, float], None]) -> "SpeedInput":
        """`take` gets each stamp (ns) and speed."""

        def on_message(message: Any) -> None:
            take(*speed_reading(message))

        return cls(node, lambda kind, topic: node.inputs.add(kind, topic, on_message, wakes=False))

    def _follow_publisher(self) -> None:
        offered = sorted({each.topic_type for each in self._node.get_publishers_info_by_topic(self.topic)})
        usable = [_TYPES[name] for name in offered if name in _TYPES]
        self.wrong_type = offered[0] if offered and not usable else None
        if usable and not (self._subscription and self._subscription.msg_type in usable):
            if self._subscription:
                self._node.inputs.remove(self._subscription)
            self._subscription = self._subscribe(usable[0], SPEED_TOPIC)
