"""The virtual sensor's model and Kalman gains at one speed.

The model is the rotor alone, relative to its housing. The housing's measured motion is an input, so no mount is in it.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from flywheel_control.core.virtual_sensor import ACCELERATION, ALL_SENSORS, INPUT_COUNT, PAIRED_STATES, TILT_RATE
from flywheel_control.machine.axes import AXIAL_BEARING, LOWER_X, RADIAL_CHANNEL_COUNT, UPPER_X
from flywheel_control.machine.modal_model import as_real, modal_model
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_LOAD_TIME = 0.05  # s, for which a load that no sensor measures lasts
# A white force and that load, in units of the magnets' pull over the sensors' noise. The estimate amplifies that noise
# and the controller differentiates it, so the filter is barely faster than the rotor's fall. Seeding must be quick.
_NOISES, _SEEDING_NOISES = (0.5, 0.2), (20.0, 10.0)
# In the same units, on each bending mode. It is large, so that a mode's motion is never taken for the rigid rotor's.
_MODAL_NOISE = 3000.0
# Unbalance and runout add a forward orbit to each plane's readings. It is learnt at this rate (1/s), but at no more
# than this fraction of the speed, since a slow orbit looks like a load.
_ORBIT, _SEEDING_ORBIT = (50.0, 0.2), (400.0, 1.0)
_ORBIT_TIME = 1.0  # s


@dataclass(frozen=True)
class SensorObserver:
    model: Array  # [A B]
    gains: Array  # L, [without upper x, without lower x, with all sensors][state, channel]


def sensor_observer(rig: Rig, speed: float) -> SensorObserver:
    model, planes, pair = modal_model(rig), [UPPER_X, LOWER_X], np.eye(2)
    kept = np.flatnonzero((model.at_bearings[AXIAL_BEARING] == 0) & ~model.housing.any(axis=0))
    mass, natural, modes = model.mass[kept, None], model.frequency[kept], len(kept)
    pushed, sensed = model.at_bearings[:AXIAL_BEARING, kept], model.at_sensors[:AXIAL_BEARING, kept]
    eddy = 2 * math.pi * np.diag([rig.bearings[channel].eddy_bandwidth_hz for channel in planes])
    sensor, states = 2 * math.pi * rig.displacement_sensor.bandwidth_hz, 2 * modes + PAIRED_STATES

    position, velocity = slice(0, modes), slice(modes, 2 * modes)
    flux, load, orbit, reading, force = (slice(first, first + 2) for first in range(2 * modes, states + 2, 2))
    a = np.zeros((states + INPUT_COUNT, states + INPUT_COUNT), complex)
    a[position, velocity] = np.eye(modes)
    a[velocity, position] = pushed.T * rig.kx[planes] @ pushed / mass - np.diag(natural**2)
    a[velocity, velocity] = 1j * speed * model.gyroscopic[np.ix_(kept, kept)] / mass
    a[velocity, velocity] -= np.diag(2 * natural * model.damping_ratio[kept])
    a[velocity, flux] = a[velocity, load] = pushed.T / mass
    a[flux, flux], a[flux, force], a[load, load] = -eddy, eddy, -pair / _LOAD_TIME
    a[reading, reading], a[reading, position] = -sensor * pair, sensor * sensed
    a[orbit, orbit], a[reading, orbit] = (1j * speed - 1 / _ORBIT_TIME) * pair, sensor * pair
    # The tilt's velocity is the absolute one, so that the housing's rate need not be differentiated.
    a[modes, states + ACCELERATION] = a[1, states + TILT_RATE] = -1

    # In metres, for the sake of the Riccati equation.
    pull, size = rig.kx[planes].sum(), np.sqrt(rig.rotor.mass_kg / mass[:, 0])
    fall_rate = math.sqrt(pull / rig.rotor.mass_kg)
    scale = np.concatenate([size, size * fall_rate, np.full(4, pull), np.ones(4), np.full(2, pull), np.ones(2)])
    sampled = scipy.linalg.expm(a * scale / scale[:, None] * rig.period)[:states]

    gains = np.zeros((3, states, RADIAL_CHANNEL_COUNT), complex)
    for index, lost in enumerate((*planes, None)):
        white, lasting = _SEEDING_NOISES if index == ALL_SENSORS else _NOISES
        noise = white**2 * sampled[:, force] @ sampled[:, force].conj().T
        noise[load, load] += pair * lasting**2 * 2 * rig.period / _LOAD_TIME
        noise[velocity, velocity] += np.diag(model.is_bending[kept] * (_MODAL_NOISE * fall_rate * rig.period) ** 2)
        rate, fraction = _SEEDING_ORBIT if index == ALL_SENSORS else _ORBIT
        noise[orbit, orbit] += pair * (min(rate, fraction * speed) * rig.period) ** 2
        used = [channel for channel in range(RADIAL_CHANNEL_COUNT) if channel != lost]
        gain = _kalman_gain(as_real(sampled[:, :states]), as_real(np.eye(states)[reading])[used], as_real(noise))
        gains[index][:, used] = (gain[::2] + 1j * gain[1::2]) * scale[:states, None]
    return SensorObserver(sampled * scale[:states, None] / scale, gains)


def _kalman_gain(a: Array, c: Array, noise: Array) -> Array:
    covariance = scipy.linalg.solve_discrete_are(a.T, c.T, (noise + noise.T) / 2, np.eye(len(c)))
    return covariance @ c.T @ np.linalg.inv(c @ covariance @ c.T + np.eye(len(c)))
