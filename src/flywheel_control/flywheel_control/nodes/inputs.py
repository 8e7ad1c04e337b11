"""A node's subscriptions, served by rclpy's executor or, where rclpy allows, by a wait set of our own.

The executor rebuilds its wait set, with every parameter service in it, for each message. benchmarks/executor.py shows
what that costs at our rates.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from rclpy.callback_groups import CallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from flywheel_control.nodes.cdr import Reader
from flywheel_control.units import NS_PER_S

QUEUE_DEPTH = 200  # enough for a node that is held up for a second
_RECORDER_DEPTH = 20 * QUEUE_DEPTH  # for a disk that hesitates
_MOST_SUBSCRIPTIONS, _MOST_SERVICES = 8, 16


class _Input(NamedTuple):
    handle: Any
    kind: type
    raw: bool
    callback: Callable[[Any, Any], None]
    wakes: bool
    depth: int


class Inputs:
    """With rclpy's public interface alone."""

    def __init__(self, node: Node) -> None:
        self._node, self._group = node, node.default_callback_group
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._subscriptions: dict[Subscription, _Input] = {}
        self._has_taken = self._is_serving = False

    def add(
        self, message_type: type, topic: str, callback: Callable[[Any], None], *, wakes: bool = True
    ) -> Subscription:
        """Topics are read in the order of adding. One that does not wake the node may wait until another does."""
        if wakes:
            return self._subscribe(message_type, topic, lambda message, _: callback(message), wakes=True, raw=False)

        def take(data: bytes, _: Any) -> None:  # most looks find nothing, and rclpy would make a message for each
            try:
                message = deserialize_message(data, message_type)
            except RuntimeError:  # one of another version, which rclpy would not pass on either
                return
            callback(message)

        return self._subscribe(message_type, topic, take, wakes=False, raw=True)

    def add_fields(
        self, read: Reader, topic: str, callback: Callable[..., None], *, wakes: bool = True
    ) -> Subscription:
        """Quicker: the callback gets the stamp (ns) and the reader's fields."""

        def take(data: bytes, _: Any) -> None:
            if fields := read(data):
                callback(*fields)

        return self._subscribe(read.message_type, topic, take, wakes=wakes, raw=True)

    def add_serialized(self, message_type: type, topic: str, callback: Callable[[int, bytes], None]) -> Subscription:
        """For a recorder: each message as it was sent, with the time (ns) of sending."""

        def take(data: bytes, info: Any) -> None:
            callback(info["source_timestamp"], data)

        return self._subscribe(message_type, topic, take, wakes=False, raw=True, depth=_RECORDER_DEPTH)

    def remove(self, subscription: Subscription) -> None:
        del self._subscriptions[subscription]
        self._node.destroy_subscription(subscription)

    def handle(self, timeout: float) -> None:
        """Wait for a message, then pass all that have arrived to their callbacks."""
        if self._is_serving:  # called from a service, inside the executor
            time.sleep(timeout)
            return
        for count in range(QUEUE_DEPTH):
            self._has_taken = False
            self.serve(0 if count else timeout)
            if not self._has_taken:
                break

    def serve(self, timeout: float = 0) -> None:
        """Run one callback that is ready, such as a service's."""
        self._is_serving = True
        try:
            self._executor.spin_once(timeout_sec=timeout)
        finally:
            self._is_serving = False

    def serve_requests(self) -> None:
        """The same, but it may leave what is neither a service's request nor its response."""
        self.serve()

    def _subscribe(
        self,
        kind: type,
        topic: str,
        callback: Callable[[Any, Any], None],
        wakes: bool,
        raw: bool,
        depth: int = QUEUE_DEPTH,
    ) -> Subscription:
        def take(message: Any, info: Any) -> None:
            self._has_taken = True
            callback(message, info)

        # A best-effort subscriber hears both kinds of publisher, and cannot hold one up by freezing.
        qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        subscription = self._node.create_subscription(
            kind, topic, cast(Any, take), qos, callback_group=self._group, raw=raw
        )
        self._subscriptions[subscription] = _Input(subscription.handle, kind, raw, callback, wakes, depth)
        return subscription


class _HiddenFromExecutor(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class WaitSetInputs(Inputs):
    """With rclpy's private bindings."""

    def __init__(self, node: Node) -> None:
        from rclpy.impl.implementation_singleton import rclpy_implementation

        self._wait_set = rclpy_implementation.WaitSet(_MOST_SUBSCRIPTIONS, 0, 0, 0, 0, 0, node.context.handle)
        self._request_set = rclpy_implementation.WaitSet(
            0, 1, 0, _MOST_SERVICES, _MOST_SERVICES, 0, node.context.handle
        )
        super().__init__(node)
        self._group = _HiddenFromExecutor()
        self._never = node.create_guard_condition(lambda: None, self._group)  # a wait set may not be empty
        self._wait_set.clear_entities()
        self._has_request()

    def serve_requests(self) -> None:
        if self._has_request():
            self.serve()

    def _has_request(self) -> bool:
        waiting = self._request_set
        waiting.clear_entities()
        waiting.add_guard_condition(self._never.handle)
        entries = [("service", waiting.add_service(each.handle)) for each in self._node.services]
        entries += [("client", waiting.add_client(each.handle)) for each in self._node.clients]
        waiting.wait(0)
        return any(waiting.is_ready(*entry) for entry in entries)

    def handle(self, timeout: float) -> None:
        wait_set, inputs, is_waking = self._wait_set, self._subscriptions.values(), False
        wait_set.clear_entities()
        for each in inputs:
            if each.wakes:
                wait_set.add_subscription(each.handle)
                is_waking = True
        if is_waking:
            wait_set.wait(round(timeout * NS_PER_S))
        elif timeout:
            time.sleep(timeout)
        for handle, kind, raw, callback, _, depth in inputs:
            for _ in range(depth):
                if (taken := handle.take_message(kind, raw)) is None:
                    break
                callback(*taken)


def new_inputs(node: Node) -> Inputs:
    """A system's rclpy is not pinned, so its private bindings may have changed."""
    try:
        return WaitSetInputs(node)
    except (ImportError, AttributeError, TypeError):
        return Inputs(node)
