"""Writes messages as a standard rosbag2: MCAP files with the message definitions, and a metadata.yaml."""

import importlib
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC, Writer
from ruamel.yaml import YAML

from flywheel_control.files.config import read_yaml
from flywheel_control.files.sync import sync

_MSG_NAMES = {"boolean": "bool", "float": "float32", "double": "float64", "octet": "byte"}
_NAME_CHARACTERS = 60  # of the folder's name in a file's, which then fits 255 bytes in any script
_NEVER_FULL = 2**40  # bytes in a chunk: only `flush` writes


class BagWriter:
    """After each `flush` the bag is whole but for its index, so a kill or a power cut costs only what came since."""

    def __init__(self, folder: Path) -> None:
        """In a folder that holds a bag of ours already, it carries that on in a new file."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._metadata = folder, folder / "metadata.yaml"
        self.is_continued = self._metadata.exists()
        earlier = read_yaml(self._metadata)["rosbag2_bagfile_information"] if self.is_continued else {}
        self._earlier_files: list[dict[str, Any]] = earlier.get("files", [])
        topics = earlier.get("topics_with_message_count", [])
        self._types = {topic["topic_metadata"]["name"]: topic["topic_metadata"]["type"] for topic in topics}
        self._counts = Counter({topic["topic_metadata"]["name"]: topic["message_count"] for topic in topics})

        self._name = f"{folder.name[:_NAME_CHARACTERS]}_{len(list(folder.glob('*.mcap')))}.mcap"
        self._file = (folder / self._name).open("xb")
        self._writer = Writer(self._file, chunk_size=_NEVER_FULL)
        self._writer.start(profile="ros2")
        self._channels: dict[str, int] = {}
        self.messages, self._first_ns, self.last_ns = 0, 2**63, 0

    def add(self, topic: str, time_ns: int, message_type: type, data: bytes) -> None:
        if topic not in self._channels:
            self._types[topic] = _type_name(message_type)
            schema = self._writer.register_schema(self._types[topic], "ros2msg", _definition(message_type).encode())
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
        self._counts[topic] += 1
        self.messages += 1
        self._first_ns, self.last_ns = min(self._first_ns, time_ns), max(self.last_ns, time_ns)

    def flush(self) -> None:
        self._writer.flush()
        # An ending, which the next chunk overwrites.
        ending = RecordBuilder()
        DataEnd(0).write(ending)
        Footer(0, 0, 0).write(ending)
        os.pwrite(self._file.fileno(), ending.end() + MCAP0_MAGIC, self._file.tell())
        self._commit()

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self._file.flush()
            self._commit()

    def _commit(self) -> None:
        os.fsync(self._file.fileno())
        first_ns = min(self._first_ns, self.last_ns)
        files = [*self._earlier_files, {"path": self._name, **_extent(first_ns, self.last_ns, self.messages)}]
        spans = [
            (start := file["starting_time"]["nanoseconds_since_epoch"], start + file["duration"]["nanoseconds"])
            for file in files
            if file["message_count"]
        ] or [(0, 0)]
        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": self._types[topic],
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                },
                "message_count": count,
            }
            for topic, count in self._counts.items()
        ]
        information = {
            "version": 5,
            "storage_identifier": "mcap",
            **_extent(min(start for start, _ in spans), max(end for _, end in spans), self._counts.total()),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file["path"] for file in files],
            "files": files,
        }
        unfinished = self._folder / ".metadata.unfinished"
        YAML().dump({"rosbag2_bagfile_information": information}, unfinished)
        sync(unfinished)
        unfinished.replace(self._metadata)
        for folder in (self._folder, self._folder.parent):
            sync(folder)


def _extent(first_ns: int, last_ns: int, messages: int) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": first_ns},
        "duration": {"nanoseconds": last_ns - first_ns},
        "message_count": messages,
    }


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
