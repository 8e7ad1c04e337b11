"""A bag as `ros2 bag play` needs it. That plays nothing, and says nothing, unless it is told the bag's own topics."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mcap.records import Channel, Message
from mcap.stream_reader import StreamReader

from flywheel_bringup.bag_metadata import listed_files, listed_topics
from flywheel_control.files.config import InputError
from flywheel_control.runtime.processes import run_tool
from flywheel_control.units import NS_PER_S

_STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}
_LEAD_IN = 1.0  # s that are played before the IMU's first sample
_OTHER_WAY = "`flywheel replay --live` plays any recording"


def playable_bag(bag: Path) -> tuple[Path, dict[str, str]]:
    """What to play, and the type of each topic in it. Only a lone file's topics may be unknown."""
    if not bag.exists():
        raise InputError(f"{bag}: no such bag")
    bag = bag.parent if bag.name == "metadata.yaml" else bag
    files, types = _files_with_messages(bag), listed_topics(bag)
    if types and (not files or listed_files(bag) == {file.name for file in files}):  # without files, it is compressed
        return bag, types
    view = _indexed_view(bag, files)
    return (view if bag.is_dir() else bag), listed_topics(view)


def start_offset(bag: Path, imu_topic: str) -> float:
    """The seconds to skip. A recorder may have run for minutes before the IMU began. Only an MCAP file is searched."""
    if not (files := _files_with_messages(bag)):
        return 0.0
    start_ns = None
    for topic, time_ns in _messages(files[0]):
        start_ns = time_ns if start_ns is None else start_ns
        if topic == imu_topic:
            return max((time_ns - start_ns) / NS_PER_S - _LEAD_IN, 0.0)
    return 0.0


def _files_with_messages(bag: Path) -> list[Path]:
    """In the order of their numbers. The player plays nothing on its second lap if a bag lists an empty file."""
    files = (file for file in (bag.iterdir() if bag.is_dir() else [bag]) if file.suffix.lower() in _STORAGES)
    return sorted(filter(_has_messages, files), key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def _has_messages(file: Path) -> bool:
    return any(_messages(file)) if file.suffix.lower() == ".mcap" else file.stat().st_size > 0


def _messages(file: Path) -> Iterator[tuple[str, int]]:
    """Each one's topic and time (ns), as far as the file is MCAP."""
    topics = {}
    with file.open("rb") as stream, contextlib.suppress(Exception):  # a cut file raises one of many kinds
        for record in StreamReader(stream).records:
            if isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Message):
                yield topics[record.channel_id], record.log_time


def _indexed_view(bag: Path, files: list[Path]) -> Path:
    """A temporary bag of links to these files, with a metadata.yaml that is true to them. The user's is not changed."""
    if len(suffixes := {file.suffix.lower() for file in files}) != 1:
        raise InputError(f"{bag}: expected a bag with messages, in either .mcap or .db3 files. {_OTHER_WAY}")
    view, suffix = Path(tempfile.mkdtemp(prefix="bag-")), suffixes.pop()
    for number, file in enumerate(files):
        (view / f"part_{number}{suffix}").symlink_to(file.resolve())
    problem = run_tool(["ros2", "bag", "reindex", "--storage", _STORAGES[suffix], str(view)])
    if problem and bag.is_dir():
        raise InputError(f"{bag}: `ros2 bag reindex` has failed: {problem.strip().splitlines()[-1]}. {_OTHER_WAY}")
    return view
