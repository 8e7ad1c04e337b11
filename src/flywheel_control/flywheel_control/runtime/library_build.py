"""Builds the precompiled library, from the calls that `_call_as_a_bench_does` makes."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.compiled import Compiled, c_function
from flywheel_control.core.gain_guard import is_acceptable
from flywheel_control.core.gain_region import speed_band, trimmed
from flywheel_control.core.mailbox import Mailbox, put_imu
from flywheel_control.core.sample import Sample
from flywheel_control.core.sample_summary import summarise
from flywheel_control.files.sync import sync
from flywheel_control.imu.housing_imu import HousingImu
from flywheel_control.imu.ingestion import ImuIngestion
from flywheel_control.inference.mode_features import load_compiled_code
from flywheel_control.machine.axes import CHANNEL_COUNT, GAINS_SHAPE
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import Private, Published, SharedMailbox
from flywheel_control.runtime.library import MODULE_NAME, entry_name, library_path, target_processor
from flywheel_control.runtime.link_server import publish_status, serve
from flywheel_control.runtime.loop_memory import samples_written
from flywheel_control.runtime.loop_process import warm_up

_release_lock = c_function("PyEval_SaveThread", "uintp")
_take_lock = c_function("PyEval_RestoreThread", "void", "uintp")


def build_library() -> str | None:
    """Unless it is there already. Returns what went wrong, if anything did."""
    if (path := library_path()).exists():
        return None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, warnings.catch_warnings(action="ignore"):
            _compile(unfinished := Path(folder, path.name))
            sync(unfinished)  # or a power cut could leave a library that crashes the loop
            unfinished.replace(path)
    except Exception as error:  # a missing C++ compiler or header shows in many ways, and Numba serves without them
        return f"The nodes will need more memory and start more slowly, since precompiling failed: {error}"
    return None


def _compile(path: Path) -> None:
    import numba
    from numba.pycc import CC

    library: Any = CC(MODULE_NAME)
    library.output_dir, library.output_file, library.target_cpu = str(path.parent), path.name, target_processor()
    for name, (function, arguments) in _calls_in(_call_as_a_bench_does).items():
        library.export(name, (numba.typeof(arguments),))(_entry(function))
    library.compile()


def _entry(function: Any) -> Callable[[tuple[Any, ...]], Any]:
    def call(arguments: tuple[Any, ...]) -> Any:
        return function(*arguments)

    def call_beside_other_threads(arguments: tuple[Any, ...]) -> None:
        thread = _release_lock()
        function(*arguments)
        _take_lock(thread)

    return call_beside_other_threads if function is serve else call


def _calls_in(action: Callable[[], None]) -> dict[str, tuple[Compiled, tuple[Any, ...]]]:
    calls, usual = {}, Compiled.find_precompiled

    def note(function: Compiled, arguments: tuple[Any, ...]) -> None:
        calls[entry_name(function, arguments)] = function, arguments

    Compiled.find_precompiled = note
    try:
        action()
    finally:
        Compiled.find_precompiled = usual
    return calls


def _call_as_a_bench_does() -> None:
    """Only the arguments' types matter. A live test finds a call that is missing here."""
    private, published = (np.zeros(1, kind.dtype).view(np.recarray)[0] for kind in (Private, Published))
    published.gain_region["band_width"], published.gain_region.p_range[..., 1] = 1.0, 1.0
    shared, mailbox, gains = SharedMailbox(), Mailbox(), np.ones(GAINS_SHAPE)
    warm_up()
    samples_written(published)
    publish_status(published, private.loop, mailbox)
    put_imu(mailbox, np.zeros(6), 0, 0.0, 0)
    double_buffer.write(shared.requests, mailbox)
    for buffer in (shared.requests, published.status):
        double_buffer.read(buffer)
    is_acceptable(published.gain_region, gains, 0.0)
    speed_band(published.gain_region, 0.0)
    trimmed(published.gain_region, 0, gains)
    HousingImu(10_000.0, np.eye(6)).add(samples := np.zeros(1, Sample.dtype))
    summarise(samples, np.zeros(CHANNEL_COUNT), np.zeros(CHANNEL_COUNT))
    ImuIngestion("forward,left,up").add([])
    load_compiled_code()
