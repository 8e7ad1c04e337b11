"""A bench that shares no code with our simulator: the python-control plant, speaking the link from its specification.

It runs in lockstep, never faster than real time, and starts centred and at speed.
"""

import math
import socket
import struct
import time
from collections import deque
from collections.abc import Callable

import numpy as np

import linear_reference as reference
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_GRAVITY = np.array([0, 0, 9.81, 0, 0, 0])


def play(
    rig: Rig,
    motion: Array,
    speed: float,
    link: socket.socket,
    housing_until: float,
    publish_imu: Callable[[int, Array], None] | None,
) -> tuple[Array, Array]:
    """`motion` has a row for each sample. Returns each sample's true displacement and loss."""
    dt, rng, model = rig.period, np.random.default_rng(1), reference.plant(rig, speed)
    step, state = np.block([[model.A, model.B], [model.C, model.D]]), np.zeros(model.nstates)
    angles = speed * dt * np.arange(len(motion))
    inputs = np.zeros((len(motion), 14))
    inputs[:, 5:10], inputs[:, reference.RATE_CHANGE] = (
        (motion - _GRAVITY)[:, :5],
        np.gradient(motion[:, 3:5], dt, axis=0),
    )
    inputs[:, reference.UNBALANCE] = (
        rig.rotor.eccentricity_m * speed**2 * np.column_stack([np.cos(angles), np.sin(angles)])
    )
    errors = rig.displacement_sensor.noise_m * rng.standard_normal((len(motion), 5))
    for harmonic, size in enumerate(rig.displacement_sensor.runout_m, 1):
        errors[:, :4] += size * np.cos(
            harmonic * (angles[:, None] - np.array([0, 1, 0, 1]) * math.pi / 2) + [0, 0, 2, 2]
        )

    housing, imu = rig.housing_sensors, rig.imu
    assert housing
    housing_noise = np.repeat([housing.force_noise_m_s2, housing.rate_noise_rad_s], 3) * rng.standard_normal(
        motion.shape
    )
    imu_noise = np.repeat([imu.force_noise_density, imu.rate_noise_density], 3) * math.sqrt(imu.rate_hz / 2)
    shares = np.array([[1 - math.exp(-2 * math.pi * each.bandwidth_hz * dt)] for each in (housing, imu)])
    lagged = np.array([motion[0]] * 2)
    past = deque([lagged] * 100, maxlen=100)
    housing_age, imu_age, imu_every = (
        round(housing.latency_s / dt),
        round(imu.latency_s / dt),
        round(1 / imu.rate_hz / dt),
    )

    outputs, command, start = np.zeros((len(motion), 20)), np.zeros(5), time.monotonic()
    largest, slew = rig.amplifier.max_current_a, rig.amplifier.max_voltage_v / rig.amplifier.coil_inductance_h
    reach = slew * dt / (1 - math.exp(-2 * math.pi * rig.amplifier.bandwidth_hz * dt))  # of a command, at full voltage
    for index in range(len(motion)):
        current = model.C[reference.CURRENT] @ state
        inputs[index, :5] = current + np.clip(np.clip(command, -largest, largest) - current, -reach, reach)
        both = step @ np.concatenate([state, inputs[index]])
        state, outputs[index] = both[: len(state)], both[len(state) :]
        felt = motion[index].copy()
        felt[:5] += outputs[index, reference.SHAKE]
        lagged = lagged + shares * (felt - lagged)
        past.appendleft(lagged)

        time_ns = round((index + 1) * dt * 1e9)
        if publish_imu and (index + 1) % imu_every == 0:
            publish_imu(time_ns, past[imu_age][1] * (1 + imu.scale_error) + imu_noise * rng.standard_normal(6))
        sensed = past[housing_age][0] * (1 + housing.scale_error) + housing_noise[index]
        values = (*(outputs[index, :5] + errors[index]), *current, speed, angles[index] % (2 * math.pi), *sensed)
        link.send(struct.pack("<4sIQI18f", b"FWS1", index, time_ns, 1 + 2 * (index * dt < housing_until), *values))
        command = np.array(struct.unpack("<4sII5f", link.recv(64))[3:])
        if index % 10 == 0:
            time.sleep(max(start + index * dt - time.monotonic(), 0))
            start = max(start, time.monotonic() - index * dt - 0.001)  # no racing to catch up

    true = outputs[:, reference.TRUE]
    offsets = np.max([np.hypot(*true[:, :2].T), np.hypot(*true[:, 2:4].T), np.abs(true[:, 4])], axis=0)
    return offsets, rig.amplifier.coil_resistance_ohm * (outputs[:, reference.CURRENT] ** 2).sum(axis=1)
