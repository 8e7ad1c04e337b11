"""What a rosbag2's metadata.yaml says, and which of a bag's topics are the IMU's and the speed's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flywheel_control.files.config import InputError, read_yaml
from flywheel_control.recording.message_fields import ODOMETRY_TYPE, SAMPLED_SPEED_TOPIC, SPEED_TOPIC, TWIST_TYPE

IMU_TYPE = "sensor_msgs/msg/Imu"
NO_SOURCE = "none"  # in the place of a topic or a column


def _read(folder: Path, pick: Callable[[Any], Any]) -> Any:
    """None if the file is missing or torn: a bag is whole without it."""
    try:
        return pick(read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"])
    except (InputError, ValueError, TypeError, KeyError):
        return None


def _listed(folder: Path, key: str, pick: Callable[[Any], Any]) -> list[Any]:
    return _read(folder, lambda bag: [pick(entry) for entry in bag[key]]) or []


def listed_end_ns(folder: Path) -> int | None:
    """When the bag's last message arrived."""
    return _read(
        folder, lambda bag: int(bag["starting_time"]["nanoseconds_since_epoch"]) + int(bag["duration"]["nanoseconds"])
    )


def listed_files(folder: Path) -> set[str]:
    return set(_listed(folder, "relative_file_paths", lambda name: Path(name).name.removesuffix(".zstd")))


def listed_topics(folder: Path) -> dict[str, str]:
    """The types of those that have messages."""
    topics = _listed(
        folder,
        "topics_with_message_count",
        lambda topic: (topic["topic_metadata"]["name"], topic["topic_metadata"]["type"], topic["message_count"]),
    )
    return {name: kind for name, kind, count in topics if count}


def choose_imu_topic(bag: Path, candidates: list[str], asked: str | None, option: str) -> str:
    """Beside imu/data, imu/data_raw is the same sensor before any filter."""
    if asked:
        chosen = [name for name in candidates if name.lstrip("/") == asked.lstrip("/")]
    else:
        chosen = [name for name in candidates if f"{name}_raw" not in candidates]
    if len(chosen) != 1:
        problem = f"has no IMU on {asked}" if asked else "has several IMUs"
        raise InputError(f"{bag}: {problem}. Choose one of {', '.join(sorted(candidates))} with {option}")
    return chosen[0]


def speed_topics(bag: Path, types: dict[str, str], asked: str | None, option: str) -> list[str]:
    """Those most likely to be the vehicle's speed. A TwistStamped of another name may be a command, as cmd_vel is."""
    usable = sorted(name for name, kind in types.items() if kind in (TWIST_TYPE, ODOMETRY_TYPE))
    if not asked:
        ours = (
            [name for name in usable if f"/{name}".endswith(f"/{end}")] for end in (SAMPLED_SPEED_TOPIC, SPEED_TOPIC)
        )
        return next(filter(None, ours), [name for name in usable if types[name] == ODOMETRY_TYPE])
    chosen = [name for name in usable if name.lstrip("/") == asked.lstrip("/")]
    if not chosen and asked.lower() != NO_SOURCE:
        raise InputError(
            f"{bag}: has no TwistStamped or Odometry on {asked}. Give {option} one of {', '.join([*usable, NO_SOURCE])}"
        )
    return chosen
