"""The reference rotor at its nominal speed, as the optimiser knows it: without backup bearings, noise or unbalance.

Its state is five values of each of: displacement, its rate, current, current after the eddy lag, and the command in
force. Its inputs are the next command.
"""

import functools
from typing import Any

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT
from flywheel_control.machine.modal_model import RIGHT_ANGLE, modal_model
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_sim.lag import lag_weights
from flywheel_tools.policy import shocks
from flywheel_tools.policy.plant import Components, Plant

_LARGEST_START_RATE = 0.2  # m/s; from a faster shock, the backup bearing takes the rest
_SETTLED_TIME = 0.02  # s, fixed before any training


def _step(
    rig: Rig,
    mobility: Array,
    gyroscopic: Array,
    state: Components,
    command: Components,
    parameters: Components,
    maths: Any,
) -> list[Any]:
    """The two matrices give the channels' accelerations, from their forces and from their rates."""
    largest_change = rig.amplifier.max_voltage_v / rig.amplifier.coil_inductance_h * rig.period  # A
    amplifier_coefficient = 1 - lag_weights(rig.amplifier.bandwidth_hz, rig.period)[0]
    displacements, rates, currents, fluxes, in_force = (state[first : first + 5] for first in range(0, 25, 5))
    mass, radial_kx, axial_kx, radial_ki, axial_ki = parameters
    next_currents, next_fluxes, forces = [], [], []
    for channel, bearing in enumerate(rig.bearings):
        # The voltage limit, rounded off for the solver.
        wanted = amplifier_coefficient * (in_force[channel] - currents[channel])
        next_currents.append(currents[channel] + largest_change * maths.tanh(wanted / largest_change))
        next_fluxes.append(shocks.flux_after(rig, channel, fluxes[channel], currents[channel], next_currents[-1]))
        kx, ki = (axial_kx, axial_ki) if channel == AXIAL_CHANNEL else (radial_kx, radial_ki)
        flux = (fluxes[channel] + next_fluxes[-1]) / 2
        forces.append(kx * bearing.kx * displacements[channel] + ki * bearing.ki * flux)
    # The gyroscopic coupling is taken at the middle of the period, so that whirl gains no energy.
    midway = [rate + turn * rig.period / 2 for rate, turn in zip(rates, _times(gyroscopic, rates), strict=True)]
    next_rates = [
        rate + (push / mass + turn) * rig.period
        for rate, push, turn in zip(rates, _times(mobility, forces), _times(gyroscopic, midway), strict=True)
    ]
    moved = [
        x + (before + after) * rig.period / 2 for x, before, after in zip(displacements, rates, next_rates, strict=True)
    ]
    return [*moved, *next_rates, *next_currents, *next_fluxes, *command]


def _times(matrix: Array, vector: Components) -> list[Any]:
    return [sum(weight * value for weight, value in zip(row, vector, strict=True) if weight) for row in matrix.tolist()]


def _random_starts(rig: Rig, rng: np.random.Generator, runs: int) -> Array:
    """Anywhere within the clearance, as after a bounce, with currents that may push either way."""
    clearances, currents = rig.clearances, rng.uniform(-1, 1, (runs, CHANNEL_COUNT))
    motion = rng.uniform(-1, 1, (runs, 10)) * [*clearances, *[_LARGEST_START_RATE] * 5] * rng.random((runs, 1)) ** 0.5
    return np.hstack([motion, *[currents * rig.amplifier.max_current_a] * 3])


@functools.cache
def bearing_plant() -> Plant:
    rig = load_rig(find("rig", "reference"))
    model, speed = modal_model(rig), rig.motor.nominal_speed_rpm * RPM
    shapes, channels = model.at_bearings, np.s_[:CHANNEL_COUNT, :CHANNEL_COUNT]
    mobility = np.kron(shapes / model.mass @ shapes.T, np.eye(2))[channels]
    gyroscopic = np.kron(speed * shapes / model.mass @ model.gyroscopic @ np.linalg.inv(shapes), RIGHT_ANGLE)[channels]
    return Plant(
        name="bearing",
        step=functools.partial(_step, rig, mobility, gyroscopic),
        changes={
            "mass": (1, 1.3),
            "radial kx": (0.8, 1.2),
            "axial kx": (0.8, 1.2),
            "radial ki": (0.8, 1.2),
            "axial ki": (0.8, 1.2),
        },
        random_starts=functools.partial(_random_starts, rig),
        trial=functools.partial(shocks.trial, rig),
        is_settled=lambda states: shocks.largest(states[..., :CHANNEL_COUNT]) <= rig.offset_limit_m,
        settled_steps=round(_SETTLED_TIME / rig.period),
        state_weights=np.repeat([rig.offset_limit_m**-2, 400, 0, 0, 0], CHANNEL_COUNT),
        input_weights=np.full(CHANNEL_COUNT, 0.1),
        input_limits=np.full(CHANNEL_COUNT, rig.amplifier.max_current_a),
        state_scales=np.repeat([25e-6, 0.03, 3, 3, 3], CHANNEL_COUNT),
        history_noise=np.repeat([1e-6, 0.01, 0.3, 0.3, 0.5], CHANNEL_COUNT),
        period=rig.period,
        horizon=80,
        window=shocks.WINDOW,
        memory=(16, 1),
        baselines={"law": functools.partial(shocks.trial, rig, None)},
        rig=rig,
    )
