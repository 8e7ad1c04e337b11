"""The arguments of each launch file."""

from typing import NamedTuple

_BOOLEANS = ("true", "false")


class Argument(NamedTuple):
    description: str
    default: str = ""
    choices: tuple[str, ...] = ()  # in any letter case


def _common(default_namespace: str) -> dict[str, Argument]:
    return {
        "rig": Argument("A shipped rig's name, or a rig file.", "reference"),
        "controller": Argument("A state-space controller of your own, as .npz or .mat."),
        "models": Argument("A folder from `flywheel train`. Empty for the shipped models."),
        "params_file": Argument("The nodes' parameters, as in config/params.yaml. An argument wins over the file."),
        "namespace": Argument(
            f"Empty for {default_namespace}, or {default_namespace}_2 and so on while that is in use."
        ),
        "log_level": Argument("The least severe messages to show.", "info", ("debug", "info", "warn", "error")),
    }


_OPTIONAL_NODES = {
    "record": Argument("A new folder, to record a rosbag2 into."),
    "record_mb": Argument("Its disk budget, in MB. Empty for the default."),
    "record_all": Argument("Record every one of the loop's samples.", "false", _BOOLEANS),
    "health": Argument("all, none, or some of motor,battery,fatigue.", "none"),
    "health_models": Argument("A folder from `flywheel train --health`."),
}

_SIM = {
    "scenario": Argument("bump, turn, ramp, brake, tour, city, table, or a scenario file.", "tour"),
    "loop": Argument("Whether samples travel over the bench link or over topics.", "direct", ("direct", "topics")),
    **_OPTIONAL_NODES,
    **_common("sim"),
}

_BENCH = {
    "listen": Argument("HOST:PORT on which the loop takes sensor frames. Required, here or in params_file."),
    "peer": Argument("HOST:PORT from which the bench sends. Required, here or in params_file."),
    "imu": Argument("link, topic, or the serial device of a WT901. Required, unless params_file has the device."),
    "imu_topic": Argument("With imu:=topic, the other driver's topic.", "imu/data_raw"),
    "speed_topic": Argument("The vehicle's speed, if it has one: a TwistStamped or an Odometry.", "vehicle/speed"),
    "levitate": Argument("Lift the rotor off without waiting for the levitate service.", "false", _BOOLEANS),
    "discovery": Argument(
        "With subnet, anyone on the network can watch, and can call the services.", "localhost", ("localhost", "subnet")
    ),
    "cpu": Argument("The core for the loop, or -1 for any.", "-1"),
    "black_box": Argument("Folder of the event log and fault bags. Empty for ~/.local/state/flywheel."),
    "black_box_mb": Argument("Their disk budget, in MB.", "500"),
    **_OPTIONAL_NODES,
    "motor_state": Argument("Keeps the motor's heat. Empty for a file named after the rig."),
    "battery_state": Argument("Keeps what is learnt of the battery. Empty for a file named after the rig."),
    "fatigue_state": Argument("Keeps the mount's damage. Empty for a file named after the rig."),
    **_common("flywheel"),
}

_REPLAY = {
    "bag": Argument("The bag to play: a folder, an .mcap file or a .db3 file. Empty to play it yourself."),
    "imu_topic": Argument("The recorded IMU's topic. Empty to find it by its type."),
    "speed_topic": Argument("The vehicle's speed, or none. Empty to find it."),
    "axes": Argument("Where the IMU's x, y and z point. Empty for the rig file's."),
    "rate": Argument("How many times faster than it was recorded.", "1.0"),
    "loop": Argument("Play again and again.", "false", _BOOLEANS),
    "paused": Argument("Wait for rosbag2_player/resume.", "false", _BOOLEANS),
    "speed_rpm": Argument("The rotor's. Empty for the nominal."),
    **_common("replay"),
}

ARGUMENTS = {"sim": _SIM, "sim_rqt": _SIM, "bench": _BENCH, "replay": _REPLAY}
