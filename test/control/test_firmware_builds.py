"""The firmware core as others build it: for a Cortex-M7 under QEMU, and with sanitizers. Also its rarer faults."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from firmware_cost import DATAGRAM, QEMU, REPORT, SAMPLE, TOOLS, cost, cross_compile, message, trials, write_core
from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.supervisor import Request, State
from flywheel_control.link.frames import (
    BACKUP_IN_CHARGE,
    COMMAND_MAGIC,
    ENABLE_AMPLIFIERS,
    SPIN_PERMIT,
    CommandFrame,
    SensorFrame,
)
from flywheel_sim.plant import firmware_core
from flywheel_sim.plant.firmware_core import C_OPTIONS, CoreInput
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from outages import at_speed
from support import BUS_RIG, FLEXIBLE_RIG, LAB_RIG, RIG, driven, in_process

MISSING = [tool for tool in TOOLS if not shutil.which(tool)]
needs_qemu = pytest.mark.skipif(bool(MISSING), reason=f"the Cortex-M7 example needs {', '.join(MISSING)}")
CORE_CALL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")


def calls_into(qemu):
    """Stand-ins for flywheel_sample and flywheel_receive."""

    def sample(_, given, output):
        qemu.stdin.write(message(SAMPLE, ctypes.string_at(given, CoreInput.dtype.itemsize)))
        qemu.stdin.flush()
        reported = np.frombuffer(qemu.stdout.read(REPORT.itemsize), REPORT)["output"][0].tobytes()
        ctypes.memmove(output, reported, len(reported))

    def receive(_, datagram, length):
        qemu.stdin.write(message(DATAGRAM, ctypes.string_at(datagram, length)))

    return CORE_CALL(sample), CORE_CALL(receive)


@needs_qemu
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")  # from those stand-ins
def test_the_emulated_board_closes_the_loop_and_holds_the_rotor_through_an_outage(tmp_path):
    in_process("firmware", "--rig", "reference", "--out", tmp_path / "core")
    bump = {"type": "bump", "at_s": 0.9, "height_m": 0.07}
    board, host = (SoftwareInLoop(RIG, driven(bump, rotor_speed_rpm=12000, start_at_speed=True)) for _ in range(2))
    command = [*QEMU, cross_compile(tmp_path / "core")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        calls, core, runs = calls_into(qemu), board.emulator.bench.core, []
        core.sample_address, core.receive_address = (ctypes.cast(each, ctypes.c_void_p).value for each in calls)
        for bench in (board, host):
            bench.loop.ask(Request.LEVITATE)
            bench.run(0.85)
            bench.observed.peak_offset = bench.observed.backup_time = 0.0
            bench.stall(0.3)
            runs.append(bench.run(0.2))
    assert qemu.returncode == 0

    assert board.observed.peak_offset < 25e-6 and not board.observed.touchdowns
    assert board.observed.backup_time == pytest.approx(0.31, abs=3 * RIG.period)  # with the hand-back
    assert not (runs[0]["frame"]["flag_bits"][102:] & BACKUP_IN_CHARGE).any()
    assert (board.state, board.emulator.bench.flag_bits) == (State.LEVITATING, ENABLE_AMPLIFIERS | SPIN_PERMIT)
    faults = board.loop.status().faults
    assert faults.counts[Fault.BACKUP_IN_CHARGE] and not labels(faults.latched)
    assert runs[0]["frame"]["displacement"] == pytest.approx(runs[1]["frame"]["displacement"], abs=1e-9)


@needs_qemu
def test_the_bus_rigs_core_fits_a_small_microcontroller(tmp_path):
    found = cost(BUS_RIG, tmp_path)
    assert 1_000 < found.instructions <= 10_000  # fewer than its multiplications would be a broken count
    assert found.code_bytes <= 32_000 and 0 < found.stack_bytes < found.ram_bytes <= 8_000


@pytest.mark.parametrize("rig", [RIG, FLEXIBLE_RIG, LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
def test_no_input_trips_a_sanitizer_or_gives_an_unsafe_output(rig, tmp_path):
    sources = [Path(__file__).with_name("firmware_harness.c"), *write_core(rig, tmp_path).glob("*.c")]
    harness = tmp_path / "harness"
    subprocess.run(["cc", *C_OPTIONS, "-O1", *SANITIZERS, f"-I{tmp_path}", *sources, "-lm", "-o", harness], check=True)
    noise = np.random.default_rng(0).bytes(30_000)
    for messages in (*trials(rig, 1), *trials(rig, 2), noise):
        result = subprocess.run([harness], input=messages, capture_output=True, check=False)
        assert (result.returncode, result.stderr.decode()) == (0, "") and int(result.stdout) > 500


def test_a_build_without_the_checks_for_nan_is_refused(tmp_path):
    source = write_core(RIG, tmp_path) / "flywheel.c"
    result = subprocess.run(["cc", "-ffast-math", "-fsyntax-only", source], capture_output=True, text=True, check=False)
    assert result.returncode and "NaN" in result.stderr


def answered(core, flags, displacement, speed):
    """The output after 300 samples, each answered with those flags and no current."""
    for _ in range(300):
        angle = speed * core.output.frame.sequence * RIG.period % (2 * np.pi)
        firmware_core.sample(core, SensorFrame(displacement=displacement, speed=speed, angle=angle))
        command = CommandFrame(magic=COMMAND_MAGIC, sequence=core.output.frame.sequence, flag_bits=flags)
        firmware_core.receive(core, command)
    return core.output


def test_garbage_from_converters_that_are_starting_up_lifts_no_rotor():
    core = firmware_core.new_firmware_core(RIG)
    garbage, resting = (
        SensorFrame(displacement=1.0, speed=900.0),
        SensorFrame(displacement=[-250e-6, 0] * 2 + [-250e-6]),
    )
    for frame in [garbage] * 3 + [resting] * 300:
        firmware_core.sample(core, frame)
        assert core.output.flag_bits == 0


@pytest.mark.parametrize(
    ("displacement", "flags"), [(0.0, ENABLE_AMPLIFIERS), (250e-6, 0)], ids=["levitated", "landed"]
)
def test_without_an_encoder_only_a_rotor_that_has_been_set_down_is_switched_off(displacement, flags):
    core = firmware_core.new_firmware_core(RIG)
    answered(core, ENABLE_AMPLIFIERS, 0.0, 1000.0)
    answered(core, ENABLE_AMPLIFIERS, displacement, np.nan)
    assert answered(core, 0, displacement, np.nan).flag_bits == flags


def test_a_backup_controller_whose_state_is_not_finite_starts_afresh():
    bench = at_speed(RIG, 12000)
    floats = bench.emulator.bench.core.state.view(np.float32)
    floats[np.flatnonzero(floats)[-1]] = np.nan  # the last in use is the axial integral
    bench.run(0.05)
    bench.stall(0.2)
    assert bench.observed.peak_offset < 25e-6


def test_a_lost_sensor_does_not_freeze_the_currents_while_the_loop_is_overruled():
    core = firmware_core.new_firmware_core(RIG)
    answered(core, 0, 0.0, 300.0)
    output = answered(core, 0, [np.nan, 0, 20e-6, 0, 0], 300.0)
    assert output.flag_bits == ENABLE_AMPLIFIERS and output.current[2] < -20e-6 * RIG.kx[2] / RIG.ki[2]
