"""Measures the rotor's speed without the encoder, by exciting its tilt about x with a small sinusoidal moment.

With the two tilts as one complex axis, the rotor's dynamic stiffness is Z(ω) = −Jt·ω² + Jp·Ω·ω − k. The moment has
+ω and −ω at once, so Ω = (Z(ω) − Z(−ω)) / (2·ω·Jp), whatever Jt and k really are. A measurement has several blocks, and
their scatter gives its uncertainty.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.controller import Controller
from flywheel_control.core.feedforward.unbalance import closed_loop_stiffness
from flywheel_control.core.monitors.response_probe import largest_fraction
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import RADIAL_CHANNEL_COUNT, TILT, TILT_X, TILT_Y
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

_CYCLES = np.array([3, 6])  # in a block: two tones, so that the unbalance cannot mask both
_LOWER_TONE = 0.35  # of the loop's bandwidth
_SIGNS = (1.0, -1.0, -1.0, 1.0)  # of the blocks, which turns a steady vibration near the tone into scatter
_BLOCKS = len(_SIGNS)
_LEAST_MOTION, _LARGEST_MOTION = 0.02, 0.3  # of the displacement limit
_LEAST_STIFFNESS, _MOST_STIFFNESS = 0.45, 2.0  # of the model's mean of Z(ω) and Z(−ω); contact makes it negative
_FORWARD, _BACKWARD = range(2)


class GyroscopicSpeed(Record):
    block_time: Final[float]
    frequency: Final[Array] = np.zeros(2)  # rad/s, of each tone
    response: Final[Array] = np.zeros(2, complex)  # of actuator and sensor
    mean_stiffness: Final[Array] = np.zeros(2)
    largest_moment: Final[Array] = np.zeros(2)
    least_tilt: Final[float]  # rad
    largest_tilt: Final[float]
    # The measurement that is under way.
    running: bool = False
    tone: int = 0
    tilt: float  # rad, the amplitude aimed for
    amplitude: float = 0.0  # N·m
    time: float = 0.0  # in the block
    block: int = 0
    moments: Array = np.zeros(2, complex)  # the block's Fourier sums, forward and backward
    tilts: Array = np.zeros(2, complex)
    speeds: Array = np.zeros(_BLOCKS, complex)
    stiffnesses: Array = np.zeros(_BLOCKS)
    phasor: complex = 0j
    moment: float = 0.0  # N·m about x, to apply now
    # The result.
    speed: float = 0.0  # rad/s, with sign
    deviation: float = 0.0  # rad/s, its standard error; infinite if the rotor did not move as a free one does


def new_gyroscopic_speed(rig: Rig, bandwidth: float) -> GyroscopicSpeed:
    block_time = 2 * math.pi * _CYCLES[0] / (_LOWER_TONE * bandwidth)
    frequency, levers = 2 * math.pi * _CYCLES / block_time, rig.channels_from_axes[:, TILT_X]
    tilt_limit = rig.offset_limit_m / np.abs(levers).max()
    return GyroscopicSpeed(
        block_time=block_time,
        frequency=frequency,
        response=actuator(rig, rig.radial, frequency) * lag(frequency, rig.displacement_sensor.bandwidth_hz),
        mean_stiffness=-rig.inertias[TILT_X] * frequency**2 - rig.kx @ levers**2,
        largest_moment=largest_fraction(rig, frequency) * rig.largest_forces[TILT_X],
        least_tilt=_LEAST_MOTION * tilt_limit,
        largest_tilt=_LARGEST_MOTION * tilt_limit,
        tilt=_LEAST_MOTION * tilt_limit,
    )


@compiled
def start(
    probe: GyroscopicSpeed, controller: Controller, parameters: Parameters, lag_time: float, speed: float
) -> None:
    frequency = probe.frequency[probe.tone]
    forward = closed_loop_stiffness(controller, parameters, lag_time, TILT, speed, frequency)
    backward = closed_loop_stiffness(controller, parameters, lag_time, TILT, speed, -frequency)
    wanted = 2 * probe.tilt / (1 / abs(forward) + 1 / abs(backward))
    probe.running, probe.amplitude = True, min(wanted, probe.largest_moment[probe.tone])
    probe.time, probe.block, probe.phasor = 0.0, 0, 1.0
    _clear_sums(probe)


@compiled
def stop(probe: GyroscopicSpeed) -> None:
    probe.running, probe.moment = False, 0.0


@compiled
def duration(probe: GyroscopicSpeed) -> float:
    return _BLOCKS * probe.block_time


@compiled
def step(probe: GyroscopicSpeed, parameters: Parameters, position: Array, current: Array, dt: float) -> bool:
    """After the controller's step, with the currents that it asked for. Returns whether a measurement has ended."""
    moment = 0j
    for channel in range(RADIAL_CHANNEL_COUNT):
        lever = complex(parameters.channels_from_axes[channel, TILT_X], parameters.channels_from_axes[channel, TILT_Y])
        moment += lever * parameters.ki[channel] * current[channel]
    tilt, weight = complex(position[TILT_X], position[TILT_Y]), math.sin(math.pi * probe.time / probe.block_time) ** 2
    for whirl in range(2):
        phasor = weight * dt * (probe.phasor if whirl == _BACKWARD else probe.phasor.conjugate())
        probe.moments[whirl] += moment * phasor
        probe.tilts[whirl] += tilt * phasor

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
        probe.moments[whirl] = probe.tilts[whirl] = 0.0


@compiled
def _ratio(moment: complex, tilt: complex) -> complex:
    """Not finite for a tilt of zero, where complex division would raise."""
    return moment * tilt.conjugate() * (1 / (tilt.real**2 + tilt.imag**2))


@compiled
def _end_block(probe: GyroscopicSpeed, polar_inertia: float) -> None:
    response = probe.response[probe.tone]
    forward = _ratio(probe.moments[_FORWARD] * response, probe.tilts[_FORWARD])
    backward = _ratio(probe.moments[_BACKWARD] * response.conjugate(), probe.tilts[_BACKWARD])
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
    probe.deviation = math.sqrt(scatter / (2 * (_BLOCKS - 1) * _BLOCKS)) if is_free else math.inf
