"""Where compiled code is cached, so that a change to any source that it depends on compiles it again.

Numba's own cache watches only a function's file. But the functions that it calls are compiled into it, and so are the
constants that it reads, from whichever file they come.
"""

import functools
import hashlib
import importlib.util
import os
import re
from pathlib import Path

# Parsing every file instead would add a tenth of a second to each process's start.
_IMPORT = re.compile(r"^ *(?:from|import) (flywheel_[\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def cache_folder(file: Path) -> Path:
    """A folder named after the contents of a module and of all our modules that it imports, however indirectly."""
    digest = hashlib.sha256(b"".join(sorted(_read(source)[0] for source in sources(file))))
    return cache_home() / digest.hexdigest()[:16]


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flywheel"


@functools.cache
def sources(file: Path) -> frozenset[Path]:
    found, unread = {file}, [file]
    while unread:
        new = _read(unread.pop())[1] - found
        found |= new
        unread += new
    return frozenset(found)


@functools.cache
def _read(file: Path) -> tuple[bytes, set[Path]]:
    """The file's digest, and the files that it imports."""
    source, modules = file.read_bytes(), set()
    for module, names in _IMPORT.findall(source.decode()):
        modules |= {module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))}  # a name may be a submodule
    return hashlib.sha256(source).digest(), {path for module in modules if (path := _file_of(module))}


@functools.cache
def _file_of(module: str) -> Path | None:
    """Found without importing it."""
    package, *parts = module.split(".")
    if (spec := importlib.util.find_spec(package)) is None or spec.origin is None:
        return None
    stem = Path(spec.origin).parent.joinpath(*parts)
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)
