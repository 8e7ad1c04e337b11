"""Makes the signals in the emulator's frames lie, as the injected faults say."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.link.frames import AMPLIFIER_FAULT, HOUSING_MOTION_VALID, SensorFrame
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import GRAVITY, RPM
from flywheel_sim.emulation.injection import InjectedFault, Injection

IMU_RANGE = 15.9 * GRAVITY


class SignalFaults(Record):
    period: Final[float]
    noise: Final[float]  # m
    centre: Final[Array] = np.zeros(CHANNEL_COUNT)
    speed_jump: Final[float]  # rad/s
    last: SensorFrame = SensorFrame()  # as it was sent
    slipped: float = 0.0  # rad, by which the encoder has fallen behind the rotor


def new_signal_faults(rig: Rig) -> SignalFaults:
    sensor = rig.displacement_sensor
    return SignalFaults(
        period=rig.period,
        noise=sensor.noise_m,
        centre=np.array(sensor.centre_m),
        speed_jump=1.2 * rig.motor.top_speed_rpm * RPM,
    )


@compiled
def corrupt(state: SignalFaults, frame: SensorFrame, injections: Array, time: float, rng: np.random.Generator) -> None:
    """The coupling comes first, since the encoder's own faults act on what it passes on."""
    coupled = 1.0
    for injection in injections:
        if injection.start <= time < injection.end and injection.kind == Injection.COUPLING_SLIP:
            coupled *= min(max(1 - (time - injection.onset) / injection.amount, 0.0), 1.0)
        elif injection.start <= time < injection.end and injection.kind == Injection.ENCODER_GAIN:
            coupled *= injection.amount
    if coupled != 1 or state.slipped:
        state.slipped += (1 - coupled) * frame.speed * state.period
        frame.speed, frame.angle = coupled * frame.speed, (frame.angle - state.slipped) % (2 * math.pi)

    is_stuck = False
    for injection in injections:
        if injection.start <= time < injection.end:
            _corrupt_displacement(state, frame.displacement, injection, max(time - injection.onset, 0.0), rng)
            _corrupt_machine(state, frame, injection, rng)
            _corrupt_motion(state.last, frame, injection.kind)
            is_stuck |= injection.kind == Injection.FRAME_STUCK and state.last.magic != 0
    if is_stuck:
        _repeat(state.last, frame)
    state.last = frame


@compiled
def _corrupt_displacement(
    state: SignalFaults, displacement: Array, injection: InjectedFault, age: float, rng: np.random.Generator
) -> None:
    kind, channel, size = injection.kind, injection.channel, injection.amount
    if kind == Injection.NON_FINITE:
        displacement[channel] = np.nan
    elif kind == Injection.SPIKE or kind == Injection.SENSOR_STEP:
        displacement[channel] += size
    elif kind == Injection.FROZEN_SENSOR:
        displacement[channel] = state.last.displacement[channel]
    elif kind == Injection.DEAD_SENSOR:
        displacement[channel] = size * rng.standard_normal()
    elif kind == Injection.STUCK_SENSOR:
        displacement[channel] = state.centre[channel] + size + state.noise * rng.standard_normal()
    elif kind == Injection.DRIFTING_SENSOR:
        displacement[channel] += size * age
    elif kind == Injection.SENSOR_GAIN:
        displacement[channel] += (size - 1) * (displacement[channel] - state.centre[channel])
    elif kind == Injection.NOISY_SENSOR:
        displacement[channel] += size * rng.standard_normal()
    elif kind == Injection.REVERSED_SENSOR:
        displacement[channel] = -displacement[channel]
    elif kind == Injection.SWAPPED_SENSORS:
        other = injection.other
        displacement[channel], displacement[other] = displacement[other], displacement[channel]


@compiled
def _corrupt_machine(
    state: SignalFaults, frame: SensorFrame, injection: InjectedFault, rng: np.random.Generator
) -> None:
    kind, channel, size, last = injection.kind, injection.channel, injection.amount, state.last
    if kind == Injection.CURRENT_NON_FINITE:
        frame.current[channel] = np.nan
    elif kind == Injection.CURRENT_FROZEN:
        frame.current[channel] = last.current[channel]
    elif kind == Injection.CURRENT_GAIN:
        frame.current[channel] *= size
    elif kind == Injection.AMPLIFIER_FLAG:
        frame.flag_bits |= AMPLIFIER_FAULT
    elif kind == Injection.SPEED_FROZEN:
        frame.speed = last.speed
    elif kind == Injection.SPEED_JUMP:
        frame.speed += state.speed_jump
    elif kind == Injection.SPEED_ZERO:
        frame.speed = 0.0
    elif kind == Injection.SPEED_REVERSED:
        frame.speed = -frame.speed
    elif kind == Injection.SPEED_DECAY:
        frame.speed = last.speed * (1 - state.period / size)
    elif kind == Injection.ANGLE_FROZEN:
        frame.angle = last.angle
    elif kind == Injection.ANGLE_NOISE:
        frame.angle += size * rng.standard_normal()
    elif kind == Injection.SEQUENCE_STUCK:
        frame.sequence = last.sequence
    elif kind == Injection.TIME_STUCK:
        frame.time_ns = last.time_ns


@compiled
def _corrupt_motion(last: SensorFrame, frame: SensorFrame, kind: int) -> None:
    if kind == Injection.IMU_DEAD:
        frame.flag_bits &= ~HOUSING_MOTION_VALID
    elif kind == Injection.IMU_TURNED:
        for axis in range(2):
            frame.specific_force[axis] *= -1
            frame.angular_rate[axis] *= -1
    elif kind == Injection.IMU_SPIKE:
        frame.specific_force[2] = IMU_RANGE
    elif kind == Injection.IMU_FROZEN:
        copy_into(frame.specific_force, last.specific_force)
        copy_into(frame.angular_rate, last.angular_rate)


@compiled
def _repeat(last: SensorFrame, frame: SensorFrame) -> None:
    frame.sequence, frame.time_ns, frame.flag_bits = last.sequence, last.time_ns, last.flag_bits
    frame.speed, frame.angle = last.speed, last.angle
    copy_into(frame.displacement, last.displacement)
    copy_into(frame.current, last.current)
    _corrupt_motion(last, frame, Injection.IMU_FROZEN.value)
