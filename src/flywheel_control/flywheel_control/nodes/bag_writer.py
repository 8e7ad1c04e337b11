"""Writes messages as a standard rosbag2: one MCAP file, with the message definitions, and its metadata.yaml."""

import importlib
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcap.writer import Writer
from rclpy.serialization import serialize_message
from ruamel.yaml import YAML

from flywheel_control.event_log import sync

_MSG_NAMES = {"boolean": "bool", "float": "float32", "double": "float64", "octet": "byte"}


def write_bag(folder: Path, messages: Iterable[tuple[str, int, Any]]) -> None:
    """`messages` are topic, time (ns) and message, in order of time. There is at least one."""
    folder.mkdir(parents=True)
    data_file, metadata_file = folder / f"{folder.name}_0.mcap", folder / "metadata.yaml"
    channels: dict[str, int] = {}
    types: dict[str, str] = {}
    counts: Counter[str] = Counter()
    times = []
    with data_file.open("wb") as file:
        writer = Writer(file)
        writer.start(profile="ros2")
        for topic, time_ns, message in messages:
            if topic not in channels:
                types[topic] = _type_name(type(message))
                schema = writer.register_schema(types[topic], "ros2msg", _definition(type(message)).encode())
                channels[topic] = writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
            writer.add_message(channels[topic], time_ns, serialize_message(message), time_ns)
            counts[topic] += 1
            times.append(time_ns)
        writer.finish()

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

    def extent() -> dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": times[0]},
            "duration": {"nanoseconds": times[-1] - times[0]},
            "message_count": len(times),
        }

    information = {
        "version": 5,
        "storage_identifier": "mcap",
        **extent(),
        "topics_with_message_count": topics,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [data_file.name],
        "files": [{"path": data_file.name, **extent()}],
    }
    YAML().dump({"rosbag2_bagfile_information": information}, metadata_file)
    for path in (data_file, metadata_file, folder, folder.parent):
        sync(path)


def _type_name(message_type: Any) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def _definition(message_type: Any) -> str:
    """The type's fields, followed by those of every type that it uses."""
    sections: dict[str, str] = {}

    def describe(described: Any) -> str:
        lines = []
        for field, idl in described.get_fields_and_field_types().items():
            base, suffix = re.sub(r"sequence<(.+)>", r"\1[]", idl).partition("[")[::2]
            lines.append(f"{_MSG_NAMES.get(base, base)}{'[' + suffix if suffix else ''} {field}\n")
            if "/" in base and base not in sections:
                package, name = base.split("/")
                sections[base] = describe(getattr(importlib.import_module(f"{package}.msg"), name))
        return "".join(lines)

    return describe(message_type) + "".join(f"{'=' * 80}\nMSG: {name}\n{text}" for name, text in sections.items())
