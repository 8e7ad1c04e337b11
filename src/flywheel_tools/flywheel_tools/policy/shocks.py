"""Shocks on the simulator's spinning rotor. A policy sees what the loop sees: noisy frames, and its own commands."""

import inspect
from typing import Any

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.compiled import Array, Record, compiled, new_record
from flywheel_control.controller import CONTROLLER, answer, new_controller
from flywheel_control.imu import AT_REST
from flywheel_control.mailbox import MAILBOX
from flywheel_control.modes import Mode
from flywheel_control.rig import load_rig
from flywheel_control.sample import SAMPLE
from flywheel_control.supervisor import Request
from flywheel_control.units import RPM
from flywheel_sim import bench as simulated_bench
from flywheel_sim.drive import Drive
from flywheel_sim.rotor import follow, lag_weights
from flywheel_tools.policy.plant import Controller

RIG = load_rig(find("rig", "reference"))
WINDOW = 4  # states

# Fixed before any training.
_SHOCKS = (0.1, 0.5)  # m/s, at the bearing that is hit hardest
_DURATION = 0.06  # s

_SETTLING_TIME = 0.1  # s for the law to settle on a changed plant
_STILL_HOUSING = np.tile(AT_REST, (2, 1))
_EDDY_LAGS = [lag_weights(bearing.eddy_bandwidth_hz, RIG.period) for bearing in RIG.bearings]


def flux_after(channel: int, flux: Any, before: Any, after: Any) -> Any:
    """The current after the eddy lag, one period on."""
    # Uncompiled, since it also takes the solver's symbols.
    return inspect.unwrap(follow)(flux, before, after, *_EDDY_LAGS[channel])


def largest(channels: Array) -> Array:
    """`link.offset` along the last axis."""
    radial = np.hypot(channels[..., [0, 2]], channels[..., [1, 3]])
    return np.maximum(radial.max(axis=-1), np.abs(channels[..., 4]))


def trial(policy: Controller | None, parameters: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Without a policy, the loop's own controller stays in charge. The states hold only displacements and rates."""
    benches, controllers, mailbox, samples = levitating(parameters, rng)
    rotors, frames, commands = benches["rotor"], samples["frame"], samples["command"]["current"]
    rotors["velocity"] += _shocks(rng, len(benches))

    seen, states, inputs = [np.hstack([frames["displacement"], np.zeros((len(benches), 20))])], [], []
    for step in range(round(_DURATION / RIG.period)):
        _sense(benches, samples, rng)
        if policy is None:
            _answer(controllers, mailbox, samples)
        else:
            now = _estimate(seen[-1], frames["displacement"], frames["current"], commands)
            seen = [*seen[1:], now] if step else [now] * WINDOW
            commands[:] = policy(np.stack(seen, axis=1))
        _step(benches, samples)
        rates = rotors["velocity"] @ RIG.channels_from_axes.T
        states.append(np.hstack([rotors["displacement"], rates, np.zeros((len(benches), 15))]))
        inputs.append(commands.copy())
    return np.array(states), np.array(inputs)


def _estimate(before: Array, displacements: Array, currents: Array, in_force: Array) -> Array:
    fluxes = [flux_after(each, before[:, 15 + each], before[:, 10 + each], currents[:, each]) for each in range(5)]
    return np.hstack(
        [displacements, (displacements - before[:, :5]) / RIG.period, currents, np.transpose(fluxes), in_force]
    )


def _shocks(rng: np.random.Generator, runs: int) -> Array:
    """Sudden velocities of the five axes, in any direction."""
    rates = rng.standard_normal((runs, 5))
    return rates * (rng.uniform(*_SHOCKS, runs) / largest(rates))[:, None] @ np.linalg.inv(RIG.channels_from_axes).T


def levitating(parameters: Array, rng: np.random.Generator) -> tuple[Array, Array, Record, Array]:
    """One rotor is lifted and spun up, and its copies are then changed."""
    speed = RIG.motor.nominal_speed_rpm * RPM
    parked = Drive(0, 0, speed, _STILL_HOUSING, np.zeros(2), np.full(2, Mode.CRUISE))
    benches = np.array([simulated_bench.new_bench(RIG, parked)], simulated_bench.BENCH)
    controllers, samples = np.array([new_controller(RIG)], CONTROLLER), np.zeros(1, SAMPLE)
    mailbox = new_record(MAILBOX, request=Request.LEVITATE, request_serial=1)
    hold(
        benches, controllers, mailbox, samples, rng, round((simulated_bench.spin_up_time(RIG, speed) + 1) / RIG.period)
    )

    benches, controllers, samples = (np.repeat(each, len(parameters)) for each in (benches, controllers, samples))
    rotors = benches["rotor"]
    rotors["inertia"] *= parameters[:, :1]
    rotors["contact_mass"] *= parameters[:, :1]
    rotors["polar_inertia"] *= parameters[:, 0]
    rotors["kx"] *= parameters[:, [1, 1, 1, 1, 2]]
    rotors["ki"] *= parameters[:, [3, 3, 3, 3, 4]]
    hold(benches, controllers, mailbox, samples, rng, round(_SETTLING_TIME / RIG.period))
    return benches, controllers, mailbox, samples


@compiled
def hold(
    benches: Array, controllers: Array, mailbox: Record, samples: Array, rng: np.random.Generator, steps: int
) -> None:
    for _ in range(steps):
        _sense(benches, samples, rng)
        _answer(controllers, mailbox, samples)
        _step(benches, samples)


@compiled
def _sense(benches: Array, samples: Array, rng: np.random.Generator) -> None:
    for run in range(len(benches)):
        simulated_bench.sense(benches[run], _STILL_HOUSING, rng, samples[run].frame)


@compiled
def _answer(controllers: Array, mailbox: Record, samples: Array) -> None:
    for run in range(len(controllers)):
        answer(controllers[run], mailbox, samples[run], False)


@compiled
def _step(benches: Array, samples: Array) -> None:
    for run in range(len(benches)):
        simulated_bench.step(benches[run], _STILL_HOUSING, samples[run].command)
