"""The rotor in its bearings: five gyroscopic axes, amplifiers, eddy currents, sensor lag and backup bearings.

Axes are x, y, z, tilt about x and tilt about y, all relative to the housing.
"""

import math

import numpy as np

from flywheel_control.compiled import Array, Record, clamp, compiled, new_record, record_type
from flywheel_control.rig import Rig
from flywheel_control.units import GRAVITY

_LONGEST_SUBSTEP = 50e-6  # s
_CONTACT_FREQUENCY = 2000.0  # rad/s of the rotor on one backup bearing
_CONTACT_DAMPING_RATIO = 0.2

ROTOR = record_type(
    # The machine.
    inertia=("f8", 5),
    polar_inertia="f8",
    eccentricity="f8",
    planes=("f8", 2),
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
    displacement=("f8", 5),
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
    substeps = math.ceil(rig.period / _LONGEST_SUBSTEP - 1e-9)
    dt = rig.period / substeps
    planes = np.array([body.upper_plane_m, body.lower_plane_m])
    displacement = np.array([0.6, -0.8, 0.6, -0.8, -1]) * [bearing.clearance_m for bearing in rig.bearings]
    return new_record(
        ROTOR,
        inertia=[body.mass_kg] * 3 + [body.transverse_inertia_kg_m2] * 2,
        polar_inertia=body.polar_inertia_kg_m2,
        eccentricity=body.eccentricity_m,
        planes=planes,
        kx=[bearing.kx for bearing in rig.bearings],
        ki=[bearing.ki for bearing in rig.bearings],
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
        position=np.linalg.solve(rig.channels_from_axes, displacement),
        displacement=displacement,
        sensed=displacement,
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

    for _ in range(rotor.substeps):
        for axis in range(5):
            position[axis] += velocity[axis] * dt / 2
        _magnet_forces(rotor, command)
        _contact_forces(rotor)
        force = rotor.force
        velocity[0] += ((force[0] + force[2]) / rotor.inertia[0] + imposed_x) * dt
        velocity[1] += ((force[1] + force[3]) / rotor.inertia[1] + imposed_y) * dt
        velocity[2] += (force[4] / rotor.inertia[2] - (motion[2] - GRAVITY)) * dt

        # The gyroscopic coupling is stepped implicitly, so that whirl neither gains nor loses energy.
        about_x = -(upper * force[1] + lower * force[3]) / rotor.inertia[3] - whirl * motion[4] - motion[6]
        about_y = (upper * force[0] + lower * force[2]) / rotor.inertia[4] + whirl * motion[3] - motion[7]
        turn = whirl * dt / 2
        rate_x = velocity[3] - turn * velocity[4] + about_x * dt
        rate_y = velocity[4] + turn * velocity[3] + about_y * dt
        velocity[3], velocity[4] = (rate_x - turn * rate_y) / (1 + turn**2), (rate_y + turn * rate_x) / (1 + turn**2)

        for axis in range(5):
            position[axis] += velocity[axis] * dt / 2
        for channel in range(5):
            before, after = rotor.displacement[channel], _at_channel(rotor, position, channel)
            rotor.sensed[channel] = follow(
                rotor.sensed[channel], before, after, rotor.sensor_lag[0], rotor.sensor_lag[1]
            )
            rotor.displacement[channel] = after

    period = dt * rotor.substeps
    gained = torque / rotor.polar_inertia * period
    rotor.angle += (rotor.speed + gained / 2) * period
    rotor.angle -= 2 * math.pi * math.floor(rotor.angle / (2 * math.pi))
    rotor.speed += gained


@compiled
def _at_channel(rotor: Record, axes: Array, channel: int) -> float:
    if channel == 4:
        return axes[2]
    height = rotor.planes[channel // 2]
    return axes[0] + height * axes[4] if channel % 2 == 0 else axes[1] - height * axes[3]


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
        displacement = _at_channel(rotor, rotor.position, channel)
        rotor.force[channel] = rotor.kx[channel] * displacement + rotor.ki[channel] * (flux_before + flux) / 2


@compiled
def _contact_forces(rotor: Record) -> None:
    """A backup bearing is a damped spring that only pushes, with viscous drag along its surface."""
    for bearing in range(3):
        first, radial = 2 * bearing, bearing < 2
        x = _at_channel(rotor, rotor.position, first)
        y = _at_channel(rotor, rotor.position, first + 1) if radial else 0.0
        if x * x + y * y <= rotor.clearance[bearing] ** 2:
            continue
        rotor.in_contact = True
        distance = math.sqrt(x * x + y * y)
        out_x, out_y = x / distance, y / distance
        rate_x = _at_channel(rotor, rotor.velocity, first)
        rate_y = _at_channel(rotor, rotor.velocity, first + 1) if radial else 0.0
        stiffness = rotor.contact_mass[bearing] * _CONTACT_FREQUENCY**2
        damping = 2 * _CONTACT_DAMPING_RATIO * rotor.contact_mass[bearing] * _CONTACT_FREQUENCY
        push = max(stiffness * (distance - rotor.clearance[bearing]) + damping * (rate_x * out_x + rate_y * out_y), 0.0)
        drag = damping * (rate_y * out_x - rate_x * out_y)
        rotor.force[first] += drag * out_y - push * out_x
        if radial:
            rotor.force[first + 1] -= drag * out_x + push * out_y
