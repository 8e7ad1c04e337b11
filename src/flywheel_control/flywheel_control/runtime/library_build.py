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
from flywheel_control.files.sync import replacing
from flywheel_control.imu.housing_imu import HousingImu
from flywheel_control.imu.ingestion import ImuIngestion
from flywheel_control.inference.mode_features import load_compiled_code
from flywheel_control.machine.axes import CHANNEL_COUNT, GAINS_SHAPE
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import Private, Published, SharedMailbox
from flywheel_control.runtime.library import (
    MODULE_NAME,
    as_passed,
    entry_name,
    library_path,
    record_places,
    target_processor,
)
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
            _compile(path, Path(folder, path.name))
    except Exception as error:  # a missing C++ compiler or header shows in many ways, and Numba serves without them
        return f"The nodes will need more memory and start more slowly, since precompiling failed: {error}"
    return None


def _compile(path: Path, unfinished: Path) -> None:
    import numba
    from numba.pycc import CC

    library: Any = CC(MODULE_NAME)
    library.output_dir, library.output_file = str(unfinished.parent), unfinished.name
    library.target_cpu = target_processor()
    for name, (function, arguments) in _calls_in(_call_as_a_bench_does).items():
        places = record_places(arguments)
        library.export(name, (numba.typeof(as_passed(places, arguments)),))(_entry(function, places, len(arguments)))
    with replacing(path, unfinished):  # or a power cut could leave a library that crashes the loop
        library.compile()


def _entry(function: Compiled, record_places: list[int], count: int) -> Callable[[tuple[Any, ...]], Any]:
    """Written out, since Numba cannot loop over a tuple of several types."""
    import numba

    listed = ", ".join(f"arguments[{place}]" + "[()]" * (place in record_places) for place in range(count))
    call = numba.njit(eval(f"lambda arguments: function({listed})", {"function": function}))

    def call_beside_other_threads(arguments: tuple[Any, ...]) -> None:
        thread = _release_lock()
        call(arguments)
        _take_lock(thread)

    return call_beside_other_threads if function is serve else call.py_func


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
