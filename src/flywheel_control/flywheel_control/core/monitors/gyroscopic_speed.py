"""Measures the rotor's speed without the encoder, by exciting its tilt about x with a small sinusoidal moment.

With the two tilts as one complex axis, the rotor's dynamic stiffness is Z(ω) = −Jt·ω² + Jp·Ω·ω − k. The moment has
+ω and −ω at once, so Ω = (Z(ω) − Z(−ω)) / (2·ω·Jp), whatever Jt and k really are. A measurement has several blocks, and
their scatter gives its uncertainty.
"""

import math
from typing import Any, Final

import numpy as np

from flywheel_control.compiled import compiled, scaled
from flywheel_control.core.bearing_force import force_of
from flywheel_control.core.controller import Controller
from flywheel_control.core.feedforward.unbalance import closed_loop_stiffness
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.monitors.response_probe import ClosedLoop, largest_fraction
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import GROUP_COUNT, RADIAL, RADIAL_CHANNEL_COUNT, TILT, TILT_X, TILT_Y
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import RPM

_CYCLES = np.array([3, 6])  # in a block: two tones, so that the unbalance cannot mask both
_LOWER_TONE = 0.35  # of the loop's bandwidth
_BELOW_BENDING = 0.4  # of a bending mode's frequency, at the most: nearer, its gyroscopic coupling would mislead
_CLOSE_CYCLES = np.array([6, 8])  # where that holds the tones down; an octave lower, the road would mask the first
_SIGNS = (1.0, -1.0, -1.0, 1.0)  # of the blocks, which turns a steady vibration near the tone into scatter
_BLOCKS = len(_SIGNS)
_LEAST_MOTION, _LARGEST_MOTION = 0.02, 0.3  # of the displacement limit
_LEAST_STIFFNESS, _MOST_STIFFNESS = 0.45, 2.0  # of the model's mean of Z(ω) and Z(−ω); contact makes it negative
_MODEL_ERROR = 0.06  # of the speed, where the flexibility is subtracted: an error in ki leaves part of it in
_FORWARD, _BACKWARD = range(2)


class GyroscopicSpeed(Record):
    block_time: Final[float]
    frequency: Final[Array] = np.zeros(2)  # rad/s, of each tone
    response: Final[Array] = np.zeros(2, complex)  # of actuator and sensor
    mean_stiffness: Final[Array] = np.zeros(2)
    largest_moment: Final[Array] = np.zeros(2)
    least_tilt: Final[float]  # rad
    largest_tilt: Final[float]
    speed_step: Final[float]  # rad/s
    own_tilt_per_moment: Final[Array] = np.zeros((SPEED_BANDS, 2))  # with the user's controller
    # Where the rotor bends or its housing is softly mounted, part of the measured tilt is not the rigid rotor's.
    is_coupled: Final[bool] = False
    flexibility: Final[Array] = np.zeros(2, complex)  # rad/(N·m), of those modes, at each tone
    tilt_per_moment: Final[Array] = np.zeros((SPEED_BANDS, 2))  # of the closed loop, at each speed and tone
    negative_stiffness: Final[float] = 0.0
    # The measurement that is under way.
    running: bool = False
    tone: int = 0
    tilt: float  # rad, the amplitude aimed for
    amplitude: float = 0.0  # N·m
    time: float = 0.0  # in the block
    block: int = 0
    moments: Array = np.zeros(2, complex)  # the block's Fourier sums, forward and backward
    tilts: Array = np.zeros(2, complex)
    pulls: Array = np.zeros(2, complex)  # the negative stiffness's moment
    speeds: Array = np.zeros(_BLOCKS, complex)
    stiffnesses: Array = np.zeros(_BLOCKS)
    phasor: complex = 0j
    moment: float = 0.0  # N·m about x, to apply now
    # The result.
    speed: float = 0.0  # rad/s, with sign
    deviation: float = 0.0  # rad/s, its standard error; infinite if the rotor did not move as a free one does


def new_gyroscopic_speed(
    rig: Rig, bandwidth: float, closed_loop: ClosedLoop | None, own_loop: ClosedLoop | None
) -> GyroscopicSpeed:
    cycles, block_time = _CYCLES, 2 * math.pi * _CYCLES[0] / (_LOWER_TONE * bandwidth)
    bending_hz = min((mode.frequency_hz for mode in rig.rotor.bending_modes if closed_loop), default=math.inf)
    if cycles[1] / block_time > _BELOW_BENDING * bending_hz:
        cycles, block_time = _CLOSE_CYCLES, _CLOSE_CYCLES[1] / (_BELOW_BENDING * bending_hz)
    frequency, levers = 2 * math.pi * cycles / block_time, rig.channels_from_axes[:, TILT_X]
    tilt_limit = rig.offset_limit_m / np.abs(levers).max()
    coupled: dict[str, Any] = {}
    if closed_loop:
        model = modal_model(rig)
        pushed, sensed = (
            np.linalg.inv(each[:, :GROUP_COUNT])[TILT] @ each for each in (model.at_bearings, model.at_sensors)
        )
        pushed[TILT] = 0
        coupled = {
            "is_coupled": True,
            "flexibility": model.receptance(frequency, 0.0) @ pushed @ sensed,
            "tilt_per_moment": _tilt_per_moment(closed_loop(frequency)),
            "negative_stiffness": rig.kx @ levers**2,
        }
    return GyroscopicSpeed(
        **coupled,
        speed_step=rig.motor.top_speed_rpm * RPM / SPEED_BANDS,
        own_tilt_per_moment=_tilt_per_moment(own_loop(frequency)) if own_loop else np.zeros(1),
        block_time=block_time,
        frequency=frequency,
        response=actuator(rig, rig.slowest_bearing(RADIAL), frequency)
        * lag(frequency, rig.displacement_sensor.bandwidth_hz),
        mean_stiffness=-rig.inertias[TILT_X] * frequency**2 - rig.kx @ levers**2,
        largest_moment=largest_fraction(rig, frequency) * rig.largest_forces[TILT_X],
        least_tilt=_LEAST_MOTION * tilt_limit,
        largest_tilt=_LARGEST_MOTION * tilt_limit,
        tilt=_LEAST_MOTION * tilt_limit,
    )


def _tilt_per_moment(stiffnesses: Array) -> Array:
    return np.linalg.norm(np.linalg.inv(stiffnesses)[..., TILT_X:, TILT_X], axis=-1)


@compiled
def start(probe: GyroscopicSpeed) -> None:
    probe.running, probe.time, probe.block, probe.phasor = True, 0.0, 0, 1.0
    _clear_sums(probe)


@compiled
def set_amplitude(
    probe: GyroscopicSpeed,
    controller: Controller,
    uses_own: bool,
    parameters: Parameters,
    lag_time: float,
    speed: float,
) -> None:
    """At every sample: a moment chosen for stiff gains would rock the rotor too far once they have softened."""
    frequency = probe.frequency[probe.tone]
    forward = closed_loop_stiffness(controller, parameters, lag_time, TILT, speed, frequency)
    backward = closed_loop_stiffness(controller, parameters, lag_time, TILT, speed, -frequency)
    wanted = 2 * probe.tilt / (1 / abs(forward) + 1 / abs(backward))
    if uses_own or probe.is_coupled:
        table = probe.own_tilt_per_moment if uses_own else probe.tilt_per_moment
        wanted = probe.tilt / table[min(int(abs(speed) / probe.speed_step), SPEED_BANDS - 1), probe.tone]
    probe.amplitude = min(wanted, probe.largest_moment[probe.tone])


@compiled
def stop(probe: GyroscopicSpeed) -> None:
    probe.running, probe.moment = False, 0.0


@compiled
def duration(probe: GyroscopicSpeed) -> float:
    return _BLOCKS * probe.block_time


@compiled
def step(
    probe: GyroscopicSpeed, parameters: Parameters, position: Array, displacement: Array, current: Array, dt: float
) -> bool:
    """After the controller's step, with the currents that it asked for. Returns whether a measurement has ended."""
    moment = pull = 0j
    for channel in range(RADIAL_CHANNEL_COUNT):
        lever = complex(parameters.channels_from_axes[channel, TILT_X], parameters.channels_from_axes[channel, TILT_Y])
        by_displacement = parameters.kx[channel] * displacement[channel]
        moment += scaled(
            lever, force_of(parameters, channel, displacement[channel], current[channel]) - by_displacement
        )
        pull += scaled(lever, by_displacement * probe.is_coupled)
    tilt, weight = complex(position[TILT_X], position[TILT_Y]), math.sin(math.pi * probe.time / probe.block_time) ** 2
    for whirl in range(2):
        phasor = weight * dt * (probe.phasor if whirl == _BACKWARD else probe.phasor.conjugate())
        probe.moments[whirl] += moment * phasor
        probe.tilts[whirl] += tilt * phasor
        probe.pulls[whirl] += pull * phasor

    probe.time += dt
    if probe.time >= probe.block_time:
        _end_block(probe, parameters.polar_inertia)
    if probe.block == _BLOCKS:
        _conclude(probe, parameters.polar_inertia)
        stop(probe)
        return True
    phase = probe.frequency[probe.tone] * probe.time
    probe.phasor = _SIGNS[probe.block] * complex(math.cos(phase), math.sin(phase))
    probe.moment = probe.amplitude * probe.phasor.imag
    return False


@compiled
def _clear_sums(probe: GyroscopicSpeed) -> None:
    for whirl in range(2):
        probe.moments[whirl] = probe.tilts[whirl] = probe.pulls[whirl] = 0.0


@compiled
def _rigid_stiffness(probe: GyroscopicSpeed, whirl: int) -> complex:
    """Z at the tone. Not finite for a tilt of zero, where complex division would raise."""
    response, flexibility = probe.response[probe.tone], probe.flexibility[probe.tone]
    if whirl == _BACKWARD:
        response, flexibility = response.conjugate(), flexibility.conjugate()
    moment = probe.moments[whirl] * response + probe.pulls[whirl]
    tilt = probe.tilts[whirl] - flexibility * moment
    return moment * tilt.conjugate() * (1 / (tilt.real**2 + tilt.imag**2)) - probe.negative_stiffness


@compiled
def _end_block(probe: GyroscopicSpeed, polar_inertia: float) -> None:
    forward, backward = _rigid_stiffness(probe, _FORWARD), _rigid_stiffness(probe, _BACKWARD)
    probe.speeds[probe.block] = (forward - backward.conjugate()) * (
        1 / (2 * probe.frequency[probe.tone] * polar_inertia)
    )
    probe.stiffnesses[probe.block] = (forward + backward).real / 2
    probe.time, probe.block = probe.time - probe.block_time, probe.block + 1
    _clear_sums(probe)


@compiled
def _conclude(probe: GyroscopicSpeed, polar_inertia: float) -> None:
    """Noise scatters the imaginary parts as much as the real ones, so both count towards the deviation."""
    mean, scatter = probe.speeds.sum() * (1 / _BLOCKS), 0.0
    for block in range(_BLOCKS):
        scatter += abs(probe.speeds[block] - mean) ** 2
    model = probe.mean_stiffness[probe.tone]
    ratio = probe.stiffnesses.sum() / _BLOCKS / model
    slack = 0.3 * abs(mean.real * probe.frequency[probe.tone] * polar_inertia / model)
    is_free = _LEAST_STIFFNESS - slack < ratio < _MOST_STIFFNESS + slack  # false for NaN
    probe.speed = mean.real if is_free else 0.0
    variance = scatter / (2 * (_BLOCKS - 1) * _BLOCKS)
    if probe.is_coupled:  # the true speed is real, so the mean's imaginary part is error too
        variance += (mean.imag / 3) ** 2 + (_MODEL_ERROR * mean.real) ** 2
    probe.deviation = math.sqrt(variance) if is_free else math.inf
