"""Shocks on the simulator's spinning rotor. A policy sees what the loop sees: noisy frames, and its own commands."""

import inspect
from typing import Any

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.sample import Sample
from flywheel_control.core.step import control_step
from flywheel_control.core.supervisor import Request
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT, GROUP_COUNT, LOWER_X, LOWER_Y, UPPER_X, UPPER_Y
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.lag import follow, lag_weights
from flywheel_sim.plant import bench as simulated_bench
from flywheel_tools.policy.plant import Controller

WINDOW = 4  # states

# Fixed before any training.
_SHOCKS = (0.1, 0.5)  # m/s, at the bearing that is hit hardest
_DURATION = 0.06  # s

_SETTLING_TIME = 0.1  # s for the PID to settle on a changed plant
_STILL_HOUSING = np.tile(AT_REST, (2, 1))


def flux_after(rig: Rig, channel: int, flux: Any, before: Any, after: Any) -> Any:
    """The current after the eddy lag, one period on."""
    # Uncompiled, since it also takes the solver's symbols.
    return inspect.unwrap(follow)(
        flux, before, after, *lag_weights(rig.bearings[channel].eddy_bandwidth_hz, rig.period)
    )


def largest(channels: Array) -> Array:
    """`largest_displacement` along the last axis."""
    radial = np.hypot(channels[..., [UPPER_X, LOWER_X]], channels[..., [UPPER_Y, LOWER_Y]])
    return np.maximum(radial.max(axis=-1), np.abs(channels[..., AXIAL_CHANNEL]))


def trial(rig: Rig, policy: Controller | None, parameters: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Without a policy, the PID stays in charge. The states hold only displacements and rates."""
    benches, loops, mailbox, samples = levitating(rig, parameters, rng)
    rotors, frames, commands = benches["rotor"], samples["frame"], samples["command"]["current"]
    shapes = rotors["at_bearings"][0, :, :GROUP_COUNT]
    rotors["velocity"][:, :GROUP_COUNT] += _shocks(rng, len(benches)) @ np.linalg.inv(shapes).T

    seen, states, inputs = [np.hstack([frames["displacement"], np.zeros((len(benches), 20))])], [], []
    for step in range(round(_DURATION / rig.period)):
        if policy is None:
            hold(benches, loops, mailbox, samples, rng, 1)
        else:
            _sense(benches, samples, rng)
            now = _estimate(rig, seen[-1], frames["displacement"], frames["current"], commands)
            seen = [*seen[1:], now] if step else [now] * WINDOW
            commands[:] = policy(np.stack(seen, axis=1))
            _step(benches, samples)
        rates = (rotors["velocity"][:, :GROUP_COUNT] @ shapes.T).view(float)[:, :CHANNEL_COUNT]
        states.append(np.hstack([rotors["displacement"], rates, np.zeros((len(benches), 15))]))
        inputs.append(commands.copy())
    return np.array(states), np.array(inputs)


def _estimate(rig: Rig, before: Array, displacements: Array, currents: Array, in_force: Array) -> Array:
    displaced, _, flowed, fluxes, _ = np.split(before.T, 5)  # the parts of a state
    fluxes = np.array([flux_after(rig, each, fluxes[each], flowed[each], now) for each, now in enumerate(currents.T)])
    return np.hstack([displacements, (displacements - displaced.T) / rig.period, currents, fluxes.T, in_force])


def _shocks(rng: np.random.Generator, runs: int) -> Array:
    """Sudden velocities at the bearings, in any direction."""
    rates = rng.standard_normal((runs, CHANNEL_COUNT))
    return np.pad(rates * (rng.uniform(*_SHOCKS, runs) / largest(rates))[:, None], ((0, 0), (0, 1))).view(complex)


def levitating(rig: Rig, parameters: Array, rng: np.random.Generator) -> tuple[Array, Array, Mailbox, Array]:
    """One rotor is lifted and spun up, and its copies are then changed."""
    speed = rig.motor.nominal_speed_rpm * RPM
    parked = Drive(0, 0, speed, _STILL_HOUSING, np.zeros(2), np.full(2, Mode.CRUISE))
    benches = np.array([simulated_bench.new_bench(rig, parked)], simulated_bench.SimulatedBench.dtype)
    loops, samples = np.array([new_control_loop(rig)], ControlLoop.dtype), np.zeros(1, Sample.dtype)
    mailbox = Mailbox(request=Request.LEVITATE, request_serial=1)
    hold(benches, loops, mailbox, samples, rng, round((simulated_bench.spin_up_time(rig, speed) + 1) / rig.period))

    benches, loops, samples = (np.repeat(each, len(parameters)) for each in (benches, loops, samples))
    rotors = benches["rotor"]
    rotors["mass"] *= parameters[:, :1]
    rotors["contact_mass"] *= parameters[:, :1]
    rotors["polar_inertia"] *= parameters[:, 0]
    rotors["kx"] *= parameters[:, [1, 1, 1, 1, 2]]
    rotors["ki"] *= parameters[:, [3, 3, 3, 3, 4]]
    hold(benches, loops, mailbox, samples, rng, round(_SETTLING_TIME / rig.period))
    return benches, loops, mailbox, samples


@compiled
def hold(benches: Array, loops: Array, mailbox: Mailbox, samples: Array, rng: np.random.Generator, steps: int) -> None:
    for _ in range(steps):
        _sense(benches, samples, rng)
        for run in range(len(loops)):
            control_step(loops[run], mailbox, samples[run], False)
        _step(benches, samples)


@compiled
def _sense(benches: Array, samples: Array, rng: np.random.Generator) -> None:
    for run in range(len(benches)):
        simulated_bench.sense(benches[run], _STILL_HOUSING, rng, samples[run].frame)


@compiled
def _step(benches: Array, samples: Array) -> None:
    for run in range(len(benches)):
        simulated_bench.step(benches[run], _STILL_HOUSING, samples[run].command)
