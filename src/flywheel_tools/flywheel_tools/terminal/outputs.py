"""The one way in which a command checks an output file before its work, and writes it afterwards."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from flywheel_control.files.config import InputError
from flywheel_control.files.sync import sync
from flywheel_tools.terminal.errors import RunError, fail_at_exit

_HEAD_BYTES = 65536


@dataclass(frozen=True)
class Kind:
    """What a command writes, and so the only thing that it may replace."""

    name: str  # as in "is not a rig file"
    recognises: Callable[[Path], bool]  # by content
    role: str = "the file"  # as in "cannot write the file"


def head(path: Path) -> bytes:
    """The start of a file, which tells most kinds."""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def check_output(path: Path, option: str, kind: Kind, inputs: Iterable[Path | None] = ()) -> None:
    """Raises InputError unless `path` can be written, and is new, empty, or of this kind and none of the inputs.

    An input that is a folder needs no listing: a bag's files and models are of other kinds.
    """
    try:
        problem = _objection(path, kind, inputs)
        if not problem:
            with _folder_beside(_target(path)) as folder:
                Path(folder, "probe").write_bytes(b"\0")  # only writing shows a full disk
    except OSError as error:
        problem = f"cannot write {kind.role} there: {error.strerror}"
    if problem:
        raise InputError(f"{path}: {problem}; choose another name with {option}")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` if the block ends well. An OSError becomes a RunError.

    A file that was there keeps its mode and owner, and a symbolic link stays a link.
    """
    target = _target(path)
    try:
        with _folder_beside(target) as folder:
            yield (unfinished := Path(folder, target.name))
            if target.exists():
                old = target.stat()
                with contextlib.suppress(OSError):  # only root may give a file away
                    os.chown(unfinished, old.st_uid, old.st_gid)
                with contextlib.suppress(PermissionError):  # a file system without modes, such as FAT
                    unfinished.chmod(stat.S_IMODE(old.st_mode))
            sync(unfinished)
            unfinished.replace(target)
        with contextlib.suppress(OSError):  # not every folder can be opened or synced
            sync(target.parent)
    except OSError as error:
        raise RunError(f"{path}: not written: {error.strerror or error}") from error


def write_or_go_on(path: Path, option: str, kind: Kind, write: Callable[[Path], object]) -> bool:
    """For an output beside a printed result, which a failure here must not cost. The command then exits with 3."""
    try:
        check_output(path, option, kind)  # again, since the work may have taken hours
        with replacing(path) as unfinished:
            write(unfinished)
    except (InputError, RunError) as error:
        fail_at_exit(str(error))
        return False
    return True


def _objection(path: Path, kind: Kind, inputs: Iterable[Path | None]) -> str | None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(found.st_mode):
        return f"expected a file, found a {'folder' if stat.S_ISDIR(found.st_mode) else 'device or pipe'}"
    if any(each and each.exists() and each.samefile(path) for each in inputs):
        return "is an input of this command, so it is not replaced"
    if found.st_size and not kind.recognises(path):
        return f"exists and is not {kind.name}, so it is not replaced"
    return None if os.access(path, os.W_OK) else f"cannot write {kind.role} there: it is read-only"


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it leaves a loop of links to whoever opens it


def _folder_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".flywheel-", dir=target.parent)
