"""Around a training run: its libraries, and the folder that it writes to."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from flywheel_control.files.config import InputError
from flywheel_control.inference.network import MAX_MODEL_BYTES
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.outputs import Kind, check_output, head, replacing


@contextmanager
def needing_libraries() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"training needs {error.name}. Run `pip install torch onnx casadi`; or in the repository, `make setup-dev`"
        ) from error


def _is_model(path: Path) -> bool:
    """ONNX with our metadata, in any of its formats."""
    is_onnx = head(path).startswith(b"\x08") and path.stat().st_size <= MAX_MODEL_BYTES  # its first field's tag
    return is_onnx and b"\x0eformat_version\x12" in path.read_bytes()


def _is_scores(path: Path) -> bool:
    try:
        scores = json.loads(path.read_bytes()) if head(path).startswith(b"{") else {}
    except (ValueError, RecursionError):
        return False
    return {"simulated", "seed", "effort"} <= scores.keys()


_KINDS = {".onnx": Kind("a model of ours", _is_model), ".json": Kind("the scores of a training run", _is_scores)}


@contextmanager
def workplace(out: Path, files: list[str], overwrite: bool) -> Iterator[Path]:
    """A folder whose files move into `out` at the end, so that models already there stay whole until then.

    Beside those named, each model may have a MODEL-scores.json.
    """
    models = [out / name for name in files if name.endswith(".onnx")]
    try:
        if not overwrite and any(model.exists() for model in models):
            raise InputError(f"{out} already holds models; choose another folder with --out, or pass --overwrite")
        out.mkdir(parents=True, exist_ok=True)
        for path in [*(out / name for name in files), *(out / f"{model.stem}-scores.json" for model in models)]:
            check_output(path, "--out", _KINDS[path.suffix])
        unfinished = tempfile.TemporaryDirectory(prefix=".training-", dir=out)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from error
    try:
        with unfinished as folder, ExitStack() as replacements:  # none is replaced until all are written
            yield Path(folder)
            for path in Path(folder).iterdir():
                shutil.move(path, replacements.enter_context(replacing(out / path.name)))
    except OSError as error:
        raise RunError(f"{out}: the models were not written: {error.strerror or error}") from error
