"""Each launch file's graph, checked and claimed, as a plan for the launcher."""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ament_index_python.packages import PackageNotFoundError, get_package_share_path

from flywheel_bringup.bench import Bench
from flywheel_bringup.graph import Graph, NodeSpec, environment
from flywheel_bringup.health import Health
from flywheel_bringup.own_control import chosen_rig, controller_copy
from flywheel_bringup.playable_bag import playable_bag, start_offset
from flywheel_bringup.recording import BagOptions
from flywheel_bringup.replay import (
    player_command,
    published_topic,
    recorded_imu_topic,
    recorded_speed_topic,
    replay_graph,
)
from flywheel_bringup.ros_launch.plan import LoopAccess, Plan, Process
from flywheel_bringup.ros_launch.settings import Settings
from flywheel_bringup.simulation import Simulation
from flywheel_control.core.gain_guard import is_acceptable
from flywheel_control.core.gain_region import SPEED_BANDS, describe_ranges
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.files.config import InputError
from flywheel_control.link.udp import Address
from flywheel_control.machine.axes import GAINS_SHAPE
from flywheel_control.runtime.layout import SharedMailbox
from flywheel_control.runtime.loop_memory import memory_path
from flywheel_control.runtime.processes import RESTART_PAUSE, Lifetime
from flywheel_control.units import RPM


def make_plan(launch_file: str, settings: Settings) -> Plan:
    _check_fixed_gains(settings, restarts=launch_file == "bench")
    return {"sim": _sim, "sim_rqt": _sim_with_rqt, "bench": _bench, "replay": _replay}[launch_file](settings)


def _sim(settings: Settings) -> Plan:
    simulation = Simulation.load(
        settings["scenario"], settings["rig"], settings.path("models"), settings.path("controller")
    )
    graph = simulation.graph(settings["loop"], settings.namespace, record=_record(settings), health=_health(settings))
    return _plan(graph, settings, ends_with="vehicle_sim")


def _sim_with_rqt(settings: Settings) -> Plan:
    if (rqt := shutil.which("rqt")) is None:
        raise InputError("rqt is not installed. `flywheel monitor` shows the same panel")
    try:
        perspective = get_package_share_path("flywheel_tools") / "flywheel.perspective"
    except PackageNotFoundError:
        raise InputError("the rqt panel is in flywheel_tools, which is not built or not sourced") from None
    plan = _sim(settings)
    # The panel needs our libraries, so rqt runs on our interpreter. Its cache of plugins may be older than ours.
    command = [sys.executable, rqt, "--force-discover", "--perspective-file", str(perspective)]
    panel = Process("rqt", [*command, "--ros-args", "-r", f"__ns:={plan.namespace}"], ends_graph=True)
    return replace(plan, processes=[*plan.processes, panel])


def bench_of(settings: Settings) -> Bench:
    return Bench(
        listen=Address.parse(settings.required("listen")),
        peer=Address.parse(settings.required("peer")),
        imu=settings.required("imu"),
        imu_topic=settings["imu_topic"],
        speed_topic=settings["speed_topic"],
        levitate=settings.switch("levitate"),
        rig=settings["rig"],
        controller=settings.path("controller"),
        models=settings.path("models"),
        namespace=settings.namespace,
        discovery=settings["discovery"],
        cpu=settings.whole_number("cpu"),
        black_box=settings.path("black_box") or Bench.black_box,
        black_box_mb=settings.number("black_box_mb"),
        record=_record(settings),
        health=_health(settings),
        fatigue_state=settings.path("fatigue_state"),
        motor_state=settings.path("motor_state"),
        battery_state=settings.path("battery_state"),
    )


def _bench(settings: Settings) -> Plan:
    bench = bench_of(settings)
    plan = _plan(bench.claim_graph(), settings)
    # A loop that dies during the stop is replaced, with the rig as it was at the start.
    given = {name: settings[name] for name in ("listen", "peer", "imu", "cpu", "black_box_mb")} | {
        "black_box": str(bench.black_box.resolve()),
        "rig": str(bench.rig_copy),
        "controller": str(controller_copy(bench.rig_copy)) if bench.controller else "",
    }
    landing = [sys.executable, "-m", f"{__package__}.planner", "land", json.dumps(given)]
    mailbox = SharedMailbox.dtype  # which ends the loop's file
    stop_flag = dict(mailbox.fields or {})["stop"][1] - mailbox.itemsize
    loop = LoopAccess(str(memory_path(bench.listen)), stop_flag, str(bench.ticket), landing)
    return replace(plan, loop=loop, restart_pause=RESTART_PAUSE)


def _replay(settings: Settings) -> Plan:
    imu_topic, speed_topic = settings["imu_topic"], settings["speed_topic"]
    if (rate := settings.number("rate")) <= 0:
        raise InputError(f"rate: expected a number above 0, found {settings['rate']}")
    if (bag := settings.path("bag")) is None:
        topics = published_topic("IMU topic", imu_topic), published_topic("speed topic", speed_topic)
        return _plan(_replay_graph(settings, *topics), settings, ends_with="rotor_sim")

    playable, types = playable_bag(bag)
    topics = recorded_imu_topic(bag, imu_topic, types), recorded_speed_topic(bag, speed_topic, types)
    if not (topics[1] or speed_topic):
        settings.notices.append(f"{bag}: no speed is played. If it has one, name that with speed_topic:=")
    graph, wait = _replay_graph(settings), _node(NodeSpec("graph_wait", {}, "flywheel_sim"), settings)
    loop, paused, skip = settings.switch("loop"), settings.switch("paused"), start_offset(playable, topics[0])
    command = player_command(playable, *topics, graph.namespace, rate, loop=loop, paused=paused, skip=skip)
    player = Process("player", command, starts_after=wait.name, ends_graph=True)
    return _plan(graph, settings, ends_with="rotor_sim", others=[wait, player])


def _replay_graph(settings: Settings, imu_topic: str = "", speed_topic: str = "") -> Graph:
    return replay_graph(
        settings["rig"],
        settings.path("models"),
        settings.namespace,
        settings["axes"],
        imu_topic,
        settings.optional_number("speed_rpm"),
        settings.path("controller"),
        speed_topic=speed_topic,
    )


def _record(settings: Settings) -> BagOptions:
    return BagOptions(settings.path("record"), settings.optional_number("record_mb"), settings.switch("record_all"))


def _health(settings: Settings) -> Health:
    return Health.parse(settings["health"], settings.path("health_models"))


def _plan(graph: Graph, settings: Settings, ends_with: str = "", others: Sequence[Process] = ()) -> Plan:
    nodes = [replace(_node(node, settings), ends_graph=node.name == ends_with) for node in graph.nodes]
    prefix = list(Lifetime.ENDS_WITH_OWNER.value)
    return Plan(graph.namespace, [*nodes, *others], environment(graph.discovery), prefix, notices=settings.notices)


def _node(node: NodeSpec, settings: Settings) -> Process:
    command = [sys.executable, "-m", node.module, "--ros-args", "--log-level", settings["log_level"]]
    return Process(node.name, command, node.parameters | settings.own_parameters.get(node.name, {}), node.remappings)


def _check_fixed_gains(settings: Settings, *, restarts: bool) -> None:
    """bearing_controller would end on gains that it refuses, and it may restart at any speed."""
    if not any(gains := settings.own_parameters.get("bearing_controller", {}).get("fixed_gains", ())):
        return
    place, rig = f"{settings['params_file']}: fixed_gains", chosen_rig(settings["rig"], settings.path("controller"))
    if rig.controller:
        raise InputError(f"{place}: a controller of your own has no such gains")
    region = admissible_region(rig)
    for speed in np.linspace(0, permitted_speed(rig), 2 * SPEED_BANDS) if restarts else [0.0]:
        if not is_acceptable(region, np.reshape(gains, GAINS_SHAPE), speed):
            raise InputError(
                f"{place}: outside the admissible gain region at {speed / RPM:.0f} r/min. {describe_ranges(region)}"
            )
