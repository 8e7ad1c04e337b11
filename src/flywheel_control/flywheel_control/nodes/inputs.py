"""A node's subscriptions, waited on directly.

rclpy's executor rebuilds its wait set, with every parameter service in it, for each message. At our rates that alone
takes a third of the processor time of the whole graph.
"""

from collections.abc import Callable
from typing import Any, cast

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from flywheel_control.units import NS_PER_S

QUEUE_DEPTH = 200  # enough for a node that is held up for a second
_MOST_SUBSCRIPTIONS = 8

# A best-effort subscriber hears both kinds of publisher, and cannot hold one up by freezing.
_BEST_EFFORT = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
_DEEP = QoSProfile(depth=20 * QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)  # for a disk that hesitates


class _HiddenFromExecutor(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inputs:
    def __init__(self, node: Node) -> None:
        self._node, self._group = node, _HiddenFromExecutor()
        self._subscriptions: dict[Subscription, bool] = {}
        self._wait_set = rclpy_implementation.WaitSet(_MOST_SUBSCRIPTIONS, 1, 0, 0, 0, 0, node.context.handle)
        self._never = node.create_guard_condition(lambda: None, self._group)  # a wait set may not be empty

    def add(
        self, message_type: type, topic: str, callback: Callable[[Any], None], *, wakes: bool = True
    ) -> Subscription:
        """Topics are read in the order of adding. One that does not wake the node is read when another does."""
        subscription = self._node.create_subscription(
            message_type, topic, callback, _BEST_EFFORT, callback_group=self._group
        )
        self._subscriptions[subscription] = wakes
        return subscription

    def add_serialized(self, message_type: type, topic: str, callback: Callable[[int, bytes], None]) -> None:
        """For a recorder: each message as it was sent, with the time (ns) of sending. It does not wake the node."""
        subscription = self._node.create_subscription(
            message_type, topic, cast(Any, callback), _DEEP, callback_group=self._group, raw=True
        )
        self._subscriptions[subscription] = False

    def remove(self, subscription: Subscription) -> None:
        del self._subscriptions[subscription]
        self._node.destroy_subscription(subscription)

    def handle(self, timeout: float) -> None:
        """Wait for a message, then pass all that have arrived to their callbacks."""
        self._wait_set.clear_entities()
        self._wait_set.add_guard_condition(self._never.handle)
        for subscription, wakes in self._subscriptions.items():
            if wakes:
                self._wait_set.add_subscription(subscription.handle)
        self._wait_set.wait(round(timeout * NS_PER_S))
        for subscription in self._subscriptions:
            for _ in range(subscription.qos_profile.depth):
                if (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)) is None:
                    break
                if subscription.raw:
                    subscription.callback(taken[1]["source_timestamp"], taken[0])
                else:
                    subscription.callback(taken[0])
