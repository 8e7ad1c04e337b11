"""A ROS 1 or ROS 2 bag: its files in order, its topics, and its messages decoded by the definitions that it holds."""

import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from flywheel_bringup.bag_metadata import listed_end_ns, listed_files, listed_topics
from flywheel_control.files.config import InputError
from flywheel_control.recording.budget import START_FOLDER
from flywheel_tools.recordings.containers import DAMAGE, Message, Topic, read_container

_BAG_FILE = re.compile(r".+\.((mcap|db3)(\.zstd)?|bag(\.active)?)", re.IGNORECASE)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # with which no message begins


class UnknownTypeError(InputError):
    pass


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name == "metadata.yaml" or bool(_BAG_FILE.fullmatch(path.name))


class Bag:
    def __init__(self, path: Path, notices: list[str], definition_file: Path | None = None) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        self._notices, self._definition_file = notices, definition_file
        self._files = self._find_files() if self.path.is_dir() else [self.path]
        self._stores: dict[Topic, Typestore] = {}
        self.undefined = False  # whether a topic was met whose type has no definition
        # The metadata spares a pass over the data, but it may be missing, or stale after a crash.
        is_listed = {file.name.removesuffix(".zstd") for file in self._files} <= listed_files(self.path)
        self.end_ns = (is_listed and listed_end_ns(self.path)) or 0  # the last time of arrival, as far as is known
        self.types = listed_topics(self.path) if is_listed else {}
        self.types = self.types or {topic.name: topic.type for topic, _, _ in self._raw_messages(())}
        self.start_path: Path | None = None  # of a bag with the first files of a recording that reached its budget
        if listed_files(start := self.path / START_FOLDER):
            self.start_path = start
            self.notice(f"The recording reached its budget. This is its newest part, and {start} is its start.")

    def messages(self, names: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of arrival (ns) and message, in the order of recording."""
        for topic, time_ns, data in self.serialized_messages(names):
            if (message := self.decode(topic, data)) is not None:
                yield topic.name, time_ns, message

    def serialized_messages(self, names: Collection[str]) -> Iterator[Message]:
        for topic, time_ns, data in self._raw_messages(names):
            if topic.name in names:
                if data[:4] == _ZSTD_MAGIC:
                    with contextlib.suppress(zstandard.ZstdError):  # `decode` then skips it
                        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                yield topic, time_ns, data

    def decode(self, topic: Topic, data: bytes) -> Any:
        """None, with a notice, if it is damaged."""
        store = self._stores.get(topic) or self._stores.setdefault(topic, self._make_typestore(topic))
        try:
            return (store.deserialize_ros1 if topic.is_ros1 else store.deserialize_cdr)(data, topic.type)
        except (SerdeError, AssertionError, IndexError, *DAMAGE):
            self.notice(f"Skipped messages on {topic.name} that are not a {topic.type}.")
            return None

    def _make_typestore(self, topic: Topic) -> Typestore:
        store, definition = get_typestore(Stores.ROS1_NOETIC if topic.is_ros1 else Stores.ROS2_JAZZY), topic.definition
        if topic.type in store.fielddefs:
            return store
        if self._definition_file and self._definition_file.stem.lower() == topic.type.rpartition("/")[2].lower():
            definition = self._definition_file.read_text(encoding="utf-8-sig", errors="replace")
        try:
            types = get_types_from_msg(definition, topic.type) if definition else {}
            store.register({name: fields for name, fields in types.items() if name not in store.fielddefs})
            store.get_msgdef(topic.type)
        except (TypesysError, KeyError, ValueError, AssertionError, RecursionError) as error:
            self.undefined = True
            raise UnknownTypeError(f"{self.path}: {topic.name}: no usable definition of {topic.type}") from error
        return store

    def _find_files(self) -> list[Path]:
        def in_order(path: Path) -> list[int | str]:
            return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name))]

        files = sorted((path for path in self.path.iterdir() if _BAG_FILE.fullmatch(path.name)), key=in_order)
        files = [path for path in files if path.suffix != ".zstd" or path.with_suffix("") not in files]
        if not files:
            raise InputError(
                f"{self.path}: expected a bag's folder, with .mcap or .db3 files in it; or name a CSV file"
            )
        listed = listed_files(self.path)
        for name in listed - {path.name.removesuffix(".zstd") for path in files}:
            self.notice(f"{name} is missing from the bag.")
        # A file that the metadata does not list belongs to the bag only if it is the next of the series.
        series = {_series(name) for name in listed}
        files = [path for path in files if not listed or _series(path.name) in series] or files
        starts = [path for path in files if path.name.startswith("0_")]
        if not listed and (len(starts) > 1 or len({_series(path.name) for path in files}) > 1):
            raise InputError(
                f"{self.path}: holds several recordings, such as {files[0].name} and {files[-1].name}; name one"
            )
        return files

    def _raw_messages(self, wanted: Collection[str]) -> Iterator[Message]:
        for path in self._files:
            last_ns = None
            try:
                for message in read_container(path, wanted):
                    # It takes two messages in a row, since a damaged one may have any time.
                    self.end_ns, last_ns = max(self.end_ns, min(message[1], last_ns or 0)), message[1]
                    yield message
            except DAMAGE as error:
                if isinstance(error, OSError) and error.errno:
                    raise InputError(f"{path}: {error.strerror}") from error
                if last_ns is None and len(self._files) == 1:
                    raise InputError(f"{path}: empty, damaged or not a bag") from error
                self.notice(f"{path.name} is cut short or damaged. It was read up to its last whole message.")

    def notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.append(text)


def _series(name: str) -> str:
    """What the files of one bag have in common. They are named drive_7, or 7_drive_2030_01_02-10_00_07."""
    name = re.sub(r"^\d+_(.*)_\d{4}(?:[-_]\d\d){5}\.", r"\1.", name)
    return re.sub(r"(_\d+)?\.(mcap|db3|bag)(\.zstd|\.active)?$", "", name, flags=re.IGNORECASE)
