"""The graph under a recording that is being played: the scheduling nodes, and the loop on a simulated rotor."""

import re
from pathlib import Path

from flywheel_bringup.bag_metadata import IMU_TYPE, NO_SOURCE, choose_imu_topic, listed_topics, speed_topics
from flywheel_bringup.graph import Graph, NodeSpec, check_ros_name, checked_models, scheduling_nodes
from flywheel_bringup.own_control import check_control, chosen_rig, files_for_nodes
from flywheel_bringup.simulation import claim_simulated_namespace, simulated_loop
from flywheel_control.files.config import InputError
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_control.recording.message_fields import SPEED_TOPIC

REPLAY_NAMESPACE = "/replay"


def replay_graph(
    rig_name: str,
    models: Path | None,
    namespace: str = "",
    axes: str = "",
    imu_topic: str = "",
    speed_rpm: float | None = None,
    controller_file: Path | None = None,
    gains: str | None = None,
    speed_topic: str = "",
) -> Graph:
    rig, models = chosen_rig(rig_name, controller_file, gains), checked_models(models)
    check_control(rig)
    rig_file, own_control = files_for_nodes(rig, rig_name)
    if axes:
        try:
            body_from_sensor(axes)
        except ValueError as error:
            raise InputError(f"axes: {error}") from error
    topics = (
        imu_topic and check_ros_name("IMU topic", imu_topic),
        speed_topic and check_ros_name("speed topic", speed_topic),
    )
    bench, controller = simulated_loop(rig_file, "direct")
    del bench["loop"]
    nodes = (
        NodeSpec("rotor_sim", bench | ({} if speed_rpm is None else {"speed_rpm": float(speed_rpm)}), "flywheel_sim"),
        *scheduling_nodes(rig_file, models, axes, *topics),
        # The loop would get each sample no later than the rotor does, as no real IMU delivers it.
        NodeSpec("bearing_controller", controller | own_control | {"imu_feedforward": False}),
    )
    return Graph(claim_simulated_namespace(namespace, REPLAY_NAMESPACE), nodes)


def recorded_imu_topic(bag: Path, asked: str, types: dict[str, str]) -> str:
    """As the bag spells it. `types` is empty if its topics are unknown."""
    if topics := [name for name, kind in types.items() if kind == IMU_TYPE]:
        return choose_imu_topic(bag, topics, asked, "imu_topic:=")
    if types:
        raise InputError(f"{bag}: has no sensor_msgs/Imu message")
    if not asked:
        raise InputError(f"{bag}: its topics cannot be listed. Give the IMU's with imu_topic:=")
    return published_topic("IMU topic", asked)


def recorded_speed_topic(bag: Path, asked: str, types: dict[str, str] | None = None) -> str:
    """Empty if there is none, or if it is not clear which."""
    if not (types := types or listed_topics(bag)):
        return published_topic("speed topic", asked)
    topics = speed_topics(bag, types, asked, "speed_topic:=")
    return topics[0] if len(topics) == 1 else ""


def published_topic(what: str, asked: str) -> str:
    """The name under which a player publishes it. In our namespace, imu/data would be our own output."""
    return "" if asked.lower() in ("", NO_SOURCE) else "/" + check_ros_name(what, asked).lstrip("/")


def player_command(
    bag: Path,
    imu_topic: str,
    speed_topic: str,
    namespace: str,
    rate: float,
    *,
    loop: bool,
    paused: bool,
    skip: float = 0.0,
) -> list[str]:
    """Only these two are played, and into our namespace: the rest of a bench's bag would speak for a live rotor."""
    played = {imu_topic: "imu/data_raw", **({speed_topic: SPEED_TOPIC} if speed_topic else {})}
    if all(topic.startswith("/") for topic in played):
        choice = ["--topics", *played]
    else:  # the player would expand such a name in its namespace, and then miss it in the bag
        choice = ["--regex", f"^({'|'.join(map(re.escape, played))})$"]
    switches = [*["--loop"] * loop, *["--start-paused"] * paused, *["--start-offset", f"{skip:.3f}"] * (skip > 0)]
    remappings = [*(f"{old}:={namespace}/{new}" for old, new in played.items()), f"__ns:={namespace}"]
    # The delay is for the nodes to discover the player.
    options = ["--rate", str(rate), "--delay", "1", *switches, *choice, "--remap", *remappings]
    return ["ros2", "bag", "play", str(bag.resolve()), *options]
