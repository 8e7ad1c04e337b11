"""The firmware core: its C by itself, against the Python design, and in closed loop."""

import ctypes
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control.core import controller
from flywheel_control.core.allocation import allocate
from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.gain_region import speed_band
from flywheel_control.core.reference import compare
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.link.frames import (
    BACKUP_IN_CHARGE,
    ENABLE_AMPLIFIERS,
    FIELD_SHIFT,
    HAS_CORE,
    SPIN_PERMIT,
    SensorFrame,
    core_identity,
)
from flywheel_control.units import RPM
from flywheel_sim.emulation.emulator import new_emulator
from flywheel_sim.plant import firmware_core
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from outages import at_speed, killed, restarted, stalled
from real_machines import off_its_file
from support import BUS_RIG, FLEXIBLE_RIG, LAB_RIG, LONG_RIG, RIG, changed_rig, driven, in_process

DRIVEN = ENABLE_AMPLIFIERS | SPIN_PERMIT
KINDS = pytest.mark.parametrize("rig", [RIG, FLEXIBLE_RIG, LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
RECEIVE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)


class Core:
    """With a rotor that turns steadily, wherever it is said to be."""

    def __init__(self, rig=RIG, speed=300.0):
        self.core, self.rig, self.speed, self.samples = firmware_core.new_firmware_core(rig), rig, speed, 0

    def sample(self, displacement=0.0):
        angle = self.speed * self.samples * self.rig.period % (2 * np.pi)
        firmware_core.sample(self.core, SensorFrame(displacement=displacement, speed=self.speed, angle=angle))
        self.samples += 1
        return self.core.output

    def receive(self, datagram):
        RECEIVE(int(self.core.receive_address))(self.core.state.ctypes.data, datagram, len(datagram))

    def answer(self, flags=DRIVEN, current=(1, 2, 3, 4, 5), age=0):
        self.receive(struct.pack("<4sII5f", b"FWC1", (self.samples - 1 - age) % 2**32, flags, *current))

    def run(self, seconds, flags=None, displacement=0.0):
        for _ in range(round(seconds / self.rig.period)):
            if flags is not None:
                self.answer(flags)
            output = self.sample(displacement)
        return output


def test_a_fresh_command_is_applied_and_the_frame_is_the_links():
    core = Core()
    output = core.run(0.01, DRIVEN, displacement=1e-6)
    assert (output.current.tolist(), output.flag_bits) == ([1, 2, 3, 4, 5], DRIVEN)
    magic, sequence, time_ns, flags, *values = struct.unpack("<4sIQI18f", output.frame.tobytes())
    assert (magic, sequence, time_ns) == (b"FWS1", 99, 9_900_000)
    assert flags == 1 | HAS_CORE | core_identity(RIG) << FIELD_SHIFT
    assert values[:11] == pytest.approx([1e-6] * 5 + [0] * 5 + [300])


@pytest.mark.parametrize(
    "bad", [{"age": 1}, {"age": -1}, {"current": (0, 0, np.nan, 0, 0)}, {"current": (0, 0, 0, 0, -8.001)}]
)
def test_a_bad_answer_leaves_the_backup_in_charge(bad):
    core = Core()
    core.run(0.01, DRIVEN)
    core.answer(**{"current": (-1,) * 5} | bad)
    output = core.sample()
    assert output.frame.flag_bits & BACKUP_IN_CHARGE and output.flag_bits == DRIVEN
    assert output.current == pytest.approx([1, 2, 3, 4, 5], rel=0.02)  # since it has been tracking


@given(st.lists(st.binary(max_size=40) | st.binary(min_size=24, max_size=24), max_size=20), st.floats(width=32))
def test_whatever_arrives_or_is_read_the_currents_are_within_the_limit(datagrams, reading):
    core = Core(LONG_RIG)
    for datagram in datagrams:
        core.receive(b"FWC1" + struct.pack("<I", max(core.samples - 1, 0)) + datagram)
        assert (np.abs(core.sample([reading, 0, 0, 1e-5, 0]).current) <= 12).all()


def test_the_permit_lasts_two_seconds_without_a_command():
    core = Core()
    core.run(0.01, DRIVEN)
    assert (core.run(1.999).flag_bits, core.run(0.002).flag_bits) == (DRIVEN, ENABLE_AMPLIFIERS)


def test_a_spinning_rotor_is_neither_switched_off_nor_driven_over_speed():
    assert Core().run(0.1, flags=SPIN_PERMIT).flag_bits == ENABLE_AMPLIFIERS
    assert Core(speed=1.06 * 12000 * RPM).run(0.1, DRIVEN).flag_bits == ENABLE_AMPLIFIERS


def test_a_rotor_at_rest_is_not_lifted():
    core, resting = Core(speed=0.0), [-250e-6, 0, -250e-6, 0, -250e-6]
    assert core.run(0.1, displacement=resting).flag_bits == 0
    core.run(0.02, ENABLE_AMPLIFIERS, resting)  # as the wiring check does
    assert core.run(0.01, displacement=resting).current == pytest.approx([1, 2, 3, 4, 5], rel=1e-3)
    assert core.run(0.02, displacement=resting).flag_bits == 0


def test_a_sensor_that_the_loop_has_lost_moves_no_current():
    core = Core()
    core.run(0.05, DRIVEN | 1 << FIELD_SHIFT)
    assert core.run(0.01, displacement=[600e-6, 0, 0, 0, 0]).current[[0, 2]] == pytest.approx([1, 3], rel=1e-3)


@KINDS
@pytest.mark.parametrize("direction", [1, -1])
def test_the_c_is_the_python_design_to_single_precision(rig, direction):
    """Both start from rest on the same recorded frames. Their integrators add up the rounding."""
    speed = direction * 30.5 / 48 * rig.motor.top_speed_rpm * RPM
    recorded = at_speed(rig, abs(speed) / RPM, bump=0.04).run(0.1)["frame"]["displacement"]
    core, loop, expected = Core(rig, speed), new_control_loop(rig), np.zeros((len(recorded), 5))
    core.run(0.005)
    gains = loop.gain_region.fallback[speed_band(loop.gain_region, speed)]
    controller.schedule(loop.controller, gains, float(np.float32(speed)), True)
    loop.inputs.dt, loop.inputs.continuous = rig.period, True
    for reading, current in zip(recorded[:200] / 4, expected, strict=False):
        displacement = loop.displacement_check.bearings_from_sensors @ reading
        compare(loop.reference, loop.parameters, 1.0, displacement, loop.inputs)
        controller.step(loop.controller, loop.inputs, loop.outputs)
        loop.inputs.total_force = loop.outputs.force
        allocate(loop.allocation, loop.parameters, loop.inputs, displacement, current)
    found = np.array([core.sample(reading).current.copy() for reading in recorded[:201] / 4])[1:]
    assert np.abs(found - expected[:200]).max() < 2e-5 * np.abs(expected).max()


@pytest.mark.parametrize("speed_rpm", [3000, 12000])
@pytest.mark.parametrize(("start", "duration"), [(0.1, 0.002), (0.13, 0.1), (0.07, 0.02), (0.0, 1.0)])
def test_a_stall_on_the_high_bump_is_ridden_through(speed_rpm, start, duration):
    peak, is_driven = stalled(RIG, speed_rpm, start, duration)
    assert peak < 25e-6 and is_driven


@KINDS
def test_without_a_loop_the_rotor_is_spun_down_and_landed_softly(rig):
    bench = killed(rig)
    assert bench.observed.peak_offset < rig.offset_limit_m and not bench.observed.touchdowns
    assert 0 < bench.observed.landing_velocity < 1e-3 and not bench.emulator.bench.flag_bits


def test_a_computer_that_keeps_stalling_still_lands_its_rotor():
    bench = at_speed(RIG, 600)
    bench.loop.ask(Request.LAND)
    for _ in range(1500):
        if bench.state != State.LANDED:
            bench.run(0.04)
            bench.stall(0.02)
    assert (bench.state, bench.observed.touchdowns) == (State.LANDED, 0)


def test_it_is_not_let_down_early_if_the_encoder_dies_with_the_loop():
    bench = killed(RIG, "unpowered", "speed-zero@3", "angle-frozen@3")
    assert (bench.observed.touchdowns, bench.emulator.bench.flag_bits) == (0, 0)


@KINDS
def test_a_new_loop_takes_the_rotor_over_without_a_jolt(rig):
    before, after, bench = restarted(rig, rig.motor.top_speed_rpm, 1.0)
    counts = bench.loop.status().faults.counts
    assert after < before + 0.35 * rig.offset_limit_m and bench.state == State.LEVITATING
    assert counts[Fault.BACKUP_IN_CHARGE] == pytest.approx(0.01 / rig.period, abs=2)


def test_a_core_for_another_rig_is_refused():
    bench = SoftwareInLoop(RIG, drive := driven())
    bench.emulator = new_emulator(RIG, drive, changed_rig(rotor={"mass_kg": 30}))
    bench.loop.ask(Request.LEVITATE)
    assert not bench.run(0.5)["command"]["flag_bits"].any()
    assert labels(bench.loop.status().faults.latched) == ["wrong_firmware"]
    assert core_identity(changed_rig(name="renamed", imu={"axes_confirmed": False})) == core_identity(RIG)


def test_the_backup_holds_a_machine_that_is_off_its_file():
    bench = at_speed(LAB_RIG, 10000, bump=0.04, plant=off_its_file(LAB_RIG))
    bench.stall(1.0)
    assert bench.observed.peak_offset < 0.5 * LAB_RIG.radial_clearance


def test_the_command_writes_a_flat_folder_and_spares_other_files(tmp_path):
    result = in_process("firmware", "--rig", "long", "--out", tmp_path / "core")
    assert sorted(each.name for each in (tmp_path / "core").iterdir()) == sorted(result["files"])
    assert in_process("firmware", "--out", tmp_path / "core")["identity"] == core_identity(RIG)
    (tmp_path / "core" / "flywheel.c").write_text("mine")
    with pytest.raises(Exception, match="not replaced"):
        in_process("firmware", "--out", tmp_path / "core")
