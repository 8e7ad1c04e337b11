"""The five-axis loop in python-control, written from the equations of motion and not from our code."""

import control
import numpy as np

# The plant's inputs: commands, then the vehicle's specific force less gravity, tilt rate and its derivative, and the
# unbalance as an acceleration.
COMMAND, FORCE, RATE, RATE_CHANGE, UNBALANCE = slice(0, 5), slice(5, 8), slice(8, 10), slice(10, 12), slice(12, 14)
# Its outputs. SHAKE is the housing's own acceleration and tilt rate, on its mount.
SENSED, TRUE, CURRENT, SHAKE = (slice(first, first + 5) for first in range(0, 20, 5))


def geometry(up, low):
    return np.array([[1, 0, 0, 0, up], [0, 1, 0, -up, 0], [1, 0, 0, 0, low], [0, 1, 0, -low, 0], [0, 0, 1, 0, 0]])


def coefficients(rig):
    return np.diag([rig.radial.kx] * 4 + [rig.axial.kx]), np.diag([rig.radial.ki] * 4 + [rig.axial.ki])


def plant(rig, speed):
    """Sampled. The coordinates are the rotor's and the housing's against the vehicle, then the rotor's bending."""
    rotor, housing, mode = rig.rotor, rig.housing, next(iter(rig.rotor.bending_modes), None)
    inertia = [rotor.mass_kg] * 3 + [rotor.transverse_inertia_kg_m2] * 2
    bearings, sensors = geometry(rotor.upper_plane_m, rotor.lower_plane_m), geometry(*rig.sensor_planes)
    resonances = []
    if housing:
        inertia += [housing.mass_kg] * 3 + [housing.transverse_inertia_kg_m2] * 2
        bearings, sensors = np.hstack([bearings, -bearings]), np.hstack([sensors, -sensors])
        resonances += [housing.radial_mount] * 5
    if mode:
        inertia += [rotor.mass_kg] * 2
        bearings, sensors = (
            np.hstack([rigid, np.vstack([np.kron(np.array(shape)[:, None], np.eye(2)), [0, 0]])])
            for rigid, shape in ((bearings, mode.shape_at_bearings), (sensors, mode.shape_at_sensors))
        )
        resonances += [mode] * 2

    size = len(inertia)
    natural = np.array([0] * 5 + [2 * np.pi * each.frequency_hz for each in resonances])
    drag = np.diag(2 * natural * np.array([0] * 5 + [each.damping_ratio for each in resonances]))
    whirl = np.array([[0, 1], [-1, 0]]) * rotor.polar_inertia_kg_m2 * speed / rotor.transverse_inertia_kg_m2
    drag[3:5, 3:5] = whirl
    (kx, ki), push = coefficients(rig), bearings.T / np.array(inertia)[:, None]
    eddy = 2 * np.pi * np.diag([rig.radial.eddy_bandwidth_hz] * 4 + [rig.axial.eddy_bandwidth_hz])
    amplifier, sensor = (2 * np.pi * each.bandwidth_hz * np.eye(5) for each in (rig.amplifier, rig.displacement_sensor))

    place, velocity = slice(0, size), slice(size, 2 * size)
    coil, flux, reading = (slice(2 * size + first, 2 * size + first + 5) for first in (0, 5, 10))
    a, b = np.zeros((2 * size + 15,) * 2), np.zeros((2 * size + 15, 14))
    a[place, velocity], a[velocity, velocity] = np.eye(size), -drag
    a[velocity, place], a[velocity, flux] = push @ kx @ bearings - np.diag(natural**2), push @ ki
    a[coil, coil], b[coil, COMMAND], a[flux, coil], a[flux, flux] = -amplifier, amplifier, eddy, -eddy
    a[reading, place], a[reading, reading] = sensor @ sensors, -sensor
    for body in range(size, size + (10 if housing else 5), 5):
        b[body : body + 3, FORCE], b[body + 3 : body + 5, RATE_CHANGE] = -np.eye(3), -np.eye(2)
    b[size + 3 : size + 5, RATE], b[size : size + 2, UNBALANCE] = -whirl, np.eye(2)

    c, d = np.zeros((20, len(a))), np.zeros((20, 14))
    c[SENSED, reading], c[TRUE, place], c[CURRENT, coil] = np.eye(5), bearings, np.eye(5)
    if housing:
        c[15:18], d[15:18], c[18:, size + 8 : size + 10] = a[size + 5 : size + 8], b[size + 5 : size + 8], np.eye(2)
    return control.ss(a, b, c, d).sample(rig.period)


def law(rig, gains, cross):
    """From sensed displacement to the negative of the current command, with the sample of delay.

    `cross` is the complex factor on each of tilt's P, I and D terms.
    """
    dt, z, rotor = rig.period, control.tf([1, 0], 1, rig.period), rig.rotor
    pole, groups = np.exp(-2 * np.pi * 0.3), []
    inertias = rotor.mass_kg, rotor.mass_kg, rotor.transverse_inertia_kg_m2
    for name, (p, d), inertia in zip(("radial", "axial", "tilt"), gains, inertias, strict=True):
        axes = 1 if name == "axial" else 2
        turns = [np.array([[f.real, -f.imag], [f.imag, f.real]]) if name == "tilt" else np.eye(axes) for f in cross]

        def on_each_axis(system, axes=axes):
            return control.append(*[control.ss(system)] * axes)

        direct = on_each_axis(d * (1 - pole) * (z - 1) / (z - pole) / dt) * turns[2] + p * turns[0]
        for notch in (each for each in rig.notches_in_force if name in each.groups):
            centre, width = 2 * np.pi * notch.frequency_hz, 2 * np.pi * notch.width_hz
            analogue = control.tf([1, notch.gain * width, centre**2], [1, width, centre**2])
            direct = on_each_axis(analogue.sample(dt, "bilinear", prewarp_frequency=centre)) * direct
        groups.append(direct + on_each_axis(p * d / (3 * inertia) * dt * z / (z - 1)) * turns[1])

    bearings, to_axes = geometry(rotor.upper_plane_m, rotor.lower_plane_m), np.linalg.inv(geometry(*rig.sensor_planes))
    (kx, ki), delay = coefficients(rig), control.ss(np.zeros((5, 5)), np.eye(5), np.eye(5), 0, dt)
    forces = np.linalg.inv(bearings).T * control.append(*groups) + kx @ bearings
    return delay * np.linalg.inv(ki) * forces * to_axes


def sensitivity(rig, speed, gains, cross, believed=None):
    """At the coils. `believed` is the rig that the law takes the machine for."""
    identity = control.ss([], [], [], np.eye(5), rig.period)
    return control.feedback(identity, law(believed or rig, gains, cross) * plant(rig, speed)[SENSED, COMMAND])


def response_to_force(rig, speed, gains, cross):
    """From specific force to true displacement."""
    return control.feedback(plant(rig, speed), np.eye(14, 5) * law(rig, gains, cross) * np.eye(5, 20))[TRUE, FORCE]
