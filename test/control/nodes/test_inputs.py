"""Both ways of serving a node's subscriptions."""

import time

import pytest
import rclpy
from rclpy.impl import implementation_singleton
from rclpy.serialization import deserialize_message
from std_msgs.msg import Int32
from std_srvs.srv import Trigger

from flywheel_control.nodes.inputs import Inputs, WaitSetInputs, new_inputs
from support import wait_until


@pytest.fixture
def node():
    rclpy.init(args=[], context=(context := rclpy.Context()))
    yield (node := rclpy.create_node("listener", context=context))
    node.destroy_node()
    context.shutdown()


@pytest.mark.parametrize("kind", [Inputs, WaitSetInputs])
def test_messages_arrive_in_order_and_a_service_may_wait_for_more(node, kind):
    inputs, heard, recorded, started_ns = kind(node), [], [], time.time_ns()
    subscription = inputs.add(Int32, "numbers", lambda message: heard.append(message.data))
    inputs.add_serialized(Int32, "numbers", lambda time_ns, data: recorded.append((time_ns, data)))
    publisher = node.create_publisher(Int32, "numbers", 100)
    wait_until(lambda: publisher.get_subscription_count() == 2)
    for number in range(30):
        publisher.publish(Int32(data=number))
    wait_until(lambda: inputs.handle(0.01) or len(heard) == len(recorded) == 30)
    assert heard == [deserialize_message(data, Int32).data for _, data in recorded] == list(range(30))
    assert all(started_ns < time_ns < time.time_ns() for time_ns, _ in recorded)

    inputs.remove(subscription)
    node.create_service(Trigger, "ask", lambda *_: inputs.handle(0.001) or Trigger.Response(success=True))
    client = node.create_client(Trigger, "ask")
    wait_until(client.service_is_ready)
    reply = client.call_async(Trigger.Request())
    wait_until(lambda: inputs.serve() or reply.done())
    assert reply.result().success


def test_an_rclpy_with_other_private_bindings_gets_the_public_executor(node, monkeypatch):
    assert type(new_inputs(node)) is WaitSetInputs
    monkeypatch.setattr(implementation_singleton, "rclpy_implementation", object())
    assert type(new_inputs(node)) is Inputs
