"""Around a training run: its libraries, and the folder that it writes to."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flywheel_control.config import InputError


@contextmanager
def needing_libraries() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"training needs {error.name}. Run `pip install torch onnx casadi`; or in the repository, `make setup-dev`"
        ) from error


@contextmanager
def workplace(out: Path, models: list[str], overwrite: bool) -> Iterator[Path]:
    """A folder whose files move into `out` at the end, so that models already there stay whole until then."""
    if not overwrite and any((out / name).exists() for name in models):
        raise InputError(f"{out} already holds models; choose another folder with --out, or pass --overwrite")
    try:
        out.mkdir(parents=True, exist_ok=True)
        unfinished = tempfile.TemporaryDirectory(prefix=".training-", dir=out)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from error
    with unfinished as folder:
        yield Path(folder)
        for path in Path(folder).iterdir():
            path.replace(out / path.name)
