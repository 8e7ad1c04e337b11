"""The simulated bench as hardware behaves: it goes on without commands, and plays injected faults.

It runs the firmware core, or else keeps the link's rules for a plain bench.

Each sample is `compose`, any number of `receive`, then `finish`. The drive begins when the loop first lifts the rotor.
A rotor that starts at speed is held at the centre until then.
"""

from typing import Final

import numpy as np

from flywheel_control.compiled import all_finite, compiled, copy_into
from flywheel_control.core import command_hold
from flywheel_control.link.frames import (
    BACKUP_IN_CHARGE,
    COMMAND_MAGIC,
    COMMAND_TIMEOUT,
    ENABLE_AMPLIFIERS,
    FIELD_SHIFT,
    SENSOR_BYTES,
    SPIN_PERMIT,
    CommandFrame,
    SensorFrame,
    largest_displacement,
    sequence_step,
)
from flywheel_control.machine.axes import AXIAL, AXIAL_CHANNEL, CHANNEL_COUNT, LOWER_X, RADIAL, UPPER_X, X, Y, Z
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record, UInt32, UInt64
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.emulation import signal_faults
from flywheel_sim.emulation.injection import Injection, active_kinds, has
from flywheel_sim.plant import bench, firmware_core
from flywheel_sim.plant.rotor import rigid_motion
from flywheel_sim.plant.trace import LIFT_OFF_TIME

MOST_DATAGRAMS = 2  # in one sample

_NOT_YET_NS = 2**62
_EVERY = 10  # samples between late, reordered or short frames
_LATENESS = 5  # samples
_OVERLOAD, _SHOCK = 0.75, 1.5  # of the axial and the radial bearings' largest force; without the first, the second's


# What the bench saw. Displacements and touchdowns count while the rotor spins or may.
class Observed(Record):
    samples: int = 0
    missed_deadlines: int = 0
    backup_time: float = 0.0  # s for which the firmware core's own controller acted
    longest_outage: float = 0.0  # s
    most_missed: float = 0.0  # s of deadlines, in one command timeout: short outages in a row add up
    longest_own_stall: float = 0.0  # s, by which the emulator itself ran late
    peak_offset: float = 0.0
    touchdowns: int = 0
    driven_after_touchdown: float = 0.0  # s, the longest for which the spin permit outlasted a touchdown
    dropped_time: float = 0.0  # s for which the loop commanded the amplifiers off under a spinning rotor
    bad_commands: int = 0  # not finite, or over the limit
    landing_velocity: float = 0.0  # m/s, at the last contact that was no touchdown


class Emulator(Record):
    bench: bench.SimulatedBench
    observed: Observed = Observed()
    flag_mask: Final[int]
    landing_speed: Final[float]
    drive_speed: float
    is_held: bool
    catch_time: Final[float]  # s in which displacement does not count: a loop that takes over has yet to learn the load
    runaway_speed: Final[float]
    torques: Final[Array] = np.zeros(2)  # with and without the vehicle's supply
    quit: bool = False
    kinds: int = 0  # of the faults being played
    frame: SensorFrame = SensorFrame()
    signal_faults: signal_faults.SignalFaults
    recent: Array = np.zeros((_LATENESS + 1, SENSOR_BYTES), np.uint8)
    first_sequence: UInt32 = 0
    first_time_ns: UInt64 = 0
    newest: CommandFrame = CommandFrame()
    passed: CommandFrame = CommandFrame()
    applied: CommandFrame = CommandFrame()
    has_command: bool = False
    is_linked: bool = False
    silence: float = 0.0
    recently_missed: float = 0.0
    hold: command_hold.CommandHold = command_hold.CommandHold()
    since_contact: float = 0.0
    driven_time: float = 0.0  # s since a touchdown, for which the spin permit has stayed set


def new_emulator(rig: Rig, drive: Drive, firmware: Rig | None, *, identifies: bool = True) -> Emulator:
    """`firmware` is the rig for which its core is made. One that `identifies` itself is refused for any other rig."""
    simulated = bench.new_bench(rig, drive, firmware)
    simulated.drive_start_ns = _NOT_YET_NS
    return Emulator(
        bench=simulated,
        flag_mask=2 ** (32 if identifies else FIELD_SHIFT) - 1,
        landing_speed=rig.motor.landing_speed_rpm * RPM,
        drive_speed=drive.rotor_speed,
        is_held=drive.initial_rotor_speed != 0,
        catch_time=LIFT_OFF_TIME if drive.initial_rotor_speed else -np.inf,
        runaway_speed=1.2 * rig.motor.top_speed_rpm * RPM,
        torques=np.array([rig.motor.torque_n_m, rig.motor.unpowered_braking_n_m]),
        signal_faults=signal_faults.new_signal_faults(rig),
    )


@compiled
def drive_time(emulator: Emulator) -> float:
    """Seconds since the drive began; far below zero before."""
    return (emulator.bench.time_ns - emulator.bench.drive_start_ns) * 1e-9


@compiled
def compose(
    emulator: Emulator, motion: Array, rng: np.random.Generator, injections: Array, frames: Array, lengths: Array
) -> int:
    """Put this sample's datagrams in `frames`, with their lengths in bytes. Returns how many there are."""
    frame, time = emulator.frame, drive_time(emulator)
    emulator.kinds = kinds = active_kinds(injections, time)
    if has(kinds, Injection.RESTART):
        emulator.first_sequence, emulator.first_time_ns = emulator.bench.sequence, emulator.bench.time_ns
        emulator.newest.sequence = 2**32 - 1
    if has(kinds, Injection.HALF_RATE) and emulator.observed.samples % 2:  # the last command stays in force
        emulator.first_sequence += 1
        emulator.has_command = emulator.silence == 0 and emulator.is_linked
        return 0
    bench.sense(emulator.bench, motion, rng, frame)
    frame.sequence -= emulator.first_sequence
    frame.time_ns -= emulator.first_time_ns
    signal_faults.corrupt(emulator.signal_faults, frame, injections, time, rng)
    if emulator.bench.core.sample_address:
        core = emulator.bench.core
        firmware_core.sample(core, frame)
        frame.flag_bits &= emulator.flag_mask
        emulator.observed.backup_time += (frame.flag_bits & BACKUP_IN_CHARGE != 0) * emulator.bench.period_ns * 1e-9

    frames[0] = frames[1] = frame
    lengths[0] = lengths[1] = SENSOR_BYTES
    raw, turn = frames.view(np.uint8), emulator.observed.samples
    copy_into(emulator.recent[turn % (_LATENESS + 1)], raw[:SENSOR_BYTES])
    if has(kinds, Injection.LOST) or (has(kinds, Injection.LOSSY) and rng.random() < 0.1):
        return 0
    for kind, delay in ((Injection.LATE, _LATENESS), (Injection.REORDERED, 1)):
        if has(kinds, kind) and turn % _EVERY == 0:
            return 0
        if has(kinds, kind) and turn % _EVERY == delay:
            copy_into(raw[SENSOR_BYTES:], emulator.recent[(turn - delay) % (_LATENESS + 1)])
            return 2
    if has(kinds, Injection.SHORT) and turn % _EVERY == 0:
        lengths[0] = SENSOR_BYTES // 2
    if has(kinds, Injection.FOREIGN):
        frames[1].magic, frames[1].sequence = COMMAND_MAGIC, frame.sequence + 1000
    return 2 if has(kinds, Injection.FOREIGN) or has(kinds, Injection.REPEATED) else 1


@compiled
def receive(emulator: Emulator, command: CommandFrame) -> None:
    """Take a command, unless it is no newer than one already taken."""
    is_stuck = has(emulator.kinds, Injection.SEQUENCE_STUCK) or has(emulator.kinds, Injection.FRAME_STUCK)
    is_newer = not emulator.is_linked or is_stuck or sequence_step(emulator.newest.sequence, command.sequence) > 0
    if emulator.bench.core.sample_address:  # whose own count of the samples no fault changes
        emulator.passed = command
        emulator.passed.sequence += emulator.bench.core.output.frame.sequence - emulator.frame.sequence
        firmware_core.receive(emulator.bench.core, emulator.passed)
    if command.magic != COMMAND_MAGIC or not is_newer or sequence_step(command.sequence, emulator.frame.sequence) < 0:
        return
    largest = 0.0
    for channel in range(CHANNEL_COUNT):
        largest = max(largest, abs(command.current[channel]))
    if not all_finite(command.current) or largest > emulator.bench.rotor.max_current:
        emulator.observed.bad_commands += 1
        return
    if emulator.is_linked:  # by the old command's age, since commands that come late do not end an outage
        age = sequence_step(emulator.newest.sequence, emulator.frame.sequence) - 1
        emulator.observed.longest_outage = max(emulator.observed.longest_outage, age * emulator.bench.period_ns * 1e-9)
    emulator.newest = command
    emulator.has_command = emulator.is_linked = True


@compiled
def has_met_deadline(emulator: Emulator) -> bool:
    return emulator.has_command and emulator.newest.sequence == emulator.frame.sequence


@compiled
def finish(emulator: Emulator, motion: Array, injections: Array) -> None:
    """Go on to the next sample."""
    machine, applied, observed = emulator.bench, emulator.applied, emulator.observed
    period = machine.period_ns * 1e-9
    observed.samples += 1
    missed = emulator.is_linked and not has_met_deadline(emulator)
    observed.missed_deadlines += missed
    emulator.recently_missed *= observed.samples % round(COMMAND_TIMEOUT / period) != 0
    emulator.recently_missed += missed * period
    observed.most_missed = max(observed.most_missed, emulator.recently_missed)
    has_core, had_command = machine.core.sample_address != 0, emulator.has_command
    emulator.silence = 0.0 if had_command else emulator.silence + period * emulator.is_linked
    emulator.has_command = False
    if emulator.silence >= COMMAND_TIMEOUT and not emulator.newest.flag_bits:  # a loop that has landed may leave
        emulator.is_linked = False
    if has_core:
        applied.flag_bits = machine.core.output.flag_bits
        copy_into(applied.current, machine.core.output.current)
    else:
        _keep_plain_rules(emulator, had_command, period)
    # The loop's own command counts, so that a core's veto hides no fault of the loop.
    is_off = had_command and not (emulator.newest.flag_bits & ENABLE_AMPLIFIERS or emulator.is_held)
    observed.dropped_time += period * (is_off and abs(machine.rotor.speed) > emulator.landing_speed)
    if emulator.newest.flag_bits & ENABLE_AMPLIFIERS and machine.drive_start_ns == _NOT_YET_NS:
        machine.drive_start_ns, emulator.is_held = machine.time_ns, False
    if emulator.is_held:
        bench.step_held(machine)
        return

    _corrupt_actuators(emulator, injections)
    rotor = machine.rotor
    velocity = max(abs(rigid_motion(rotor, rotor.velocity, RADIAL)), abs(rigid_motion(rotor, rotor.velocity, AXIAL)))
    if has_core:  # its currents are for this sample, and a plain bench's for the next
        bench.apply(machine, applied.flag_bits, applied.current)
    bench.move_on(machine, motion)
    bench.apply(machine, applied.flag_bits, applied.current)
    _observe(emulator, velocity, period)


@compiled
def _keep_plain_rules(emulator: Emulator, has_command: bool, period: float) -> None:
    applied = emulator.applied
    applied.flag_bits = emulator.newest.flag_bits * (emulator.silence < COMMAND_TIMEOUT)
    if has_command:
        copy_into(applied.current, emulator.newest.current)
        command_hold.remember(emulator.hold, applied.current, period)
    elif emulator.is_linked:
        command_hold.recent_mean(emulator.hold, period, applied.current)


@compiled
def _corrupt_actuators(emulator: Emulator, injections: Array) -> None:
    machine, kinds, current, time = emulator.bench, emulator.kinds, emulator.applied.current, drive_time(emulator)
    for injection in injections:
        if injection.start <= time < injection.end:
            channel, other = injection.channel, injection.other
            if injection.kind == Injection.DEAD_AMPLIFIER:
                current[channel] = 0.0
            elif injection.kind == Injection.REVERSED_COIL:
                current[channel] = -current[channel]
            elif injection.kind == Injection.SWAPPED_COILS:
                current[channel], current[other] = current[other], current[channel]
        if injection.kind == Injection.UNPOWERED:
            coasts = has(kinds, Injection.UNPOWERED) and not machine.flag_bits & SPIN_PERMIT
            machine.motor_torque = emulator.torques[int(coasts)]
    rotor = machine.rotor
    per_ampere = rotor.max_current / rotor.mass[RADIAL]
    radial_ki = rotor.ki[UPPER_X] + rotor.ki[LOWER_X]
    machine.extra_force[X] = _SHOCK * radial_ki * per_ampere if has(kinds, Injection.SHOCK) else 0.0
    axis, ki = (Z, rotor.ki[AXIAL_CHANNEL]) if rotor.has_axial else (Y, radial_ki)
    overload = _OVERLOAD * ki * per_ampere if has(kinds, Injection.OVERLOAD) else 0.0
    machine.extra_force[axis] += (overload - machine.extra_force[axis]) * machine.period_ns * 1e-9 / 0.2
    emulator.drive_speed = bench.take_speed_changes(machine, emulator.drive_speed)
    machine.target_speed = emulator.runaway_speed if has(kinds, Injection.RUNAWAY) else emulator.drive_speed
    if has(kinds, Injection.RUNAWAY):
        emulator.applied.flag_bits |= SPIN_PERMIT


@compiled
def _observe(emulator: Emulator, velocity: float, period: float) -> None:
    rotor, observed = emulator.bench.rotor, emulator.observed
    must_levitate = abs(rotor.speed) > emulator.landing_speed or emulator.applied.flag_bits & SPIN_PERMIT != 0
    if must_levitate and drive_time(emulator) >= emulator.catch_time:
        observed.peak_offset = max(observed.peak_offset, largest_displacement(rotor.displacement))
    if rotor.in_contact and emulator.since_contact > 0.05:  # bounces belong to the first contact
        if must_levitate:
            observed.touchdowns += 1
        else:
            observed.landing_velocity = velocity
    is_driven = emulator.newest.flag_bits & emulator.applied.flag_bits & SPIN_PERMIT != 0
    emulator.driven_time = (emulator.driven_time + period) * (
        is_driven and (rotor.in_contact or emulator.driven_time > 0)
    )
    observed.driven_after_touchdown = max(observed.driven_after_touchdown, emulator.driven_time)
    emulator.since_contact = 0.0 if rotor.in_contact else emulator.since_contact + period
