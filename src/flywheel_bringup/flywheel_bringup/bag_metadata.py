"""What a rosbag2's metadata.yaml says, and which of a bag's topics is the IMU's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flywheel_control.files.config import InputError, read_yaml

IMU_TYPE = "sensor_msgs/msg/Imu"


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
