"""The five-axis loop in python-control, written from the equations of motion and not from our code."""

import control
import numpy as np


def plant(rig, speed):
    """Sampled. Inputs: five current commands, then specific force x, y, z. Outputs: five sensed, five true offsets."""
    rotor, radial, axial = rig.rotor, rig.radial, rig.axial
    up, low, eye = rotor.upper_plane_m, rotor.lower_plane_m, np.eye(5)
    geometry = np.array([[1, 0, 0, 0, up], [0, 1, 0, -up, 0], [1, 0, 0, 0, low], [0, 1, 0, -low, 0], [0, 0, 1, 0, 0]])
    inverse_mass = np.diag(1 / np.array([rotor.mass_kg] * 3 + [rotor.transverse_inertia_kg_m2] * 2))
    gyroscopic = np.zeros((5, 5))
    gyroscopic[3, 4], gyroscopic[4, 3] = -rotor.polar_inertia_kg_m2 * speed, rotor.polar_inertia_kg_m2 * speed
    kx, ki = np.diag([radial.kx] * 4 + [axial.kx]), np.diag([radial.ki] * 4 + [axial.ki])
    eddy = 2 * np.pi * np.diag([radial.eddy_bandwidth_hz] * 4 + [axial.eddy_bandwidth_hz])
    amplifier, sensor = 2 * np.pi * rig.amplifier.bandwidth_hz, 2 * np.pi * rig.displacement_sensor.bandwidth_hz
    zero, push = np.zeros((5, 5)), inverse_mass @ geometry.T
    a = np.block(
        [
            [zero, eye, zero, zero, zero],
            [push @ kx @ geometry, inverse_mass @ gyroscopic, zero, push @ ki, zero],
            [zero, zero, -amplifier * eye, zero, zero],
            [zero, zero, eddy, -eddy, zero],
            [sensor * geometry, zero, zero, zero, -sensor * eye],
        ]
    )
    b = np.zeros((25, 8))
    b[10:15, :5], b[5:8, 5:] = amplifier * eye, -np.eye(3)
    c = np.block([[zero, zero, zero, zero, eye], [geometry, zero, zero, zero, zero]])
    return control.ss(a, b, c, 0).sample(rig.period), geometry, kx, ki


def law(rig, gains, geometry, kx, ki):
    """From sensed displacement to the negative of the current command, with the sample of delay."""
    dt, z = rig.period, control.tf([1, 0], 1, rig.period)
    pole = np.exp(-2 * np.pi * 0.3)
    pids = [p + p * p / (3 * d) * dt * z / (z - 1) + d * (1 - pole) * (z - 1) / (z - pole) / dt for p, d in gains]
    modal = control.append(*(control.ss(pids[group]) for group in (0, 0, 1, 2, 2)))
    to_axes, delay = np.linalg.inv(geometry), control.ss(np.zeros((5, 5)), np.eye(5), np.eye(5), 0, dt)
    return delay * (np.linalg.inv(ki) @ to_axes.T * modal * to_axes + np.linalg.inv(ki) @ kx)


def sensitivity(rig, speed, gains, believed=None):
    """`believed` is the rig that the law takes the machine for."""
    machine, constants = plant(rig, speed)[0], plant(believed or rig, speed)[1:]
    identity = control.ss([], [], [], np.eye(5), rig.period)
    return control.feedback(identity, machine[:5, :5] * law(rig, gains, *constants))


def response_to_force(rig, speed, gains):
    """From specific force to true displacement."""
    machine, *constants = plant(rig, speed)
    return control.feedback(machine, np.eye(8, 5) * law(rig, gains, *constants) * np.eye(5, 10))[5:, 5:]
