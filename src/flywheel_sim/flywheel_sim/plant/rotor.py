"""The rotor in its bearings: the modal model, amplifiers, eddy currents, sensor lag, runout and backup bearings.

Each substep is a leapfrog step, with damping and gyroscopic coupling taken at its middle, so that whirl neither gains
nor loses energy. Positions are relative to the vehicle, and lateral ones are complex, as in the modal model.
"""

import cmath
import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled, scaled
from flywheel_control.core.bearing_force import differential_force
from flywheel_control.machine.axes import (
    AXIAL_BEARING,
    AXIAL_CHANNEL,
    AXIS_OF_CHANNEL,
    BEARING_COUNT,
    CHANNEL_COUNT,
    FIRST_CHANNEL,
    GROUP_COUNT,
    GROUP_OF_AXIS,
    LOWER_BEARING,
    RADIAL,
    TILT,
    TILT_X,
    TRANSLATION_COUNT,
    UPPER_BEARING,
    X,
    Y,
    Z,
)
from flywheel_control.machine.modal_model import ModalModel, modal_model
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import MOST_HARMONICS
from flywheel_control.records import Array, Record
from flywheel_sim.lag import follow, lag_weights

MOST_MODES = 16

_LONGEST_SUBSTEP = 50e-6  # s
_CONTACT_FREQUENCY = 2000.0  # rad/s of the rotor on one backup bearing
_CONTACT_DAMPING_RATIO = 0.2
_JOURNAL_RADIUS = 80.0  # clearances
_LARGEST_TURN = 0.3  # rad of a resonance in one substep
_RUNOUT_PHASES = (0.7, 2.3)  # rad, of the upper and lower journal; any would do
_AT_REST = 0.6 - 0.8j  # the direction in which a rotor lies that no weight pulls sideways


class SimulatedRotor(Record):
    # The modal model.
    modes: Final[int]
    mass: Final[Array] = np.zeros(MOST_MODES)
    stiffness: Final[Array] = np.zeros(MOST_MODES)  # per mass, like the next two
    damping: Final[Array] = np.zeros(MOST_MODES)
    whirl: Final[Array] = np.zeros(MOST_MODES)  # the eigenvalues of M⁻¹·G
    from_whirl: Final[Array] = np.zeros((MOST_MODES, MOST_MODES))  # its eigenvectors
    to_whirl: Final[Array] = np.zeros((MOST_MODES, MOST_MODES))
    tilt_coupling: Final[Array] = np.zeros(MOST_MODES)  # its column for the rotor's tilt
    at_bearings: Final[Array] = np.zeros((BEARING_COUNT, MOST_MODES))
    at_sensors: Final[Array] = np.zeros((BEARING_COUNT, MOST_MODES))
    housing: Final[Array] = np.zeros((GROUP_COUNT, MOST_MODES))
    has_mount: Final[bool]
    has_axial: Final[bool]  # without that bearing, a coupling holds the shaft
    level_force: Final[Array] = np.zeros(TRANSLATION_COUNT)  # m/s², at which everything but the coils is in balance
    weight: Final[Array] = np.zeros(MOST_MODES, complex)  # m/s², that is left to the coils
    # The rest of the machine.
    polar_inertia: Final[float]
    eccentricity: Final[float]
    harmonics: Final[int]
    runout: Final[Array] = np.zeros(MOST_HARMONICS)
    kx: Final[Array] = np.zeros(CHANNEL_COUNT)
    ki: Final[Array] = np.zeros(CHANNEL_COUNT)
    bias: Final[Array] = np.zeros(CHANNEL_COUNT)
    air_gap: Final[Array] = np.zeros(CHANNEL_COUNT)
    clearance: Final[Array] = np.zeros(BEARING_COUNT)
    contact_mass: Final[Array] = np.zeros(BEARING_COUNT)
    friction: Final[float]
    max_current: Final[float]
    max_voltage: Final[float]
    inductance: Final[float]
    resistance: Final[float]
    substeps: Final[int]
    dt: Final[float]
    amplifier_coefficient: Final[float]
    eddy_lag: Final[Array] = np.zeros((CHANNEL_COUNT, 2))
    sensor_lag: Final[Array] = np.zeros(2)
    # The state.
    position: Array = np.zeros(MOST_MODES, complex)
    velocity: Array = np.zeros(MOST_MODES, complex)
    acceleration: Array = np.zeros(MOST_MODES, complex)  # without the gyroscopic coupling
    imposed: Array = np.zeros(MOST_MODES, complex)  # the part of that from the vehicle and the unbalance
    whirling: Array = np.zeros(MOST_MODES, complex)  # velocities, along the eigenvectors
    speed: float = 0.0
    angle: float = 0.0
    turn: float = 0.0  # rad in a sample
    turn_step: complex = 0j
    unbalance_direction: complex = 0j
    displacement: Array = np.zeros(CHANNEL_COUNT)
    before_lag: Array = np.zeros(CHANNEL_COUNT)  # the displacement at the sensors
    sensed: Array = np.zeros(CHANNEL_COUNT)  # and after their lag, before their noise
    current: Array = np.zeros(CHANNEL_COUNT)
    flux_current: Array = np.zeros(CHANNEL_COUNT)  # the current after the eddy lag
    bias_level: float = 0.0  # from 0 with the amplifiers off to 1
    in_contact: bool = False


def new_rotor(rig: Rig, model: ModalModel | None = None) -> SimulatedRotor:
    """At rest on its backup bearings, where its weight or the magnets' negative stiffness has pulled it."""
    model, amplifier, runout = model or modal_model(rig), rig.amplifier, rig.displacement_sensor.runout_m
    substeps = math.ceil(rig.period * max(1 / _LONGEST_SUBSTEP, model.frequency.max() / _LARGEST_TURN) - 1e-9)
    dt, clearance, rigid = (
        rig.period / substeps,
        rig.clearances[list(FIRST_CHANNEL)],
        model.at_bearings[:, :GROUP_COUNT],
    )
    root = np.sqrt(model.mass)
    whirl, shapes = np.linalg.eigh(model.gyroscopic / np.outer(root, root))
    up = rig.level_force - rig.carried_force
    weight = np.array([complex(up[X], up[Y]), up[Z] * bool(rig.axial), 0]) * rig.rotor.mass_kg
    rotor = SimulatedRotor(
        modes=len(model.mass),
        mass=_padded(model.mass),
        stiffness=_padded(model.frequency**2),
        damping=_padded(2 * model.damping_ratio * model.frequency),
        whirl=_padded(whirl),
        from_whirl=_padded(shapes / root[:, None], MOST_MODES),
        to_whirl=_padded(shapes.T * root, MOST_MODES),
        tilt_coupling=_padded(model.gyroscopic[TILT] / model.mass),
        at_bearings=_padded(model.at_bearings, BEARING_COUNT),
        at_sensors=_padded(model.at_sensors, BEARING_COUNT),
        housing=_padded(model.housing, GROUP_COUNT),
        has_mount=bool(model.housing.any()),
        has_axial=rig.axial is not None,
        level_force=rig.level_force,
        weight=_padded(weight @ (model.housing - model.rotor) / model.mass),
        bias=rig.bias,
        air_gap=rig.air_gaps,
        polar_inertia=rig.rotor.polar_inertia_kg_m2,
        eccentricity=rig.rotor.eccentricity_m,
        harmonics=len(runout),
        runout=np.pad(runout, (0, MOST_HARMONICS - len(runout))),
        kx=rig.kx,
        ki=rig.ki,
        clearance=clearance,
        contact_mass=1 / (rigid**2 @ (1 / model.mass[:GROUP_COUNT])),
        friction=rig.backup_friction,
        max_current=amplifier.max_current_a,
        max_voltage=amplifier.max_voltage_v,
        inductance=amplifier.coil_inductance_h,
        resistance=amplifier.coil_resistance_ohm,
        substeps=substeps,
        dt=dt,
        amplifier_coefficient=1 - lag_weights(amplifier.bandwidth_hz, dt)[0],
        eddy_lag=np.array([lag_weights(bearing.eddy_bandwidth_hz, dt) for bearing in rig.bearings]),
        sensor_lag=np.array(lag_weights(rig.displacement_sensor.bandwidth_hz, dt)),
    )
    resting = np.array([*[-weight[RADIAL] / abs(weight[RADIAL]) if weight[RADIAL] else _AT_REST] * 2, -bool(rig.axial)])
    place(rotor, np.linalg.solve(rigid, resting * clearance))
    return rotor


def place(rotor: SimulatedRotor, position: Array) -> None:
    """Put the rigid rotor somewhere, by group, with its sensors settled."""
    rotor.position[:GROUP_COUNT] = position
    rotor.displacement = (rotor.at_bearings @ rotor.position).view(float)[:CHANNEL_COUNT]
    rotor.before_lag = rotor.sensed = (rotor.at_sensors @ rotor.position).view(float)[:CHANNEL_COUNT]


def _padded(values: Array, *rows: int) -> Array:
    return np.pad(values, [(0, size - had) for size, had in zip((*rows, MOST_MODES), values.shape, strict=True)])


@compiled
def advance(rotor: SimulatedRotor, command: Array, torque: float, motion: Array) -> None:
    """Step one sample period. `motion` is the vehicle's specific force, angular rate and angular acceleration."""
    if rotor.modes == GROUP_COUNT:  # with a constant count the loops unroll, which halves the time
        _advance_modes(rotor, GROUP_COUNT, command, motion)
    else:
        _advance_modes(rotor, rotor.modes, command, motion)
    period = rotor.dt * rotor.substeps
    gained = torque / rotor.polar_inertia * period
    rotor.angle += (rotor.speed + gained / 2) * period
    rotor.angle -= 2 * math.pi * math.floor(rotor.angle / (2 * math.pi))
    rotor.speed += gained


@compiled
def runout(rotor: SimulatedRotor, channel: int) -> float:
    """What the journal's own shape adds to a sensor's reading."""
    total = 0.0
    if channel != AXIAL_CHANNEL:
        for harmonic in range(rotor.harmonics):
            passing = rotor.angle - AXIS_OF_CHANNEL[channel] * math.pi / 2
            total += rotor.runout[harmonic] * math.cos((harmonic + 1) * passing + _RUNOUT_PHASES[channel // 2])
    return total


@compiled
def combined(weights: Array, values: Array, modes: int) -> complex:
    total = scaled(values[0], weights[0])
    for mode in range(1, modes):
        total += scaled(values[mode], weights[mode])
    return total


@compiled
def _advance_modes(rotor: SimulatedRotor, modes: int, command: Array, motion: Array) -> None:
    dt, position, velocity = rotor.dt, rotor.position, rotor.velocity
    _impose(rotor, modes, motion)
    rotor.in_contact = False
    for _ in range(rotor.substeps):
        for mode in range(modes):
            position[mode] += scaled(velocity[mode], dt / 2)
        upper = _bearing_force(rotor, modes, UPPER_BEARING, command)
        lower = _bearing_force(rotor, modes, LOWER_BEARING, command)
        axial = _bearing_force(rotor, modes, AXIAL_BEARING, command)
        for mode in range(modes):
            shape = rotor.at_bearings[:, mode]
            force = (
                scaled(upper, shape[UPPER_BEARING])
                + scaled(lower, shape[LOWER_BEARING])
                + scaled(axial, shape[AXIAL_BEARING])
            )
            push = scaled(force, 1 / rotor.mass[mode]) + rotor.imposed[mode]
            if mode >= GROUP_COUNT:
                push -= scaled(position[mode], rotor.stiffness[mode]) + scaled(velocity[mode], rotor.damping[mode])
                push = scaled(push, 1 / (1 + rotor.damping[mode] * dt / 2))
            rotor.acceleration[mode] = push
            velocity[mode] += scaled(push, dt / 2)
        _couple_gyroscopically(rotor, modes)
        for mode in range(modes):
            velocity[mode] += scaled(rotor.acceleration[mode], dt / 2)
            position[mode] += scaled(velocity[mode], dt / 2)
        for bearing in range(BEARING_COUNT):
            at_sensor = combined(rotor.at_sensors[bearing], position, modes)
            _sense(rotor, 2 * bearing, at_sensor.real)
            if bearing != AXIAL_BEARING:
                _sense(rotor, 2 * bearing + 1, at_sensor.imag)
    for bearing in range(BEARING_COUNT):
        displacement = combined(rotor.at_bearings[bearing], position, modes)
        rotor.displacement[2 * bearing] = displacement.real
        if bearing != AXIAL_BEARING:
            rotor.displacement[2 * bearing + 1] = displacement.imag


@compiled
def _couple_gyroscopically(rotor: SimulatedRotor, modes: int) -> None:
    """For one substep, which turns each eigenvector's velocity without changing its size."""
    if modes == GROUP_COUNT:
        rotor.velocity[TILT] *= _rotation(rotor.tilt_coupling[TILT] * rotor.speed * rotor.dt)
        return
    for mode in range(modes):
        turn = _rotation(rotor.whirl[mode] * rotor.speed * rotor.dt)
        rotor.whirling[mode] = combined(rotor.to_whirl[mode], rotor.velocity, modes) * turn
    for mode in range(modes):
        rotor.velocity[mode] = combined(rotor.from_whirl[mode], rotor.whirling, modes)


@compiled
def _rotation(angle: float) -> complex:
    """exp(i·angle), by the trapezoidal rule."""
    return scaled(complex(1 - angle**2 / 4, angle), 1 / (1 + angle**2 / 4))


@compiled
def _impose(rotor: SimulatedRotor, modes: int, motion: Array) -> None:
    """The unbalance acts as at the middle of the period."""
    force, rate, angular_acceleration = motion[:3], motion[3:6], motion[6:]
    level = rotor.level_force
    base = (
        complex(force[X] - level[X], force[Y] - level[Y]),
        complex((force[Z] - level[Z]) * rotor.has_axial),
        complex(angular_acceleration[Y], -angular_acceleration[X]),
    )
    for mode in range(modes):
        rotor.imposed[mode] = (
            scaled(complex(rate[X], rate[Y]), rotor.speed * rotor.tilt_coupling[mode]) + rotor.weight[mode]
        )
        for group in range(GROUP_COUNT):
            rotor.imposed[mode] -= scaled(
                base[group], 1.0 * (mode == group) if mode < GROUP_COUNT else rotor.housing[group, mode]
            )
    turn = rotor.speed * rotor.dt * rotor.substeps
    if turn != rotor.turn or abs(rotor.angle) < abs(turn):  # otherwise one product spares a sine and a cosine
        rotor.turn, rotor.turn_step = turn, cmath.rect(1.0, turn)
        rotor.unbalance_direction = cmath.rect(1.0, rotor.angle - turn / 2)
    rotor.unbalance_direction *= rotor.turn_step
    rotor.imposed[RADIAL] += scaled(rotor.unbalance_direction, rotor.eccentricity * rotor.speed**2)


@compiled
def _sense(rotor: SimulatedRotor, channel: int, displacement: float) -> None:
    before, rotor.before_lag[channel] = rotor.before_lag[channel], displacement
    rotor.sensed[channel] = follow(
        rotor.sensed[channel], before, displacement, rotor.sensor_lag[0], rotor.sensor_lag[1]
    )


@compiled
def _bearing_force(rotor: SimulatedRotor, modes: int, bearing: int, command: Array) -> complex:
    """With that of its backup bearing: a damped spring that only pushes, with dry friction on the spinning journal."""
    at, channel = combined(rotor.at_bearings[bearing], rotor.position, modes), 2 * bearing
    across = 0.0 if bearing == AXIAL_BEARING else _magnet_force(rotor, channel + 1, command, at.imag)
    force, square = complex(_magnet_force(rotor, channel, command, at.real), across), at.real**2 + at.imag**2
    if square <= rotor.clearance[bearing] ** 2:
        return force
    rotor.in_contact, distance, mass = True, math.sqrt(square), rotor.contact_mass[bearing]
    outwards, damping = scaled(at, 1 / distance), 2 * _CONTACT_DAMPING_RATIO * mass * _CONTACT_FREQUENCY
    rate = combined(rotor.at_bearings[bearing], rotor.velocity, modes) * outwards.conjugate()
    push = max(mass * _CONTACT_FREQUENCY**2 * (distance - rotor.clearance[bearing]) + damping * rate.real, 0.0)
    slip = rate.imag + rotor.speed * _JOURNAL_RADIUS * rotor.clearance[bearing] * (bearing != AXIAL_BEARING)
    friction = clamp(damping * slip, -rotor.friction * push, rotor.friction * push)  # viscous only near standstill
    support = damping * rate.imag * (1 - rotor.clearance[bearing] / distance)  # a whirl carries the deflection round
    return force - complex(push, friction + support) * outwards


@compiled
def _magnet_force(rotor: SimulatedRotor, channel: int, command: Array, displacement: float) -> float:
    """Steps the channel's current too."""
    before, flux_before, per_volt = rotor.current[channel], rotor.flux_current[channel], rotor.dt / rotor.inductance
    wanted = (clamp(command[channel], -rotor.max_current, rotor.max_current) - before) * rotor.amplifier_coefficient
    drop = rotor.resistance * before
    after = before + clamp(wanted, (-rotor.max_voltage - drop) * per_volt, (rotor.max_voltage - drop) * per_volt)
    flux = follow(flux_before, before, after, rotor.eddy_lag[channel, 0], rotor.eddy_lag[channel, 1])
    rotor.current[channel], rotor.flux_current[channel] = after, flux
    if rotor.bias[channel]:
        ki, bias, gap = rotor.ki[channel], rotor.bias[channel], rotor.air_gap[channel]
        return rotor.bias_level * differential_force(ki, bias, gap, displacement, (flux_before + flux) / 2)
    return rotor.kx[channel] * displacement + rotor.ki[channel] * (flux_before + flux) / 2


@compiled
def coil_loss(rotor: SimulatedRotor, channel: int) -> float:
    """W, with that of any bias current."""
    current, bias = rotor.current[channel], rotor.bias[channel] * rotor.bias_level
    return rotor.resistance * (max(bias + current, 0.0) ** 2 + max(bias - current, 0.0) ** 2)


@compiled
def rigid_motion(rotor: SimulatedRotor, values: Array, group: int) -> complex:
    """The rigid rotor's, relative to its housing, from the modes' positions or velocities."""
    return values[group] - combined(rotor.housing[group], values, rotor.modes) if rotor.has_mount else values[group]


@compiled
def housing_motion(rotor: SimulatedRotor, axis: int) -> float:
    """On its mount: the acceleration along an axis in the last substep, or the rate of a tilt."""
    group = GROUP_OF_AXIS[axis]
    if group == TILT:
        slope_rate = combined(rotor.housing[group], rotor.velocity, rotor.modes)
        return -slope_rate.imag if axis == TILT_X else slope_rate.real
    acceleration = combined(rotor.housing[group], rotor.acceleration, rotor.modes)
    return acceleration.imag if axis == Y else acceleration.real
