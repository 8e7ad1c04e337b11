"""The processor time that a node spends on a 200 Hz topic, with rclpy's executor and with our own wait set."""

import time

import rclpy
from sensor_msgs.msg import Imu

from flywheel_control.nodes.inputs import QUEUE_DEPTH, Inputs, WaitSetInputs

MESSAGES = 2000


def cost(kind: type[Inputs]) -> float:
    """Seconds for each message, in a node that has the usual parameter services."""
    node, heard, spent = rclpy.create_node(kind.__name__.lower()), [], 0.0
    inputs, publisher = kind(node), node.create_publisher(Imu, "~/imu", QUEUE_DEPTH)
    inputs.add(Imu, "~/imu", heard.append)
    for _ in range(MESSAGES):
        time.sleep(0.005)
        publisher.publish(Imu())
        start = time.thread_time()
        inputs.handle(0.1)
        spent += time.thread_time() - start
    node.destroy_node()
    return spent / len(heard)


def main() -> None:
    rclpy.init(args=[])
    public, ours = cost(Inputs), cost(WaitSetInputs)
    print(f"Executor: {public * 1e6:.0f} µs a message. Wait set: {ours * 1e6:.0f} µs. Ratio: {public / ours:.1f}.")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
