"""What the firmware core costs on a Cortex-M7: the example in firmware/cortex-m7, run under QEMU.

With -icount, QEMU's clock advances by a fixed step for each instruction, so the board's timer counts instructions.
They are not cycles. Code and RAM are the whole image's, with start-up, the board and the C library.
"""

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.firmware.sources import core_sources
from flywheel_control.link.frames import ENABLE_AMPLIFIERS, FIELD_SHIFT, SPIN_PERMIT
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_sim.plant.firmware_core import CoreOutput

EXAMPLE = Path(__file__).parents[1] / "firmware" / "cortex-m7"
TOOLS = ("make", "arm-none-eabi-gcc", "qemu-system-arm")
DATAGRAM, SAMPLE = 0, 1  # the messages of board_qemu.c
REPORT = np.dtype([("output", CoreOutput.dtype), ("ticks", "<u4"), ("stack_bytes", "<u4")])
QEMU = (
    *("timeout", "-k", "5", "300", "qemu-system-arm", "-machine", "mps2-an500", "-nodefaults", "-display", "none"),
    *("-semihosting-config", "enable=on,target=native", "-icount", "shift=10", "-kernel"),
)
TICKS_PER_INSTRUCTION = 2**10 * 1e-9 * 25e6

_EXTREMES = np.array([np.nan, np.inf, -np.inf, 3.4028235e38, -3.4028235e38, 1e30, -1e9, 1e-42, 0], "<f4")


class Cost(NamedTuple):
    instructions: int  # in the worst sample, with its datagram
    code_bytes: int
    ram_bytes: int
    stack_bytes: int  # which the RAM includes


def write_core(rig: Rig, folder: Path) -> Path:
    for name, text in core_sources(rig).items():
        (folder / name).write_text(text)
    return folder


def cross_compile(core: Path) -> Path:
    subprocess.run(["make", "-s", "-C", EXAMPLE, f"CORE={core}"], check=True, stdout=subprocess.DEVNULL)
    return core / "build" / "flywheel.elf"


def message(kind: int, content: bytes) -> bytes:
    return bytes([kind, len(content)]) + content


def _messages(rig: Rig, rng: np.random.Generator, speed: Array, flags: Array, spoilt: float) -> bytes:
    """A sample at each speed, answered unless its flags are negative. That fraction of values and commands is bad."""
    readings = np.zeros((len(speed), 19), "<f4")
    wander = np.sin(np.outer(np.arange(len(speed)) * rig.period, rng.uniform(10, 60, 5)))
    readings[:, :5] = rig.displacement_sensor.centre_m + 0.7 * rig.clearances * wander
    readings[:, 10], readings[:, 11] = speed, np.cumsum(speed) * rig.period % (2 * np.pi)
    currents = (rng.uniform(-1, 1, (len(speed), 5)) * rig.amplifier.max_current_a).astype("<f4")
    for values in (readings, currents):
        bad = rng.random(values.shape) < spoilt
        any_bits = rng.integers(2**32, size=bad.sum(), dtype="<u4").view("<f4")
        values[bad] = np.where(rng.random(bad.sum()) < 0.7, rng.choice(_EXTREMES, bad.sum()), any_bits)
    parts = []
    for sequence, flag_bits in enumerate(flags):
        parts.append(message(SAMPLE, readings[sequence].tobytes()))
        if flag_bits < 0:
            continue
        command = bytearray(struct.pack("<4sII", b"FWC1", sequence, flag_bits) + currents[sequence].tobytes())
        if rng.random() < spoilt:
            command[rng.integers(len(command))] ^= 1 << rng.integers(8)
        if rng.random() < spoilt:
            command = (command + rng.bytes(223))[: rng.integers(256)]
        parts.append(message(DATAGRAM, command))
    return b"".join(parts)


def trials(rig: Rig, seed: int) -> Iterator[bytes]:
    """Messages for a core that has just started. Together they take it through its states, with good and bad input."""
    rng, motor = np.random.default_rng(seed), rig.motor
    driven, silent = ENABLE_AMPLIFIERS | SPIN_PERMIT, -1
    answers = [driven, driven, silent, silent, 0, ENABLE_AMPLIFIERS, driven | 1 << FIELD_SHIFT]
    for fraction, spoilt in ((0, 1e-3), (0.5, 0), (-1.1, 1e-3), (1, 0.05), (0.2, 0.5)):
        flags = np.repeat(rng.choice(answers, 20), rng.integers(1, 150, 20))
        yield _messages(rig, rng, np.full(len(flags), fraction * motor.top_speed_rpm * RPM), flags, spoilt)

    # Commands that would drop the rotor, so that the core brakes and lands it.
    landing_speed, braking = motor.landing_speed_rpm * RPM, motor.torque_n_m / rig.rotor.polar_inertia_kg_m2
    slowing = np.arange(1.02 * landing_speed, 0.85 * landing_speed, -braking * rig.period)
    speed = np.pad(slowing, (0, round(0.65 / rig.period)), "edge")
    yield _messages(rig, rng, speed, np.zeros(len(speed), int), 0)


def cost(rig: Rig, folder: Path, seeds: int = 1) -> Cost:
    image = cross_compile(write_core(rig, folder))
    runs = (
        subprocess.run([*QEMU, image], input=messages, capture_output=True, check=True).stdout
        for seed in range(seeds)
        for messages in trials(rig, seed)
    )
    reports = np.frombuffer(b"".join(runs), REPORT)
    table = subprocess.run(["arm-none-eabi-size", "-A", image], capture_output=True, text=True, check=True).stdout
    size = {name: int(count) for name, count, _ in (line.split() for line in table.splitlines() if line[:1] == ".")}
    stack = int(reports["stack_bytes"].max())
    return Cost(
        instructions=round(reports["ticks"].max() / TICKS_PER_INSTRUCTION),
        code_bytes=size[".text"] + size.get(".ARM.exidx", 0) + size[".data"],
        ram_bytes=size[".data"] + size[".bss"] + stack,
        stack_bytes=stack,
    )


def main() -> None:
    print("| Rig | Instructions in the worst sample | Code (bytes) | RAM (bytes) | Of that, stack |")
    print("|---|---|---|---|---|")
    for name in ("reference", "bus"):
        with tempfile.TemporaryDirectory() as folder:
            figures = cost(load_rig(find("rig", name)), Path(folder), seeds=5)
        print(f"| `{name}` | {' | '.join(map(str, figures))} |")


if __name__ == "__main__":
    main()
