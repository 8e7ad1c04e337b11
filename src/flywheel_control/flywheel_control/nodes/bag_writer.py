"""Writes messages as a standard rosbag2: MCAP files with the message definitions, and a metadata.yaml."""

import functools
import importlib
import itertools
import re
from pathlib import Path
from typing import Any

from flywheel_control.recording.bag_listing import ListedFile, read_listing, write_listing
from flywheel_control.recording.budget import LARGEST_FILE, START_FOLDER, Budget
from flywheel_control.recording.mcap_file import McapFile, Schema

_MSG_NAMES = {"boolean": "bool", "float": "float32", "double": "float64", "octet": "byte"}
_NAME_CHARACTERS = 60  # of the folder's name in a file's, which then fits 255 bytes in any script


class BagWriter:
    """After each `flush` the bag is whole but for an index, so a kill or a power cut costs only what came since.

    rosbag2 plays nothing on the second lap of a bag with an empty file, and recurses without end on a seek to a time
    between two files. So a file exists only once it has a message, and that message takes the time of the one before.
    """

    def __init__(self, folder: Path, budget: Budget | None = None) -> None:
        """In a folder that holds a bag of ours already, it carries that on in a new file."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._start, self._budget = folder, folder / START_FOLDER, budget
        self._stem = folder.name[:_NAME_CHARACTERS]
        self._closed, self._types = read_listing(folder)
        self._open: McapFile | None = None
        self.is_continued = bool(self._closed)
        self.messages, self.last_ns = 0, max((file.last_ns for file in self._closed), default=0)
        self._measure()

    @property
    def size(self) -> int:
        """In bytes."""
        return self._closed_size + (self._open.size if self._open else 0)

    def add(self, topic: str, time_ns: int, message_type: type | Schema, data: bytes) -> None:
        if self._open and self._open.size >= (self._budget.file_bytes if self._budget else LARGEST_FILE):
            self.close()
        if self._open is None:
            self._make_room()
            number = max(self._own_files(self._folder), default=-1) + 1
            self._open, time_ns = McapFile(self._folder / f"{self._stem}_{number}.mcap"), self.last_ns or time_ns
        schema = message_type if isinstance(message_type, Schema) else schema_of(message_type)
        self._open.add(topic, time_ns, schema, data)
        self._types[topic] = schema.name
        self.messages += 1
        self.last_ns = max(self.last_ns, time_ns)

    def flush(self) -> None:
        if self._open:
            write_listing(self._folder, [*self._closed, self._open.flush()], self._types)

    def close(self) -> None:
        if self._open:
            self._closed, self._open = [*self._closed, self._open.close()], None
            write_listing(self._folder, self._closed, self._types)
            self._measure()

    def _make_room(self) -> None:
        """Files leave the metadata before they leave the folder, so it never lists one that is gone."""
        while self._budget and self._closed_size > self._budget.closed_bytes and len(self._closed) > 1:
            if self._start.exists():
                (self._folder / self._unlist(1)[0].name).unlink(missing_ok=True)
            else:
                self._set_start_aside(self._budget.start_bytes)
            self._measure()

    def _set_start_aside(self, start_bytes: float) -> None:
        """As a bag of its own, since a player would wait through the hours between it and the rest."""
        sizes = {path.name: path.stat().st_size for path in self._own_files(self._folder).values()}
        begins = itertools.accumulate((sizes.get(file.name, 0) for file in self._closed[:-2]), initial=0)
        first_files = [file for file in self._unlist(sum(at < start_bytes for at in begins)) if file.name in sizes]
        self._start.mkdir()
        for file in first_files:
            (self._folder / file.name).rename(self._start / file.name)
        if first_files:  # unless the user has taken them away
            write_listing(self._start, first_files, self._types)

    def _unlist(self, count: int) -> list[ListedFile]:
        oldest, self._closed = self._closed[:count], self._closed[count:]
        write_listing(self._folder, self._closed, self._types)
        return oldest

    def _measure(self) -> None:
        files = (path for folder in (self._folder, self._start) for path in self._own_files(folder).values())
        self._closed_size = sum(path.stat().st_size for path in files)
        self.has_reached_budget = self._start.exists()

    def _own_files(self, folder: Path) -> dict[int, Path]:
        """By their numbers."""
        name = re.compile(rf"{re.escape(self._stem)}_(\d+)\.mcap")
        return {int(found[1]): path for path in folder.glob("*.mcap") if (found := name.fullmatch(path.name))}


@functools.cache
def schema_of(message_type: Any) -> Schema:
    package = message_type.__module__.partition(".")[0]
    return Schema(f"{package}/msg/{message_type.__name__}", _definition(message_type))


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
