"""The firmware core's own C, built for this computer, as part of the simulated bench."""

import ctypes
import functools
import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from flywheel_control.compile_cache import cache_home
from flywheel_control.compiled import compiled, copy_into
from flywheel_control.files.config import InputError
from flywheel_control.firmware.sources import core_sources
from flywheel_control.link.frames import COMMAND_BYTES, CommandFrame, SensorFrame
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Float32, Record, UInt32
from flywheel_control.runtime.processes import run_tool

C_OPTIONS = ("-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", "-Werror", "-O2")

_STATE_WORDS = 1600  # enough for the largest rig


class CoreInput(Record, packed=True):
    displacement: Array = np.zeros(CHANNEL_COUNT, "<f4")
    current: Array = np.zeros(CHANNEL_COUNT, "<f4")
    speed: Float32 = 0.0
    angle: Float32 = 0.0
    specific_force: Array = np.zeros(3, "<f4")
    angular_rate: Array = np.zeros(3, "<f4")
    flag_bits: UInt32 = 0


class CoreOutput(Record, packed=True):
    current: Array = np.zeros(CHANNEL_COUNT, "<f4")
    flag_bits: UInt32 = 0
    frame: SensorFrame = SensorFrame()


class FirmwareCore(Record):
    """It holds addresses, so it is of no use in another process."""

    sample_address: Final[int] = 0  # 0 for a bench without the core
    receive_address: Final[int] = 0
    state: Array = np.zeros(_STATE_WORDS, np.uint64)
    input: CoreInput = CoreInput()
    output: CoreOutput = CoreOutput()


def new_firmware_core(rig: Rig) -> FirmwareCore:
    library = _library(rig)
    sample, receive = (
        ctypes.cast(each, ctypes.c_void_p).value for each in (library.flywheel_sample, library.flywheel_receive)
    )
    core = FirmwareCore(sample_address=sample or 0, receive_address=receive or 0)
    assert library.flywheel_state_size() <= core.state.nbytes
    library.flywheel_init(ctypes.c_void_p(core.state.ctypes.data))
    return core


@functools.lru_cache(maxsize=64)
def _library(rig: Rig) -> ctypes.CDLL:
    sources = core_sources(rig)
    file = cache_home() / "firmware" / f"{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}.so"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            for name, text in sources.items():
                Path(folder, name).write_text(text)
            built, units = Path(folder, file.name), sorted(Path(folder).glob("*.c"))
            compiler = os.environ.get("CC", "cc")
            if problem := run_tool(
                [*compiler.split(), *C_OPTIONS, "-shared", "-fPIC", *map(str, units), "-lm", f"-o{built}"]
            ):
                raise InputError(f"the simulated bench needs a C compiler for its firmware core: {problem}")
            built.replace(file)
    return ctypes.CDLL(str(file))


def _call(typing_context: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Calls a C function without a result. A record is passed as its address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments[1:]])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return types.void(address, first, second, third), generate


call: Any = intrinsic(_call)


@compiled
def sample(core: FirmwareCore, frame: SensorFrame) -> None:
    """With a frame's measurements. The frame gets the core's flags, and the rest is in `core.output`."""
    given = core.input
    copy_into(given.displacement, frame.displacement)
    copy_into(given.current, frame.current)
    copy_into(given.specific_force, frame.specific_force)
    copy_into(given.angular_rate, frame.angular_rate)
    given.speed, given.angle, given.flag_bits = frame.speed, frame.angle, frame.flag_bits
    call(core.sample_address, core.state.ctypes.data, given, core.output)
    frame.flag_bits = core.output.frame.flag_bits


@compiled
def receive(core: FirmwareCore, command: CommandFrame) -> None:
    call(core.receive_address, core.state.ctypes.data, command, COMMAND_BYTES)
