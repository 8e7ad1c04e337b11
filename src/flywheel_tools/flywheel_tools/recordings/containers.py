"""The files of a bag, each read in one pass. None needs an index, so one that is cut short is read up to there."""

import bz2
import contextlib
import io
import itertools
import os
import shutil
import sqlite3
import struct
import tempfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC
from rosbags.rosbag1.reader import Header, ReaderError, RecordType, normalize_msgtype, read_uint32

ROS1_MAGIC = b"#ROSBAG V2.0\n"
LARGEST_RECORD = 2**29  # bytes
_MCAP_RECORD = struct.Struct("<BQ")  # opcode, size
_MCAP_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time

# What a cut or damaged file raises, in one library or another.
DAMAGE = (
    *(McapError, ReaderError, sqlite3.DatabaseError, zstandard.ZstdError, struct.error),
    *(EOFError, OSError, RuntimeError, ValueError, KeyError, TypeError),
)


class Topic(NamedTuple):
    name: str
    type: str  # as ROS 2 spells it
    definition: str  # empty if the bag holds none
    is_ros1: bool = False


Message = tuple[Topic, int, bytes]  # with its time of arrival (ns)


def read_container(path: Path, wanted: Collection[str]) -> Iterator[Message]:
    """Every message. Those on other topics than the wanted ones may lack their bytes."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if ".db3" in suffixes:
        return _read_sqlite(path, wanted)
    return _read_mcap(path) if ".mcap" in suffixes else _read_ros1(path)


def _open(path: Path) -> IO[bytes]:
    return io.BufferedReader(zstandard.open(path, "rb")) if path.suffix.lower() == ".zstd" else path.open("rb")


def _read_mcap(path: Path) -> Iterator[Message]:
    schemas, topics = dict[int, records.Schema](), dict[int, Topic]()
    with _open(path) as file:
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            raise ValueError("not an MCAP file")
        for opcode, body in _mcap_records(file):
            if opcode == Opcode.MESSAGE:
                channel_id, time_ns = _MCAP_MESSAGE.unpack_from(body)
                if topic := topics.get(channel_id):
                    yield topic, time_ns, body[_MCAP_MESSAGE.size :]
            elif opcode == Opcode.SCHEMA:
                schema = records.Schema.read(ReadDataStream(io.BytesIO(body)))
                schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                channel = records.Channel.read(ReadDataStream(io.BytesIO(body)))
                if known := schemas.get(channel.schema_id):
                    definition = known.data.decode(errors="replace") if known.encoding.endswith("msg") else ""
                    is_ros1 = channel.message_encoding == "ros1"
                    topics[channel.id] = Topic(channel.topic, normalize_msgtype(known.name), definition, is_ros1)
            elif opcode == Opcode.FOOTER:
                return
    raise EOFError


def _mcap_records(file: IO[bytes], in_chunk: bool = False) -> Iterator[tuple[int, bytes]]:
    """With those inside chunks. Of a damaged chunk, mcap's StreamReader gives nothing, or skips the rest unnoticed."""
    while start := file.read(_MCAP_RECORD.size):
        opcode, size = _MCAP_RECORD.unpack(start)
        body = file.read(min(size, LARGEST_RECORD))
        if opcode == Opcode.CHUNK and not in_chunk:
            chunk = records.Chunk.read(ReadDataStream(io.BytesIO(body)))
            contents = _unpacked(chunk.compression, chunk.data)
            if len(body) == size and chunk.uncompressed_crc not in (0, zlib.crc32(contents)):
                raise ValueError("a chunk is damaged")
            yield from _mcap_records(io.BytesIO(contents), in_chunk=True)
        if len(body) < size:
            raise EOFError
        yield opcode, body


def _unpacked(compression: str, data: bytes) -> bytes:
    """As much as there is."""
    if compression == "zstd":
        parts = zstandard.ZstdDecompressor().read_to_iter(data)
        return b"".join(itertools.islice(parts, LARGEST_RECORD // zstandard.DECOMPRESSION_RECOMMENDED_OUTPUT_SIZE))
    if compression == "bz2":
        return bz2.BZ2Decompressor().decompress(data, LARGEST_RECORD)
    if compression == "lz4":
        return lz4.frame.LZ4FrameDecompressor().decompress(data)
    return {"": data, "none": data}[compression]


def _read_sqlite(path: Path, wanted: Collection[str]) -> Iterator[Message]:
    with (
        _as_database(path) as address,
        contextlib.closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database,
    ):
        database.execute("PRAGMA writable_schema = ON")  # which lets SQLite open a file that is shorter than it claims
        definitions = {}
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'").fetchone():
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions WHERE encoding = 'ros2msg'"
            definitions = dict(database.execute(query))
        topics = {
            number: Topic(name, normalize_msgtype(kind), definitions.get(kind, ""))
            for number, name, kind in database.execute("SELECT id, name, type FROM topics")
        }
        numbers = [number for number, topic in topics.items() if topic.name in wanted]
        query = f"SELECT topic_id, timestamp, iif(topic_id IN ({','.join('?' * len(numbers))}), data, '') FROM messages"
        for number, time_ns, data in database.execute(f"{query} ORDER BY id", numbers):
            if number in topics:
                yield topics[number], int(time_ns), data


@contextlib.contextmanager
def _as_database(path: Path) -> Iterator[str]:
    """The address to open. The user's files are never changed, so one that needs mending is read from a copy."""
    log = path.with_name(f"{path.name}-wal")
    has_log = log.exists() and log.stat().st_size > 0
    if not has_log and path.suffix.lower() != ".zstd" and _whole_pages(path) == path.stat().st_size:
        yield f"{path.resolve().as_uri()}?immutable=1"
        return
    with tempfile.TemporaryDirectory(prefix="flywheel-") as folder, _open(path) as file:
        copy = Path(folder) / "bag.db3"
        with copy.open("wb") as target:
            shutil.copyfileobj(file, target)
        os.truncate(copy, _whole_pages(copy))
        if has_log:
            shutil.copyfile(log, f"{copy}-wal")
        yield copy.as_uri()


def _whole_pages(path: Path) -> int:
    """Their bytes. SQLite would fill the rest of a cut page with zeros, which pass for samples."""
    with path.open("rb") as file:
        page = int.from_bytes(file.read(18)[16:], "big")
    size = path.stat().st_size
    return size - size % (page if page > 1 else 2**16)


def _read_ros1(path: Path) -> Iterator[Message]:
    """The library's own reader needs the index at the file's end."""
    topics: dict[bytes, Topic] = {}

    def messages(file: Any, end: int) -> Iterator[Message]:
        while file.tell() < end:
            header = Header.read(file)
            if (kind := header.get_uint8("op")) == RecordType.CONNECTION:
                message_type, definition = map(Header.read(file).get_string, ("type", "message_definition"))
                name = header.get_string("topic")
                topics[header["conn"]] = Topic(name, normalize_msgtype(message_type), definition, True)
                continue
            data = file.read(min(size := read_uint32(file), LARGEST_RECORD))
            if kind == RecordType.CHUNK:  # whose size is still 0 if the recorder was cut off in it
                contents = _unpacked(header.get_string("compression"), data)
                yield from messages(io.BytesIO(contents), len(contents))
            if len(data) < size:
                raise EOFError
            if kind == RecordType.MSGDATA and (known := topics.get(header["conn"])):
                yield known, header.get_time("time"), data

    with path.open("rb") as bag:
        if bag.read(len(ROS1_MAGIC)) != ROS1_MAGIC:
            raise ValueError("not a ROS 1 bag of version 2.0")
        yield from messages(bag, path.stat().st_size)
