"""The vehicle's speed through the mode_classifier node, from another driver."""

import itertools

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from flywheel_bringup.graph import scheduling_nodes
from flywheel_control.imu.resampling import AT_REST, IMU_PERIOD_NS
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.nodes.messages import imu_message
from flywheel_msgs.msg import DrivingMode
from probe import probe, running_node
from support import RIG_FILE


def test_an_odometry_without_stamps_is_used_until_it_stops_and_the_diagnostics_say_so():
    classifier = next(node for node in scheduling_nodes(RIG_FILE, SHIPPED_MODELS) if node.name == "mode_classifier")
    rng, ticks = np.random.default_rng(0), itertools.count(1)
    with running_node(classifier, "/flywheel"), probe("/flywheel") as outside:
        modes, reports = outside.collect(DrivingMode, "driving_mode"), outside.collect(DiagnosticArray, "/diagnostics")
        imu = outside.publisher(Imu, "imu/data")

        def stand_until(diagnosis, odometry=None):
            def is_diagnosed():
                for _ in range(4):
                    imu.publish(
                        imu_message(next(ticks) * IMU_PERIOD_NS, AT_REST + rng.normal(0, [0.02] * 3 + [1e-3] * 3))
                    )
                if odometry:
                    odometry.publish(Odometry())
                return reports and modes and diagnosis == reports[-1].status[0].values[0].value

            outside.wait_until(is_diagnosed, diagnosis)
            return reports[-1].status[0].level

        assert stand_until("not in use: no reading has arrived") == DiagnosticStatus.OK
        assert not any(mode.has_vehicle_speed for mode in modes)
        assert stand_until("in use", outside.publisher(Odometry, "vehicle/speed")) == DiagnosticStatus.OK
        assert stand_until("not in use: its readings have stopped") == DiagnosticStatus.WARN
        outside.wait_until(lambda: any(mode.has_vehicle_speed for mode in modes) and not modes[-1].has_vehicle_speed)
