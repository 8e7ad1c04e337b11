"""The live graph against hardware. However the launch is ended, short of SIGKILL, the rotor spins down and lands."""

import atexit
import signal
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnShutdown

from flywheel_bringup.bench import Bench
from flywheel_bringup.graph import BENCH_NAMESPACE
from flywheel_bringup.health import Health
from flywheel_bringup.launching import (
    BOOLEANS,
    bag_options,
    common_arguments,
    launch_actions,
    optional_node_arguments,
    optional_path,
)
from flywheel_control.link.udp import Address
from flywheel_control.runtime.discovery import DISCOVERY_RANGES
from flywheel_control.runtime.processes import RESTART_PAUSE


def _start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    bench = Bench(
        listen=Address.parse(given["listen"]),
        peer=Address.parse(given["peer"]),
        imu=given["imu"],
        imu_topic=given["imu_topic"],
        speed_topic=given["speed_topic"],
        levitate=given["levitate"].lower() == "true",
        rig=given["rig"],
        controller=optional_path(given["controller"]),
        models=optional_path(given["models"]),
        namespace=given["namespace"],
        discovery=given["discovery"],
        cpu=int(given["cpu"]),
        black_box=Path(given["black_box"]),
        black_box_mb=float(given["black_box_mb"]),
        record=bag_options(given),
        health=Health.parse(given["health"], optional_path(given["health_models"])),
        fatigue_state=optional_path(given["fatigue_state"]),
        motor_state=optional_path(given["motor_state"]),
        battery_state=optional_path(given["battery_state"]),
    )
    graph = bench.claim_graph()

    def request_stop(*_: object) -> None:
        bench.request_stop()

    def on_closed_terminal(*_: object) -> None:
        bench.request_stop()
        signal.raise_signal(signal.SIGINT)

    # The stop comes from this process, since a node that ends may only be restarting. Launch emits no event for signals
    # other than SIGINT.
    for number in (signal.SIGTERM, signal.SIGQUIT):
        signal.signal(number, request_stop)
    signal.signal(signal.SIGHUP, on_closed_terminal)
    atexit.register(bench.stop)
    actions = launch_actions(graph, given["log_level"], restart_pause=RESTART_PAUSE)
    return [RegisterEventHandler(OnShutdown(on_shutdown=request_stop)), *actions]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("listen", description="HOST:PORT on which the loop takes sensor frames."),
            DeclareLaunchArgument("peer", description="HOST:PORT from which the bench sends. Others are ignored."),
            DeclareLaunchArgument("imu", description="link, topic, or the serial device of a WT901."),
            DeclareLaunchArgument(
                "imu_topic", default_value=Bench.imu_topic, description="With imu:=topic, the other driver's topic."
            ),
            DeclareLaunchArgument(
                "speed_topic",
                default_value=Bench.speed_topic,
                description="The vehicle's speed, if it has one: a TwistStamped or an Odometry.",
            ),
            DeclareLaunchArgument(
                "levitate",
                default_value="false",
                choices=BOOLEANS,
                description="Lift the rotor off without waiting for the levitate service.",
            ),
            DeclareLaunchArgument(
                "discovery",
                default_value=Bench.discovery,
                choices=list(DISCOVERY_RANGES),
                description="With subnet, anyone on the network can watch, and can call the services.",
            ),
            DeclareLaunchArgument("cpu", default_value="-1", description="The core for the loop, or -1 for any."),
            DeclareLaunchArgument(
                "black_box", default_value=str(Bench.black_box), description="Folder of the event log and fault bags."
            ),
            DeclareLaunchArgument(
                "black_box_mb", default_value=str(Bench.black_box_mb), description="Their disk budget, in MB."
            ),
            *optional_node_arguments(),
            *(
                DeclareLaunchArgument(name, default_value="", description="Empty for a file named after the rig.")
                for name in ("motor_state", "battery_state", "fatigue_state")
            ),
            *common_arguments(BENCH_NAMESPACE),
            OpaqueFunction(function=_start),
        ]
    )
