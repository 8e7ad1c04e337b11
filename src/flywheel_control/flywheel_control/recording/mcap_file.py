"""One MCAP file of a bag, which opens at any moment of its writing."""

import io
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC, Writer

from flywheel_control.recording.bag_listing import ListedFile

_NEVER_FULL = 2**40  # bytes in a chunk: only `flush` writes
_FRAMING_BYTES = 47  # of a message: its record's fields, and its entry in the index


class Schema(NamedTuple):
    name: str  # as in sensor_msgs/msg/Imu
    definition: str


def _ending_without_index() -> bytes:
    ending = RecordBuilder()
    DataEnd(0).write(ending)
    Footer(0, 0, 0).write(ending)
    return ending.end() + MCAP0_MAGIC


_ENDING = _ending_without_index()


class _Unwritten(io.BytesIO):
    """What mcap's Writer has made since the last flush."""

    start = 0  # in the file

    def tell(self) -> int:
        return self.start + super().tell()

    def take(self) -> tuple[int, bytes]:
        start, data, self.start = self.start, self.getvalue(), self.tell()
        self.seek(0)
        self.truncate()
        return start, data


class McapFile:
    """It appears with its first flush. After each it is whole, but for the index that `close` adds."""

    def __init__(self, path: Path) -> None:
        self._path, self._unwritten = path, _Unwritten()
        self._writer = Writer(self._unwritten, chunk_size=_NEVER_FULL)
        self._writer.start(profile="ros2")
        self._channels: dict[str, int] = {}
        self._counts = Counter[str]()
        self._first_ns, self._last_ns = 2**63, 0
        self.size = 0  # bytes, with what is not yet flushed taken as uncompressed

    def add(self, topic: str, time_ns: int, schema: Schema, data: bytes) -> None:
        if topic not in self._channels:
            number = self._writer.register_schema(schema.name, "ros2msg", schema.definition.encode())
            self._channels[topic] = self._writer.register_channel(topic, "cdr", number, {"offered_qos_profiles": ""})
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
        self._counts[topic] += 1
        self._first_ns, self._last_ns = min(self._first_ns, time_ns), max(self._last_ns, time_ns)
        self.size += _FRAMING_BYTES + len(data)

    def flush(self) -> ListedFile:
        self._writer.flush()
        return self._write(_ENDING)

    def close(self) -> ListedFile:
        self._writer.finish()
        return self._write(b"")

    def _write(self, ending: bytes) -> ListedFile:
        start, data = self._unwritten.take()
        data += ending
        path = self._path if start else self._path.with_name(".mcap.unfinished")
        with path.open("r+b" if start else "wb") as file:
            # The earlier ending is overwritten last, so that a kill or a full disk leaves no half chunk before it.
            file.seek(start + len(_ENDING))
            file.write(data[len(_ENDING) :])
            file.seek(start)
            file.write(data[: len(_ENDING)])
            file.flush()
            os.fsync(file.fileno())
        if not start:
            path.replace(self._path)
        self.size = start + len(data)
        return ListedFile(self._path.name, self._first_ns, self._last_ns, dict(self._counts))
