"""The metadata.yaml of a bag that we write. Beside rosbag2's keys, it has each file's count for each topic."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from flywheel_control.files.config import InputError, read_yaml
from flywheel_control.files.sync import replacing, sync

METADATA = "metadata.yaml"


class ListedFile(NamedTuple):
    name: str
    first_ns: int
    last_ns: int
    counts: dict[str, int]  # by topic


def read_listing(folder: Path) -> tuple[list[ListedFile], dict[str, str]]:
    """The files, and each topic's type. Both are empty if the folder holds no bag."""
    if not (folder / METADATA).exists():
        return [], {}
    try:
        bag = read_yaml(folder / METADATA)["rosbag2_bagfile_information"]
        files = []
        for file in bag["files"]:
            first_ns = file["starting_time"]["nanoseconds_since_epoch"]
            last_ns = first_ns + file["duration"]["nanoseconds"]
            files.append(ListedFile(Path(file["path"]).name, first_ns, last_ns, dict(file["topic_message_counts"])))
        topics = [each["topic_metadata"] for each in bag["topics_with_message_count"]]
        return files, {topic["name"]: topic["type"] for topic in topics}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: holds a bag of another recorder; choose another name to record to") from error


def write_listing(folder: Path, files: list[ListedFile], types: dict[str, str]) -> None:
    """In one step, which outlasts a power cut."""
    counts = Counter[str]()
    for file in files:
        counts.update(file.counts)
    topics = [
        {
            "topic_metadata": {
                "name": topic,
                "type": types[topic],
                "serialization_format": "cdr",
                "offered_qos_profiles": "",
            },
            "message_count": count,
        }
        for topic, count in counts.items()
    ]
    information = {
        "version": 5,
        "storage_identifier": "mcap",
        **_extent(files),
        "topics_with_message_count": topics,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name for file in files],
        "files": [{"path": file.name, **_extent([file]), "topic_message_counts": file.counts} for file in files],
    }
    # JSON is YAML too, and is written many times faster. A recorder does this twice a second.
    text = json.dumps({"rosbag2_bagfile_information": information}, indent=1, ensure_ascii=False)
    with replacing(folder / METADATA, folder / ".metadata.unfinished") as unfinished:
        unfinished.write_text(f"{text}\n", encoding="utf-8")
    for each in (folder, folder.parent):
        sync(each)


def _extent(files: list[ListedFile]) -> dict[str, Any]:
    first_ns = min(file.first_ns for file in files)
    return {
        "starting_time": {"nanoseconds_since_epoch": first_ns},
        "duration": {"nanoseconds": max(file.last_ns for file in files) - first_ns},
        "message_count": sum(sum(file.counts.values()) for file in files),
    }
