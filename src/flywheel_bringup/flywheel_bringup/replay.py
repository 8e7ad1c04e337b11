"""The graph under a recording that is being played: the scheduling nodes, and the loop on a simulated rotor."""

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


def recorded_imu_topic(bag: Path, asked: str) -> str:
    if not bag.exists():
        raise InputError(f"{bag}: no such bag")
    topics = [name for name, kind in listed_topics(bag).items() if kind == IMU_TYPE]
    if topics:
        return choose_imu_topic(bag, topics, asked, "imu_topic:=")
    if not asked:
        raise InputError(f"{bag}: no metadata.yaml that lists a sensor_msgs/Imu topic. Give it with imu_topic:=")
    return check_ros_name("IMU topic", asked)


def recorded_speed_topic(bag: Path, asked: str) -> str:
    """Empty if there is none, or if it is not clear which."""
    if not (types := listed_topics(bag)) and asked.lower() not in ("", NO_SOURCE):
        return check_ros_name("speed topic", asked)
    topics = speed_topics(bag, types, asked, "speed_topic:=")
    return topics[0] if len(topics) == 1 else ""


def player_command(
    bag: Path, imu_topic: str, speed_topic: str, namespace: str, rate: float, *, loop: bool, paused: bool
) -> list[str]:
    """Only these two are played, and into our namespace: the rest of a bench's bag would speak for a live rotor."""
    played = {imu_topic: "imu/data_raw", **({speed_topic: SPEED_TOPIC} if speed_topic else {})}
    switches = [*["--loop"] * loop, *["--start-paused"] * paused]
    remappings = [*(f"{old}:={namespace}/{new}" for old, new in played.items()), f"__ns:={namespace}"]
    # The delay is for the nodes to discover the player.
    options = ["--rate", str(rate), "--delay", "1", *switches, "--topics", *played, "--remap", *remappings]
    return ["ros2", "bag", "play", str(bag.resolve()), *options]
