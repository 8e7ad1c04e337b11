"""The imu_ingest node, fed as a foreign driver would."""

import itertools

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Imu

from flywheel_bringup.graph import scheduling_nodes
from flywheel_control.imu.resampling import AT_REST, IMU_PERIOD_NS
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.recording.message_fields import imu_values
from probe import imu_message, probe, running_node
from support import RIG_FILE


def test_alternate_messages_with_a_gyroscope_in_degrees_come_out_whole_and_in_si_units():
    ingest = next(node for node in scheduling_nodes(RIG_FILE, SHIPPED_MODELS, None, None) if node.name == "imu_ingest")
    rng, ticks = np.random.default_rng(0), itertools.count(1)
    with running_node(ingest, "/flywheel"), probe("/flywheel") as outside:
        samples, diagnostics = outside.collect(Imu, "imu/data"), outside.collect(DiagnosticArray, "/diagnostics")
        raw = outside.publisher(Imu, "imu/data_raw")

        def is_named():
            tick, sample = next(ticks), AT_REST + rng.normal(0, np.repeat([0.01, 0.1], 3))
            sample.reshape(2, 3)[tick % 2] = 42
            message = imu_message(tick * IMU_PERIOD_NS, sample)
            (message.angular_velocity_covariance if tick % 2 else message.linear_acceleration_covariance)[0] = -1
            raw.publish(message)
            return len(samples) > 200 and any("deg/s" in each.message for array in diagnostics for each in array.status)

        outside.wait_until(is_named, "the diagnosis")
    errors = np.abs([imu_values(sample) - AT_REST for sample in samples])
    assert errors.max() < 1 and np.median(errors[-100:, 3:]) < 0.005
