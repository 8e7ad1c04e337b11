"""The far end of the bench link: a rotor on a moving housing, which gives sensor frames and takes commands."""

from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.supervisor import LIFT_TIME, STEADY_TIME
from flywheel_control.link.frames import (
    AMPLIFIERS_ON,
    BACKUP_IN_CHARGE,
    ENABLE_AMPLIFIERS,
    HOUSING_MOTION_VALID,
    SENSOR_MAGIC,
    SPIN_PERMIT,
    CommandFrame,
    SensorFrame,
)
from flywheel_control.machine.axes import AXIAL_CHANNEL, AXIS_COUNT, CHANNEL_COUNT, GROUP_COUNT, TRANSLATION_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record, UInt32
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.driving.scenario import MAX_EVENTS
from flywheel_sim.lag import follow, lag_weights
from flywheel_sim.plant import firmware_core
from flywheel_sim.plant.firmware_core import FirmwareCore, new_firmware_core
from flywheel_sim.plant.rotor import SimulatedRotor, advance, housing_motion, new_rotor, place, runout

_BIAS_RISE_TIME = 1e-3  # s
_IDLE_CURRENT = 1e-3  # A; a loop that holds a rotor never leaves its coils at exactly zero
_SHAKE_SAMPLES = 64  # of the housing's own motion, kept for the sensors' latency


class _HousingSensors(Record):
    fitted: Final[bool] = False
    latency: Final[float] = 0.0
    lag: Final[Array] = np.zeros(2)
    scale: Final[float] = 1.0
    noise: Final[Array] = np.zeros(6)
    input: Array = np.zeros(6)
    output: Array = np.zeros(6)
    shakes: Array = np.zeros((_SHAKE_SAMPLES, CHANNEL_COUNT))


class SimulatedBench(Record):
    rotor: SimulatedRotor
    core: FirmwareCore = FirmwareCore()
    housing_sensors: _HousingSensors = _HousingSensors()
    body_axes: Final[Array] = np.zeros(6, int)  # which of the vehicle's each of the machine's axes is
    body_signs: Final[Array] = np.zeros(6)
    period_ns: Final[int]
    displacement_noise: Final[float]
    sensor_centre: Final[Array] = np.zeros(CHANNEL_COUNT)
    motor_torque: float
    target_speed: float
    change_count: Final[int]
    next_change: int = 0
    noise_count: Final[int]  # of random numbers in a sample
    noise: Array = np.zeros(CHANNEL_COUNT + 6)
    time_ns: int = 0
    sequence: UInt32 = 0
    drive_start_ns: int = 0  # the bench time at which the drive's series begin
    motion: Array = np.zeros(9)
    extra_force: Array = np.zeros(3)  # m/s², beside the drive's
    # The command in force.
    flag_bits: UInt32 = 0
    command: Array = np.zeros(CHANNEL_COUNT)
    speed_changes: Array = np.zeros((MAX_EVENTS, 2))  # the drive's


def new_bench(rig: Rig, drive: Drive, firmware: Rig | None = None) -> SimulatedBench:
    """`firmware` is the rig for which its core is made. Without one, it is a plain bench."""
    bench = SimulatedBench(
        rotor=new_rotor(rig),
        core=new_firmware_core(firmware) if firmware else FirmwareCore(),
        body_axes=np.abs(rig.machine_from_body).argmax(axis=1),
        body_signs=rig.machine_from_body.sum(axis=1),
        period_ns=round(rig.period * NS_PER_S),
        displacement_noise=rig.displacement_sensor.noise_m,
        sensor_centre=np.array(rig.displacement_sensor.centre_m),
        motor_torque=rig.motor.torque_n_m,
        target_speed=drive.rotor_speed,
        change_count=len(drive.speed_changes),
        noise_count=CHANNEL_COUNT + 6 * (rig.housing_sensors is not None),
    )
    bench.speed_changes[: len(drive.speed_changes)] = np.reshape(drive.speed_changes, (-1, 2))
    if drive.initial_rotor_speed:
        _levitate(bench, rig, drive.initial_rotor_speed)
    if sensors := rig.housing_sensors:
        bench.housing_sensors = _HousingSensors(
            fitted=True,
            latency=sensors.latency_s,
            lag=np.array(lag_weights(sensors.bandwidth_hz, rig.period)),
            scale=1 + sensors.scale_error,
            noise=np.repeat([sensors.force_noise_m_s2, sensors.rate_noise_rad_s], 3),
            input=rig.machine_from_body @ drive.motion[0],
            output=rig.machine_from_body @ drive.motion[0],
        )
    return bench


def _levitate(bench: SimulatedBench, rig: Rig, speed: float) -> None:
    """As another loop would hand the rotor over: spinning at the centre, with the coils carrying their load."""
    currents = np.linalg.solve(rig.channels_from_axes.T, rig.weight) / rig.ki + _IDLE_CURRENT
    currents[AXIAL_CHANNEL] *= rig.axial is not None
    place(bench.rotor, np.zeros(GROUP_COUNT))
    bench.rotor.current = bench.rotor.flux_current = bench.command = currents
    bench.rotor.speed, bench.rotor.bias_level, bench.flag_bits = speed, 1.0, ENABLE_AMPLIFIERS


@compiled
def sense(bench: SimulatedBench, motion: Array, rng: np.random.Generator, frame: SensorFrame) -> None:
    """Fill in the frame for the present sample."""
    for index in range(bench.noise_count):
        bench.noise[index] = rng.standard_normal()
    sense_with(bench, motion, bench.noise, frame)


@compiled
def sense_with(bench: SimulatedBench, motion: Array, noise: Array, frame: SensorFrame) -> None:
    """The same with given standard normal numbers: the displacement sensors', then the housing sensors'."""
    rotor, sensors = bench.rotor, bench.housing_sensors
    frame.magic, frame.sequence, frame.time_ns = SENSOR_MAGIC, bench.sequence, bench.time_ns
    frame.flag_bits = AMPLIFIERS_ON if bench.flag_bits & ENABLE_AMPLIFIERS else 0
    for channel in range(CHANNEL_COUNT):
        error = runout(rotor, channel) + bench.sensor_centre[channel] + bench.displacement_noise * noise[channel]
        frame.displacement[channel] = rotor.sensed[channel] + error
        frame.current[channel] = rotor.current[channel]
    frame.displacement[AXIAL_CHANNEL] *= rotor.has_axial
    frame.speed, frame.angle = rotor.speed, rotor.angle
    if not sensors.fitted:
        return
    frame.flag_bits |= HOUSING_MOTION_VALID
    row, fraction = _place(len(motion), (bench.time_ns - bench.drive_start_ns) * 1e-9 - sensors.latency)
    for axis in range(6):
        value = _between_rows(bench, motion, row, fraction, axis)[0]
        value += bench.extra_force[axis] if axis < TRANSLATION_COUNT else 0.0
        if rotor.has_mount and axis < AXIS_COUNT:
            value += _shake(bench, axis)
        sensors.output[axis] = follow(sensors.output[axis], sensors.input[axis], value, sensors.lag[0], sensors.lag[1])
        sensors.input[axis] = value
        reading = sensors.scale * sensors.output[axis] + sensors.noise[axis] * noise[CHANNEL_COUNT + axis]
        if axis < 3:
            frame.specific_force[axis] = reading
        else:
            frame.angular_rate[axis - 3] = reading


@compiled
def _shake(bench: SimulatedBench, axis: int) -> float:
    """The housing's acceleration or tilt rate on its mount, one latency ago."""
    rotor, sensors, now = bench.rotor, bench.housing_sensors, bench.time_ns // bench.period_ns
    is_force = axis < TRANSLATION_COUNT  # known for the middle of the last substep
    sensors.shakes[now % _SHAKE_SAMPLES, axis] = housing_motion(rotor, axis)
    ago = clamp((sensors.latency - is_force * rotor.dt / 2) / (bench.period_ns * 1e-9), 0.0, _SHAKE_SAMPLES - 2.0)
    later, earlier = (
        sensors.shakes[(now - int(ago)) % _SHAKE_SAMPLES, axis],
        sensors.shakes[(now - int(ago) - 1) % _SHAKE_SAMPLES, axis],
    )
    return later + (ago - int(ago)) * (earlier - later)


@compiled
def run_core(bench: SimulatedBench, frame: SensorFrame) -> None:
    """After `sense`. The core chooses the currents for this sample, and the frame's flags."""
    if bench.core.sample_address:
        firmware_core.sample(bench.core, frame)
        if bench.time_ns == 0:  # a run that starts at speed has had no command to miss
            frame.flag_bits &= ~BACKUP_IN_CHARGE
        apply(bench, bench.core.output.flag_bits, bench.core.output.current)


@compiled
def apply(bench: SimulatedBench, flag_bits: int, current: Array) -> None:
    bench.flag_bits = flag_bits
    for channel in range(CHANNEL_COUNT):
        bench.command[channel] = current[channel] if flag_bits & ENABLE_AMPLIFIERS else 0.0


@compiled
def step(bench: SimulatedBench, motion: Array, command: CommandFrame) -> None:
    """Go on to the next sample under the command in force. The command for this sample's frame applies from then on."""
    move_on(bench, motion)
    if bench.core.sample_address:
        firmware_core.receive(bench.core, command)
    else:
        apply(bench, command.flag_bits, command.current)


@compiled
def move_on(bench: SimulatedBench, motion: Array) -> None:
    period = bench.period_ns * 1e-9
    row, fraction = _place(len(motion), (bench.time_ns - bench.drive_start_ns) * 1e-9 + period / 2)
    for axis in range(6):
        bench.motion[axis], change = _between_rows(bench, motion, row, fraction, axis)
        if axis >= 3:
            bench.motion[axis + 3] = change / STEP if 0 < fraction < 1 else 0.0
        else:
            bench.motion[axis] += bench.extra_force[axis]

    bench.target_speed = take_speed_changes(bench, bench.target_speed)
    wanted_speed = bench.target_speed if bench.flag_bits & SPIN_PERMIT else 0.0
    torque = (wanted_speed - bench.rotor.speed) * bench.rotor.polar_inertia / period
    is_on = bench.flag_bits & ENABLE_AMPLIFIERS != 0
    bench.rotor.bias_level = clamp(bench.rotor.bias_level + (period if is_on else -period) / _BIAS_RISE_TIME, 0.0, 1.0)
    advance(bench.rotor, bench.command, clamp(torque, -bench.motor_torque, bench.motor_torque), bench.motion)

    bench.time_ns += bench.period_ns
    bench.sequence += 1


@compiled
def take_speed_changes(bench: SimulatedBench, asked: float) -> float:
    """The speed that the drive asks of the motor: `asked`, unless a change has come due since the last call."""
    time = (bench.time_ns - bench.drive_start_ns) * 1e-9
    while bench.next_change < bench.change_count and bench.speed_changes[bench.next_change, 0] <= time:
        asked = bench.speed_changes[bench.next_change, 1]
        bench.next_change += 1
    return asked


@compiled
def step_held(bench: SimulatedBench) -> None:
    """Go on to the next sample with the rotor spinning where it is, as if another loop still held it."""
    bench.rotor.angle = (bench.rotor.angle + bench.rotor.speed * bench.period_ns * 1e-9) % (2 * np.pi)
    bench.time_ns += bench.period_ns
    bench.sequence += 1


@compiled
def _between_rows(bench: SimulatedBench, motion: Array, row: int, fraction: float, axis: int) -> tuple[float, float]:
    """The vehicle's motion along one of the machine's axes, and its change over that row."""
    column, sign = bench.body_axes[axis], bench.body_signs[axis]
    change = motion[row + 1, column] - motion[row, column]
    return sign * (motion[row, column] + fraction * change), sign * change


@compiled
def _place(rows: int, time: float) -> tuple[int, float]:
    """The row of the drive's series before a time, and how far the time lies towards the next."""
    position = clamp(time / STEP, 0.0, rows - 1.0)
    row = min(int(position), rows - 2)
    return row, position - row


def expected_speed(rig: Rig, drive: Drive, time: Array) -> Array:
    """The rotor speed (rad/s) of a run in which lift-off goes to plan."""
    acceleration = rig.motor.torque_n_m / rig.rotor.polar_inertia_kg_m2
    speed, permit_time = np.full(len(time), drive.initial_rotor_speed), LIFT_TIME + STEADY_TIME
    starts = [permit_time, *(max(start, permit_time) for start, _ in drive.speed_changes)]
    targets, reached = [drive.rotor_speed, *(target for _, target in drive.speed_changes)], drive.initial_rotor_speed
    for start, end, target in zip(starts, [*starts[1:], np.inf], targets, strict=True):
        during = (time >= start) & (time < end)
        reach = (np.append(time[during], end) - start) * acceleration
        speeds = np.clip(target, reached - reach, reached + reach)
        speed[during], reached = speeds[:-1], speeds[-1]
    return speed


def spin_up_time(rig: Rig, speed: float) -> float:
    """From the first sample until the rotor has lifted off and reached a speed (rad/s)."""
    return LIFT_TIME + STEADY_TIME + speed * rig.rotor.polar_inertia_kg_m2 / rig.motor.torque_n_m
