"""What a rosbag2's metadata.yaml says, and which of a bag's topics is the IMU's."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from flywheel_control.config import InputError

IMU_TYPE = "sensor_msgs/msg/Imu"


def _listed(folder: Path, key: str, pick: Any) -> list[Any]:
    """Nothing if the file is missing or torn: a bag is whole without it."""
    try:
        information = YAML(typ="safe").load(folder / "metadata.yaml")["rosbag2_bagfile_information"]
        return [pick(entry) for entry in information[key]]
    except (OSError, YAMLError, ValueError, TypeError, KeyError):
        return []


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
