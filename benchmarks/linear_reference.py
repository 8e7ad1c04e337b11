"""The machine and its PID loop in python-control, written from the equations of motion and not from our code.

Lateral motion is u(h) = q0/√m + h·q1/√Jt + Σ shape_k(h)·q_k/√m, in coordinates of unit mass that move with the vehicle.
Each has an x and a y part. A mounted housing adds its own, with shapes of the opposite sign.
"""

import control
import numpy as np
import scipy

# The plant's inputs, in the machine's axes: commands; the vehicle's specific force less gravity, tilt rate and its
# derivative; the unbalance and the weight on the coils, as accelerations; and any other force at the bearings.
COMMAND, FORCE, RATE, RATE_CHANGE = slice(0, 5), slice(5, 8), slice(8, 10), slice(10, 12)
UNBALANCE, WEIGHT, PUSH = slice(12, 14), slice(14, 17), slice(17, 22)
# Its outputs. SHAKE is the housing's own acceleration and tilt rate, on its mount. FLUX is the current after its lag.
SENSED, TRUE, CURRENT, SHAKE, VELOCITY, FLUX = (slice(first, first + 5) for first in range(0, 30, 5))
INPUTS, OUTPUTS = PUSH.stop, FLUX.stop

_QUARTER_TURN = np.array([[0, -1], [1, 0]])  # a factor i; it also turns a shaft's slopes into its tilts about x and y


def geometry(up, low):
    return np.array([[1, 0, 0, 0, up], [0, 1, 0, -up, 0], [1, 0, 0, 0, low], [0, 1, 0, -low, 0], [0, 0, 1, 0, 0]])


def of_channels(rig, key):
    """A value of each channel's bearing, or 0 where there is none."""
    upper, lower = rig.upper or rig.radial, rig.lower or rig.radial
    return np.array([getattr(each, key, 0) or 0.0 for each in (upper, upper, lower, lower, rig.axial)])


def coefficients(rig):
    return np.diag(of_channels(rig, "kx")), np.diag(of_channels(rig, "ki"))


def _body(rig, planes, mass, inertia):
    """[channel, coordinate], for a rigid body's x, y, z and two slopes."""
    lateral = np.kron([[mass**-0.5, height * inertia**-0.5] for height in planes], np.eye(2))
    shapes = np.insert(np.pad(lateral, ((0, 1), (0, 0))), 2, 0, axis=1)
    shapes[4, 2] = mass**-0.5 * bool(rig.axial)
    return shapes


def _shapes(rig, planes, bending):
    """[channel, coordinate], for the rotor, its bending and the housing."""
    rotor, housing = rig.rotor, rig.housing or rig.rotor  # a housing that is left out is rigid, so any mass will do
    lateral = np.kron(np.reshape(bending, (-1, 2)).T, np.eye(2)) / rotor.mass_kg**0.5
    spinning, mounted = (_body(rig, planes, each.mass_kg, each.transverse_inertia_kg_m2) for each in (rotor, housing))
    return np.hstack([spinning, np.pad(lateral, ((0, 1), (0, 0))), -mounted])


def _mechanics(rig, speed):
    """Stiffness, drag, the shapes at the bearings and sensors, each input's acceleration, and the housing's motion."""
    rotor, housing, modes = rig.rotor, rig.housing, rig.rotor.bending_modes
    planes = rotor.upper_plane_m, rotor.lower_plane_m
    bearings = _shapes(rig, planes, [mode.shape_at_bearings for mode in modes])
    sensors = _shapes(rig, rig.sensor_planes, [mode.shape_at_sensors or mode.shape_at_bearings for mode in modes])
    mounts = [housing.radial_mount] * 2 + [housing.axial_mount] + [housing.tilt_mount] * 2 if housing else [None] * 5
    resonances = [None] * 5 + [mode for mode in modes for _ in "xy"] + mounts
    natural = np.array([2 * np.pi * each.frequency_hz if each else 0 for each in resonances])
    damping = np.diag(2 * natural * [each.damping_ratio if each else 0 for each in resonances])

    gyroscopic = np.array(rotor.gyroscopic_matrix or np.zeros((len(modes) + 1,) * 2))
    gyroscopic[0, 0] = rotor.polar_inertia_kg_m2 / rotor.transverse_inertia_kg_m2
    whirl = speed * np.pad(np.kron(gyroscopic, _QUARTER_TURN), (3, 5))

    drive, shake = np.zeros((len(natural), INPUTS)), np.zeros((5, len(natural)))
    root_mass, root_inertia = rotor.mass_kg**0.5, rotor.transverse_inertia_kg_m2**0.5
    drive[:3, FORCE] = drive[:3, WEIGHT] = -root_mass * np.eye(3)
    drive[3:5, RATE_CHANGE], drive[:2, UNBALANCE] = -root_inertia * _QUARTER_TURN.T, root_mass * np.eye(2)
    drive[:, RATE], drive[:, PUSH] = whirl[:, 3:5] @ _QUARTER_TURN.T * root_inertia, bearings.T
    if housing:
        root_mass, root_inertia = housing.mass_kg**0.5, housing.transverse_inertia_kg_m2**0.5
        drive[-5:-2, FORCE], drive[-2:, RATE_CHANGE] = -root_mass * np.eye(3), -root_inertia * _QUARTER_TURN.T
        drive[-5:-2, WEIGHT] = rotor.mass_kg / root_mass * np.eye(3)  # the mount's preload
        shake[:, -5:] = scipy.linalg.block_diag(np.eye(3) / root_mass, _QUARTER_TURN / root_inertia)

    free = np.array([True, True, bool(rig.axial), True, True, *map(bool, resonances[5:])])
    both = np.ix_(free, free)
    stiffness, drag = np.diag(natural**2)[both], (damping - whirl)[both]
    return stiffness, drag, bearings[:, free], sensors[:, free], drive[free], shake[:, free]


def continuous_plant(rig, speed):
    """Its states are the coordinates, their rates, and each channel's current, flux and reading."""
    stiffness, drag, bearings, sensors, drive, shake = _mechanics(rig, speed)
    (kx, ki), size = coefficients(rig), len(stiffness)
    eddy = 2 * np.pi * np.diag(of_channels(rig, "eddy_bandwidth_hz"))
    amplifier, sensor = (2 * np.pi * each.bandwidth_hz * np.eye(5) for each in (rig.amplifier, rig.displacement_sensor))

    place, velocity = slice(0, size), slice(size, 2 * size)
    coil, flux, reading = (slice(2 * size + first, 2 * size + first + 5) for first in (0, 5, 10))
    a, b = np.zeros((2 * size + 15,) * 2), np.zeros((2 * size + 15, INPUTS))
    a[place, velocity], a[velocity, velocity], b[velocity] = np.eye(size), -drag, drive
    a[velocity, place], a[velocity, flux] = bearings.T @ kx @ bearings - stiffness, bearings.T @ ki
    a[coil, coil], b[coil, COMMAND], a[flux, coil], a[flux, flux] = -amplifier, amplifier, eddy, -eddy
    a[reading, place], a[reading, reading] = sensor @ sensors, -sensor

    c, d = np.zeros((OUTPUTS, len(a))), np.zeros((OUTPUTS, INPUTS))
    c[SENSED, reading] = c[CURRENT, coil] = c[FLUX, flux] = np.eye(5)
    c[TRUE, place] = c[VELOCITY, velocity] = bearings
    c[SHAKE][:3], d[SHAKE][:3], c[SHAKE][3:, velocity] = shake[:3] @ a[velocity], shake[:3] @ drive, shake[3:]
    return control.ss(a, b, c, d)


def plant(rig, speed):
    return continuous_plant(rig, speed).sample(rig.period)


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
    feedback = np.eye(INPUTS, 5) * law(rig, gains, cross) * np.eye(5, OUTPUTS)
    return control.feedback(plant(rig, speed), feedback)[TRUE, FORCE]
