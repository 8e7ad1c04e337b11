"""A bag as `ros2 bag play` needs it. That plays nothing, and says nothing, unless it is told the bag's own topics."""

import contextlib
import re
import tempfile
from pathlib import Path

from mcap.records import Message
from mcap.stream_reader import StreamReader

from flywheel_bringup.bag_metadata import listed_files, listed_topics
from flywheel_control.files.config import InputError
from flywheel_control.runtime.processes import run_tool

_STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}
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


def _files_with_messages(bag: Path) -> list[Path]:
    """In the order of their numbers. The player plays nothing on its second lap if a bag lists an empty file."""
    files = (file for file in (bag.iterdir() if bag.is_dir() else [bag]) if file.suffix.lower() in _STORAGES)
    return sorted(filter(_has_messages, files), key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def _has_messages(file: Path) -> bool:
    if file.suffix.lower() != ".mcap":
        return file.stat().st_size > 0
    with file.open("rb") as stream, contextlib.suppress(Exception):  # a cut file raises one of many kinds
        return any(isinstance(record, Message) for record in StreamReader(stream).records)
    return False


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
