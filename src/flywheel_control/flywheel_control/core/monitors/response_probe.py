"""A small sinusoidal force that should move the rotor by a given amplitude along x, y and z, for `response_check`."""

import math
from collections.abc import Callable
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.controller import Controller, response
from flywheel_control.core.controller.signals import TONES
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.parameters import Parameters
from flywheel_control.machine.axes import (
    AXIAL_CHANNEL,
    AXIS_COUNT,
    GROUP_OF_AXIS,
    MIRRORED_AXES,
    TILT_X,
    TILT_Y,
    TRANSLATION_COUNT,
    X,
    Y,
    Z,
)
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record
from flywheel_control.units import RPM

# Of the loop's bandwidth. Above it, the rotor's own motion is small; far above, contact would no longer hamper it.
_LOWEST_TONE, _HIGHEST_TONE = 0.85, 2.4
_HIGHEST_FREQUENCY = 1400.0  # rad/s
_SEPARATION = 0.3  # of the bandwidth, between a tone and other vibration
_LARGEST_CURRENT, _LARGEST_VOLTAGE = 0.08, 0.3  # of the amplifiers'
_LARGEST_MOTION = 0.2  # of the displacement limit

# From frequencies to the force that moves each axis of the closed loop: [speed band, frequency, axis, axis].
ClosedLoop = Callable[[Array], Array]


class ResponseProbe(Record):
    frequencies: Final[Array] = np.zeros(TONES)  # rad/s
    plant_stiffness: Final[Array] = np.zeros((TONES, TRANSLATION_COUNT), complex)  # N/m, without the controller
    # The closed loop's instead, for a coupled rig or the user's controller: [speed, tone, axis pushed, axis moved].
    speed_step: Final[float]  # rad/s
    is_coupled: Final[bool]
    coupled_stiffness: Final[Array] = np.zeros((SPEED_BANDS, TONES, AXIS_COUNT, TRANSLATION_COUNT), complex)
    own_stiffness: Final[Array] = np.zeros((SPEED_BANDS, TONES, AXIS_COUNT, TRANSLATION_COUNT), complex)
    largest_force: Final[Array] = np.zeros((TONES, TRANSLATION_COUNT))
    largest_motion: Final[float]  # m
    separation: Final[float]  # rad/s
    harmonics: Final[int]  # of the rotor's speed, that the readings hold
    # For the tone in use.
    tone: int = 0
    pushes_across: bool = False
    stiffness: Array = np.zeros((AXIS_COUNT, TRANSLATION_COUNT), complex)  # of the closed loop
    largest: Array = np.zeros(TRANSLATION_COUNT)  # m
    phasor: complex = 1 + 0j
    phasor_step: complex = 0j
    motion: Array = np.zeros(TRANSLATION_COUNT)  # m, the amplitude aimed for; `response_check` sets it
    force: Array = np.zeros(AXIS_COUNT)  # the result


def largest_fraction(rig: Rig, frequency: Array) -> Array:
    """Of the bearings' force, that a probe at these frequencies (rad/s) may take."""
    amplifier = rig.amplifier
    full_voltage = frequency * amplifier.coil_inductance_h * amplifier.max_current_a
    return np.minimum(_LARGEST_CURRENT, _LARGEST_VOLTAGE * amplifier.max_voltage_v / full_voltage)


def new_response_probe(
    rig: Rig, bandwidth: float, closed_loop: ClosedLoop | None, own_loop: ClosedLoop | None
) -> ResponseProbe:
    to_channels = np.linalg.inv(rig.channels_from_axes).T
    frequencies = np.geomspace(_LOWEST_TONE * bandwidth, min(_HIGHEST_TONE * bandwidth, _HIGHEST_FREQUENCY), TONES)
    compliance = np.linalg.inv(rig.sensors_from_axes) @ plant_response(rig, frequencies, 0.0) / rig.ki @ to_channels
    return ResponseProbe(
        frequencies=frequencies,
        plant_stiffness=1 / compliance.diagonal(axis1=1, axis2=2)[:, :TRANSLATION_COUNT]
        + rig.kx @ rig.channels_from_axes[:, :TRANSLATION_COUNT],
        largest_force=np.outer(
            largest_fraction(rig, frequencies), rig.largest_forces[:TRANSLATION_COUNT] * [1, 1, bool(rig.axial)]
        ),
        speed_step=rig.motor.top_speed_rpm * RPM / SPEED_BANDS,
        is_coupled=closed_loop is not None,
        own_stiffness=own_loop(frequencies)[..., :TRANSLATION_COUNT] if own_loop else np.zeros(1),
        coupled_stiffness=closed_loop(frequencies)[..., :TRANSLATION_COUNT] if closed_loop else np.zeros(1),
        largest_motion=_LARGEST_MOTION * rig.offset_limit_m,
        separation=_SEPARATION * bandwidth,
        harmonics=max(len(rig.displacement_sensor.runout_m), 1),
    )


@compiled
def choose_tone(probe: ResponseProbe, speed: float, tilt_tone: float, vibration: float, avoided_tone: int) -> None:
    """Of those that keep clear of other vibration, the furthest from one tone. An absent frequency is 0."""
    best, best_score = 0, -math.inf
    for tone in range(TONES):
        separation = 2 * abs(probe.frequencies[tone] - tilt_tone)
        for harmonic in range(1, probe.harmonics + 1):  # the higher ones are smaller, so they may come nearer
            separation = min(separation, harmonic * abs(probe.frequencies[tone] - harmonic * speed))
        clearness = min(separation / probe.separation, 1.0)
        if vibration > 0:  # its notch is wide, but it may have passed, so it counts for less
            clearness *= min(0.4 + 0.3 * abs(probe.frequencies[tone] - vibration) / probe.separation, 1.0)
        score = clearness + 0.1 * abs(tone - avoided_tone) + 0.05 * (tone == probe.tone)
        if score > best_score:
            best, best_score = tone, score
    probe.tone = best


@compiled
def tune(probe: ResponseProbe, parameters: Parameters, controller: Controller, uses_own: bool, speed: float) -> None:
    """To the tone and the gains in force."""
    for axis in range(TRANSLATION_COUNT):
        if uses_own or probe.is_coupled:
            tables = probe.own_stiffness if uses_own else probe.coupled_stiffness
            table = tables[min(int(abs(speed) / probe.speed_step), SPEED_BANDS - 1), probe.tone]
            for pushed in range(AXIS_COUNT):
                probe.stiffness[pushed, axis] = table[pushed, axis] * (
                    MIRRORED_AXES[pushed] * MIRRORED_AXES[axis] if speed < 0 else 1
                )
        else:
            feedback = response(controller, GROUP_OF_AXIS[axis], probe.tone)
            probe.stiffness[axis, axis] = probe.plant_stiffness[probe.tone, axis] + feedback
        by_force = probe.largest_force[probe.tone, axis] / abs(probe.stiffness[axis, axis])
        probe.largest[axis] = min(probe.largest_motion, by_force)
    probe.pushes_across = uses_own or probe.is_coupled
    step = probe.frequencies[probe.tone] * parameters.period
    probe.phasor, probe.phasor_step = probe.phasor * (1 / abs(probe.phasor)), complex(math.cos(step), math.sin(step))


@compiled
def axial_current(probe: ResponseProbe, parameters: Parameters) -> tuple[float, float]:
    """The mean square (A²) and the frequency (rad per sample) of the current that gives the axial motion."""
    stiffness, scale = probe.plant_stiffness[probe.tone, Z], probe.motion[Z] / parameters.ki[AXIAL_CHANNEL]
    square = (stiffness.real**2 + stiffness.imag**2) * scale**2 / 2 if parameters.has_axial else 0.0
    return square, probe.frequencies[probe.tone] * parameters.period


@compiled
def phasor_along(probe: ResponseProbe, axis: int) -> complex:
    """The radial motion is a circle, which adds the least to the displacement."""
    return probe.phasor * 1j if axis == Y else probe.phasor


@compiled
def push(probe: ResponseProbe) -> None:
    for axis in range(TRANSLATION_COUNT):
        probe.force[axis] = probe.motion[axis] * (probe.stiffness[axis, axis] * phasor_along(probe, axis)).real
    probe.force[TILT_X] = probe.force[TILT_Y] = 0.0
    if probe.pushes_across:
        for moved in (X, Y):
            for pushed in (X + Y - moved, TILT_X, TILT_Y):
                probe.force[pushed] += (
                    probe.motion[moved] * (probe.stiffness[pushed, moved] * phasor_along(probe, moved)).real
                )
