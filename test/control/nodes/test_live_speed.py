"""The vehicle's speed through the mode_classifier and gain_scheduler nodes."""

import itertools

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from flywheel_bringup.graph import scheduling_nodes
from flywheel_control.imu.resampling import AT_REST, IMU_PERIOD_NS
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.nodes.messages import header
from flywheel_control.recording.message_fields import to_ns
from flywheel_msgs.msg import BearingGains, BearingStatus, DrivingMode
from probe import imu_message, probe, running_node
from support import RIG_FILE

NODES = {node.name: node for node in scheduling_nodes(RIG_FILE, SHIPPED_MODELS)}
NOISE = np.repeat([0.02, 0.001], 3)


def test_an_odometry_without_stamps_is_used_until_it_stops_and_the_diagnostics_say_so():
    rng, ticks = np.random.default_rng(0), itertools.count(1)
    with running_node(NODES["mode_classifier"], "/flywheel"), probe("/flywheel") as outside:
        modes, reports = outside.collect(DrivingMode, "driving_mode"), outside.collect(DiagnosticArray, "/diagnostics")
        imu = outside.publisher(Imu, "imu/data")

        def stand_until(diagnosis, odometry=None):
            def is_diagnosed():
                for _ in range(4):
                    imu.publish(imu_message(next(ticks) * IMU_PERIOD_NS, AT_REST + rng.normal(0, NOISE)))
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


def test_the_scheduler_takes_the_speed_as_unknown_once_the_classifier_is_silent():
    rng, ticks, modes_ns = np.random.default_rng(0), itertools.count(1), []
    with running_node(NODES["gain_scheduler"], "/flywheel"), probe("/flywheel") as outside:
        requests = outside.collect(BearingGains, "bearing/gains")
        imu, mode = outside.publisher(Imu, "imu/data"), outside.publisher(DrivingMode, "driving_mode")
        status = outside.publisher(BearingStatus, "bearing/status")

        def has_lost_it():
            stamp_ns, had_it = next(ticks) * IMU_PERIOD_NS, any(each.has_vehicle_speed for each in requests)
            status.publish(BearingStatus(rotor_speed=314.0))
            imu.publish(imu_message(stamp_ns, AT_REST + rng.normal(0, NOISE)))
            if not had_it:
                modes_ns.append(stamp_ns)
                mode.publish(DrivingMode(header=header(stamp_ns), has_vehicle_speed=True, vehicle_speed=2.5))
            return had_it and not requests[-1].has_vehicle_speed

        outside.wait_until(has_lost_it)
    with_speed = [each for each in requests if each.has_vehicle_speed]
    assert {each.vehicle_speed for each in with_speed} == {2.5}
    assert to_ns(with_speed[-1].header.stamp) - modes_ns[-1] < 500_000_000
