"""The rotor in its bearings: five gyroscopic axes, amplifiers, eddy currents, sensor lag and backup bearings.

Axes are x, y, z, tilt about x and tilt about y, all relative to the housing. Where the rig says so, the housing
resonates on its mount, the rotor bends, and the sensors have runout and planes of their own.
"""

import math

import numpy as np

from flywheel_control import link
from flywheel_control.compiled import Array, Record, clamp, compiled, new_record, record_type
from flywheel_control.rig import MOST_HARMONICS, Rig
from flywheel_control.units import GRAVITY

_LONGEST_SUBSTEP = 50e-6  # s
_CONTACT_FREQUENCY = 2000.0  # rad/s of the rotor on one backup bearing
_CONTACT_DAMPING_RATIO = 0.2
_LARGEST_TURN = 0.3  # rad of a resonance in one substep
_RUNOUT_PHASES = (0.7, 2.3)  # rad, of the upper and lower journal; any would do

ROTOR = record_type(
    # The machine.
    inertia=("f8", 5),
    polar_inertia="f8",
    eccentricity="f8",
    planes=("f8", 2),
    sensor_planes=("f8", 2),
    mount=("f8", 2),  # natural frequency (rad/s) and damping ratio; zero if rigid
    housing_inertia=("f8", 5),
    bending=("f8", 2),
    bearing_shape=("f8", 2),
    sensor_shape=("f8", 2),
    harmonics="i8",
    runout=("f8", MOST_HARMONICS),
    kx=("f8", 5),
    ki=("f8", 5),
    clearance=("f8", 3),  # upper, lower, axial
    contact_mass=("f8", 3),
    max_current="f8",
    max_voltage="f8",
    inductance="f8",
    resistance="f8",
    substeps="i8",
    dt="f8",
    amplifier_share="f8",
    eddy_lag=("f8", (5, 2)),
    sensor_lag=("f8", 2),
    # Its state.
    position=("f8", 5),
    velocity=("f8", 5),
    speed="f8",
    angle="f8",
    housing_position=("f8", 5),  # on its mount
    housing_velocity=("f8", 5),
    housing_acceleration=("f8", 5),
    bend=("f8", 2),
    bend_rate=("f8", 2),
    displacement=("f8", 5),
    at_sensors=("f8", 5),
    sensed=("f8", 5),  # the displacement after the sensor's lag, before its noise
    current=("f8", 5),
    flux_current=("f8", 5),  # the current after the eddy lag
    force=("f8", 5),
    in_contact="?",
)


def lag_weights(bandwidth_hz: float, dt: float) -> tuple[float, float]:
    """What `follow` needs to step a first-order lag exactly, for an input that is linear over the step."""
    span = 2 * math.pi * bandwidth_hz * dt
    return math.exp(-span), -math.expm1(-span) / span


@compiled
def follow(output: float, before: float, after: float, decay: float, mean_decay: float) -> float:
    return after + (output - before) * decay - (after - before) * mean_decay


def new_rotor(rig: Rig) -> Record:
    """At rest on its backup bearings, where the magnets' negative stiffness has pulled it."""
    body, amplifier = rig.rotor, rig.amplifier
    mount, bending = (
        (2 * math.pi * mode.frequency_hz, mode.damping_ratio) if mode else (0, 0)
        for mode in (rig.housing, body.bending_mode)
    )
    substeps = math.ceil(rig.period * max(1 / _LONGEST_SUBSTEP, max(mount[0], bending[0]) / _LARGEST_TURN) - 1e-9)
    dt = rig.period / substeps
    planes = np.array([body.upper_plane_m, body.lower_plane_m])
    displacement = np.array([0.6, -0.8, 0.6, -0.8, -1]) * [bearing.clearance_m for bearing in rig.bearings]
    position, runout = np.linalg.solve(rig.channels_from_axes, displacement), rig.displacement_sensor.runout_m
    shapes = [shape[[0, 2], 0] for shape in body.bending_mode.channel_shapes] if body.bending_mode else [0, 0]
    return new_record(
        ROTOR,
        inertia=rig.inertias,
        sensor_planes=rig.sensor_planes,
        mount=mount,
        housing_inertia=rig.housing.inertias if rig.housing else 0,
        bending=bending,
        bearing_shape=shapes[0],
        sensor_shape=shapes[1],
        harmonics=len(runout),
        runout=np.pad(runout, (0, MOST_HARMONICS - len(runout))),
        polar_inertia=body.polar_inertia_kg_m2,
        eccentricity=body.eccentricity_m,
        planes=planes,
        kx=rig.kx,
        ki=rig.ki,
        clearance=[rig.radial.clearance_m, rig.radial.clearance_m, rig.axial.clearance_m],
        contact_mass=[*(1 / (1 / body.mass_kg + planes**2 / body.transverse_inertia_kg_m2)), body.mass_kg],
        max_current=amplifier.max_current_a,
        max_voltage=amplifier.max_voltage_v,
        inductance=amplifier.coil_inductance_h,
        resistance=amplifier.coil_resistance_ohm,
        substeps=substeps,
        dt=dt,
        amplifier_share=1 - lag_weights(amplifier.bandwidth_hz, dt)[0],
        eddy_lag=[lag_weights(bearing.eddy_bandwidth_hz, dt) for bearing in rig.bearings],
        sensor_lag=lag_weights(rig.displacement_sensor.bandwidth_hz, dt),
        position=position,
        displacement=displacement,
        at_sensors=rig.sensors_from_axes @ position,
        sensed=rig.sensors_from_axes @ position,
    )


@compiled
def advance(rotor: Record, command: Array, torque: float, motion: Array) -> None:
    """Step one sample period. `motion` is the housing's specific force, angular rate and angular acceleration."""
    dt, position, velocity = rotor.dt, rotor.position, rotor.velocity
    # The unbalance acts as at the middle of the period.
    middle = rotor.angle + rotor.speed * dt * rotor.substeps / 2
    unbalance = rotor.eccentricity * rotor.speed**2
    imposed_x, imposed_y = unbalance * math.cos(middle) - motion[0], unbalance * math.sin(middle) - motion[1]
    upper, lower = rotor.planes[0], rotor.planes[1]
    whirl = rotor.polar_inertia * rotor.speed / rotor.inertia[3]
    rotor.in_contact = False
    is_flexible = rotor.mount[0] > 0 or rotor.bending[0] > 0
    may_touch = link.offset(rotor.displacement) > min(rotor.clearance[0], rotor.clearance[2]) / 2

    for _ in range(rotor.substeps):
        for axis in range(5):
            position[axis] += velocity[axis] * dt / 2
        if is_flexible:
            _drift_flexible_parts(rotor)
        _magnet_forces(rotor, command)
        if may_touch:
            _contact_forces(rotor)
        if is_flexible:
            _push_flexible_parts(rotor, motion)
        force, shake, shake_rate = rotor.force, rotor.housing_acceleration, rotor.housing_velocity
        velocity[0] += ((force[0] + force[2]) / rotor.inertia[0] + imposed_x - shake[0]) * dt
        velocity[1] += ((force[1] + force[3]) / rotor.inertia[1] + imposed_y - shake[1]) * dt
        velocity[2] += (force[4] / rotor.inertia[2] - (motion[2] - GRAVITY) - shake[2]) * dt

        # The gyroscopic coupling is stepped implicitly, so that whirl neither gains nor loses energy.
        about_x = -(upper * force[1] + lower * force[3]) / rotor.inertia[3] - whirl * motion[4] - motion[6]
        about_y = (upper * force[0] + lower * force[2]) / rotor.inertia[4] + whirl * motion[3] - motion[7]
        about_x -= whirl * (shake_rate[4] - shake[4] * dt / 2) + shake[3]
        about_y += whirl * (shake_rate[3] - shake[3] * dt / 2) - shake[4]
        turn = whirl * dt / 2
        rate_x = velocity[3] - turn * velocity[4] + about_x * dt
        rate_y = velocity[4] + turn * velocity[3] + about_y * dt
        velocity[3], velocity[4] = (rate_x - turn * rate_y) / (1 + turn**2), (rate_y + turn * rate_x) / (1 + turn**2)

        for axis in range(5):
            position[axis] += velocity[axis] * dt / 2
        if is_flexible:
            _drift_flexible_parts(rotor)
        for channel in range(5):
            before = rotor.at_sensors[channel]
            after = _at_plane(rotor.sensor_planes, rotor.sensor_shape, position, rotor.bend, channel)
            rotor.sensed[channel] = follow(
                rotor.sensed[channel], before, after, rotor.sensor_lag[0], rotor.sensor_lag[1]
            )
            rotor.at_sensors[channel] = after

    for channel in range(5):
        rotor.displacement[channel] = _at_bearing(rotor, channel)
    period = dt * rotor.substeps
    gained = torque / rotor.polar_inertia * period
    rotor.angle += (rotor.speed + gained / 2) * period
    rotor.angle -= 2 * math.pi * math.floor(rotor.angle / (2 * math.pi))
    rotor.speed += gained


@compiled
def runout(rotor: Record, channel: int) -> float:
    """What the journal's own shape adds to a sensor's reading."""
    total = 0.0
    if channel < 4:
        for harmonic in range(rotor.harmonics):
            passing = rotor.angle - channel % 2 * math.pi / 2
            total += rotor.runout[harmonic] * math.cos((harmonic + 1) * passing + _RUNOUT_PHASES[channel // 2])
    return total


@compiled
def _at_plane(planes: Array, shape: Array, axes: Array, bend: Array, channel: int) -> float:
    if channel == 4:
        return axes[2]
    height, bent = planes[channel // 2], shape[channel // 2] * bend[channel % 2]
    return bent + (axes[0] + height * axes[4] if channel % 2 == 0 else axes[1] - height * axes[3])


@compiled
def _at_bearing(rotor: Record, channel: int) -> float:
    return _at_plane(rotor.planes, rotor.bearing_shape, rotor.position, rotor.bend, channel)


@compiled
def _rate_at_bearing(rotor: Record, channel: int) -> float:
    return _at_plane(rotor.planes, rotor.bearing_shape, rotor.velocity, rotor.bend_rate, channel)


@compiled
def _drift_flexible_parts(rotor: Record) -> None:
    """By half a substep."""
    for axis in range(5):
        rotor.housing_position[axis] += rotor.housing_velocity[axis] * rotor.dt / 2
    for axis in range(2):
        rotor.bend[axis] += rotor.bend_rate[axis] * rotor.dt / 2


@compiled
def _push_flexible_parts(rotor: Record, motion: Array) -> None:
    force, upper, lower = rotor.force, rotor.planes[0], rotor.planes[1]
    if rotor.mount[0]:
        tilting = -(upper * force[1] + lower * force[3]), upper * force[0] + lower * force[2]
        on_rotor = (force[0] + force[2], force[1] + force[3], force[4], *tilting)
        imposed = (motion[0], motion[1], motion[2] - GRAVITY, motion[6], motion[7])
        for axis in range(5):
            push = -on_rotor[axis] / rotor.housing_inertia[axis] - imposed[axis]
            position, velocity = rotor.housing_position[axis], rotor.housing_velocity[axis]
            rotor.housing_acceleration[axis] = _resonate(rotor.mount, position, velocity, push, rotor.dt)
            rotor.housing_velocity[axis] += rotor.housing_acceleration[axis] * rotor.dt
    if rotor.bending[0]:
        for axis in range(2):
            push = (rotor.bearing_shape[0] * force[axis] + rotor.bearing_shape[1] * force[axis + 2]) / rotor.inertia[0]
            rotor.bend_rate[axis] += (
                _resonate(rotor.bending, rotor.bend[axis], rotor.bend_rate[axis], push, rotor.dt) * rotor.dt
            )


@compiled
def _resonate(mode: Array, position: float, velocity: float, push: float, dt: float) -> float:
    """The acceleration over a substep, with the damping taken at its middle."""
    natural, damping = mode[0], 2 * mode[1] * mode[0]
    return (push - natural**2 * position - damping * velocity) / (1 + damping * dt / 2)


@compiled
def _magnet_forces(rotor: Record, command: Array) -> None:
    per_volt = rotor.dt / rotor.inductance
    for channel in range(5):
        before, flux_before = rotor.current[channel], rotor.flux_current[channel]
        wanted = (clamp(command[channel], -rotor.max_current, rotor.max_current) - before) * rotor.amplifier_share
        drop = rotor.resistance * before
        after = before + clamp(wanted, (-rotor.max_voltage - drop) * per_volt, (rotor.max_voltage - drop) * per_volt)
        flux = follow(flux_before, before, after, rotor.eddy_lag[channel, 0], rotor.eddy_lag[channel, 1])
        rotor.current[channel], rotor.flux_current[channel] = after, flux
        displacement = _at_bearing(rotor, channel)
        rotor.force[channel] = rotor.kx[channel] * displacement + rotor.ki[channel] * (flux_before + flux) / 2


@compiled
def _contact_forces(rotor: Record) -> None:
    """A backup bearing is a damped spring that only pushes, with viscous drag along its surface."""
    for bearing in range(3):
        first, radial = 2 * bearing, bearing < 2
        x = _at_bearing(rotor, first)
        y = _at_bearing(rotor, first + 1) if radial else 0.0
        if x * x + y * y <= rotor.clearance[bearing] ** 2:
            continue
        rotor.in_contact = True
        distance = math.sqrt(x * x + y * y)
        out_x, out_y = x / distance, y / distance
        rate_x = _rate_at_bearing(rotor, first)
        rate_y = _rate_at_bearing(rotor, first + 1) if radial else 0.0
        stiffness = rotor.contact_mass[bearing] * _CONTACT_FREQUENCY**2
        damping = 2 * _CONTACT_DAMPING_RATIO * rotor.contact_mass[bearing] * _CONTACT_FREQUENCY
        push = max(stiffness * (distance - rotor.clearance[bearing]) + damping * (rate_x * out_x + rate_y * out_y), 0.0)
        drag = damping * (rate_y * out_x - rate_x * out_y)
        rotor.force[first] += drag * out_y - push * out_x
        if radial:
            rotor.force[first + 1] -= drag * out_x + push * out_y
