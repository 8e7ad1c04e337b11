"""A real ROS node with which tests speak to a graph."""

import contextlib
import os
import signal

import rclpy
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from flywheel_bringup.graph import environment
from flywheel_control.nodes.messages import from_ns
from support import PATIENCE, started, wait_until


class Probe:
    def __init__(self, node, executor):
        self.node, self._executor = node, executor

    def collect(self, message_type, topic):
        """A list that fills with the topic's messages while the probe waits."""
        received = []
        self.node.create_subscription(message_type, topic, received.append, 1000)
        return received

    def publisher(self, message_type, topic):
        """Best-effort, as sensor drivers are."""
        publisher = self.node.create_publisher(
            message_type, topic, QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
        )
        self.wait_until(publisher.get_subscription_count, f"a subscriber to {topic}")
        return publisher

    def call(self, service_type, name, request=None):
        client = self.node.create_client(service_type, name)
        self.wait_until(client.service_is_ready, name)
        future = client.call_async(request or service_type.Request())
        self.wait_until(future.done, f"an answer from {name}")
        return future.result()

    def spin(self):
        """Until nothing is waiting. The executor takes one message from each topic, and then times out."""
        for _ in range(200):
            handled = 0
            with contextlib.suppress(TimeoutException):
                while True:
                    handler, *_ = self._executor.wait_for_ready_callbacks(timeout_sec=0)
                    handler()
                    handler.result()  # raises what the callback raised
                    handled += 1
            if not handled:
                return

    def wait_until(self, condition, what="the condition"):
        return wait_until(lambda: self.spin() or condition(), what)


@contextlib.contextmanager
def probe(namespace):
    context = rclpy.Context()
    rclpy.init(context=context, args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, executor = (
            rclpy.create_node("probe", namespace=namespace, context=context),
            SingleThreadedExecutor(context=context),
        )
        executor.add_node(node)
        yield Probe(node, executor)
    finally:
        node.destroy_node()
        context.try_shutdown()


@contextlib.contextmanager
def running_node(spec, namespace):
    with started(spec.program(namespace).command, env=os.environ | environment()) as process:
        yield process
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0


def imu_message(stamp_ns, sample, frame="base_link"):
    """As another driver would make it."""
    message = Imu(header=Header(stamp=from_ns(stamp_ns), frame_id=frame))
    force, rate = message.linear_acceleration, message.angular_velocity
    force.x, force.y, force.z, rate.x, rate.y, rate.z = sample.tolist()
    message.orientation_covariance[0] = -1
    return message
