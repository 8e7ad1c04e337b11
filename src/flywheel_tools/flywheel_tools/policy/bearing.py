"""The reference rotor at its nominal speed, as the optimiser knows it: without backup bearings, noise or unbalance.

Its state is five values of each of: displacement, its rate, current, current after the eddy lag, and the command in
force. Its inputs are the next command.
"""

import functools
from typing import Any

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.units import RPM
from flywheel_sim.rotor import lag_weights
from flywheel_tools.policy import shocks
from flywheel_tools.policy.plant import Components, Plant
from flywheel_tools.policy.shocks import RIG

_GEOMETRY = RIG.channels_from_axes
_MOBILITY = _GEOMETRY @ np.diag(1 / RIG.inertias) @ _GEOMETRY.T  # from forces to accelerations, by channel
_WHIRL = RIG.rotor.polar_inertia_kg_m2 / RIG.rotor.transverse_inertia_kg_m2 * RIG.motor.nominal_speed_rpm * RPM
_GYROSCOPIC = _WHIRL * _GEOMETRY[:, 3:] @ np.array([[0, -1], [1, 0]]) @ np.linalg.inv(_GEOMETRY)[3:]
_LARGEST_CHANGE = RIG.amplifier.max_voltage_v / RIG.amplifier.coil_inductance_h * RIG.period  # A in one period
_AMPLIFIER_SHARE = 1 - lag_weights(RIG.amplifier.bandwidth_hz, RIG.period)[0]
_LIMITS = np.full(5, RIG.amplifier.max_current_a)
_LARGEST_START_RATE = 0.2  # m/s; from a faster shock, the backup bearing takes the rest
_SETTLED_TIME = 0.02  # s, fixed before any training


def _step(state: Components, command: Components, parameters: Components, maths: Any) -> list[Any]:
    displacements, rates, currents, fluxes, in_force = (state[first : first + 5] for first in range(0, 25, 5))
    mass, radial_kx, axial_kx, radial_ki, axial_ki = parameters
    next_currents, next_fluxes, forces = [], [], []
    for channel, bearing in enumerate(RIG.bearings):
        # The voltage limit, rounded off for the solver.
        wanted = _AMPLIFIER_SHARE * (in_force[channel] - currents[channel])
        next_currents.append(currents[channel] + _LARGEST_CHANGE * maths.tanh(wanted / _LARGEST_CHANGE))
        next_fluxes.append(shocks.flux_after(channel, fluxes[channel], currents[channel], next_currents[-1]))
        kx, ki = (axial_kx, axial_ki) if channel == 4 else (radial_kx, radial_ki)
        flux = (fluxes[channel] + next_fluxes[-1]) / 2
        forces.append(kx * bearing.kx * displacements[channel] + ki * bearing.ki * flux)
    # The gyroscopic coupling is taken at the middle of the period, so that whirl gains no energy.
    midway = [rate + turn * RIG.period / 2 for rate, turn in zip(rates, _times(_GYROSCOPIC, rates), strict=True)]
    next_rates = [
        rate + (push / mass + turn) * RIG.period
        for rate, push, turn in zip(rates, _times(_MOBILITY, forces), _times(_GYROSCOPIC, midway), strict=True)
    ]
    moved = [
        x + (before + after) * RIG.period / 2 for x, before, after in zip(displacements, rates, next_rates, strict=True)
    ]
    return [*moved, *next_rates, *next_currents, *next_fluxes, *command]


def _times(matrix: Array, vector: Components) -> list[Any]:
    return [sum(weight * value for weight, value in zip(row, vector, strict=True) if weight) for row in matrix.tolist()]


def _random_starts(rng: np.random.Generator, runs: int) -> Array:
    """Anywhere within the clearance, as after a bounce, with currents that may push either way."""
    clearances, currents = np.array([bearing.clearance_m for bearing in RIG.bearings]), rng.uniform(-1, 1, (runs, 5))
    motion = rng.uniform(-1, 1, (runs, 10)) * [*clearances, *[_LARGEST_START_RATE] * 5] * rng.random((runs, 1)) ** 0.5
    return np.hstack([motion, *[currents * _LIMITS] * 3])


BEARING = Plant(
    name="bearing",
    step=_step,
    changes={
        "mass": (1, 1.3),
        "radial kx": (0.8, 1.2),
        "axial kx": (0.8, 1.2),
        "radial ki": (0.8, 1.2),
        "axial ki": (0.8, 1.2),
    },
    random_starts=_random_starts,
    trial=shocks.trial,
    is_settled=lambda states: shocks.largest(states[..., :5]) <= RIG.offset_limit_m,
    settled_steps=round(_SETTLED_TIME / RIG.period),
    state_weights=np.repeat([RIG.offset_limit_m**-2, 400, 0, 0, 0], 5),
    input_weights=np.full(5, 0.1),
    input_limits=_LIMITS,
    state_scales=np.repeat([25e-6, 0.03, 3, 3, 3], 5),
    history_noise=np.repeat([1e-6, 0.01, 0.3, 0.3, 0.5], 5),
    period=RIG.period,
    horizon=80,
    window=shocks.WINDOW,
    memory=(16, 1),
    opponents={"law": functools.partial(shocks.trial, None)},
)
