"""The optimiser's choices that hold for a whole rig: where D lies in its range, and how soft its baseline gains are.

A bump's first jolt arrives before any network can respond. So the baseline gains are the cheapest with which the closed
loop, scheduled by the network, keeps its target on the harshest events that the vehicle can meet at its speed. Each
source of feedforward has its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.machine.axes import GROUP_COUNT, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import KM_H, RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import after_lift_off
from flywheel_sim.runs.lead_in import lead_in_time
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_tools.offline.paper_suite import CARS, harshest, over_high_bump, paper_suite
from flywheel_tools.offline.targets import fitted_sources, force_fraction, tuning_aim
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.frontier import Frontier, Policy, explore, softest_tilt
from flywheel_tools.tuning.gain_sweep import TOP, GainSweep, on_all_levels

VEHICLE_SPEED_STEP = 0.5  # m/s, between the entries of the table

# With less damping than the first, the unbalance compensation can become unstable on a rotor 30 % heavier than filed.
_DAMPING_FRACTIONS = (0.03, 0.15, 0.4)
_DESIGN_SEED = 7  # other roads and noise than the suite is scored on
_LATENESS_NS = 20_000_000  # the targets with feedforward are tight, and must also hold when gains come this late
_MOST_FORCE = 0.9  # of the bearings'; no gains hold a drive that takes more, so it teaches nothing
_LEAST_LEVEL = 36  # without the vehicle's speed; below it the start of braking moves the rotor twice as far

# The slowest stands for all that a reading of 0 may hide: a dead band, pulling away, and the end of a braking.
_VEHICLE_SPEEDS_KMH = np.array([5, 8, 12, 20, 24, 35, 50])
_MORE_BUMPS_KMH = (5, 8, 35, 50)
_FASTEST_IN_PAPER = 24 * KM_H  # beyond it, every source has only the displacement limit to keep
_LIMIT_FRACTION = 0.6  # the highest aim up to that speed: the loss is so flat there that softer gains save little
_SPEED_MARGIN = 0.6  # m/s: 3 m/s² through 0.2 s of the signal's age, the networks' delay and a request's lifetime
_CLEARANCE_FRACTION = 0.5  # that a bump may take while the speed wrongly reads 0

# From a drive to the network's requests on it: their stamps (ns), and indices into LEVELS [request, source, group].
Reaction = Callable[[Drive], tuple[Array, Array]]


@dataclass(frozen=True)
class BaselineGains:
    """Levels are indices into LEVELS."""

    speeds: Array  # rad/s, of the rotor
    levels: Array  # [speed, source, group], on the paper's harshest events
    by_vehicle_speed: Array  # [vehicle speed, source, group]: what that speed adds to them, or takes away

    def without_vehicle_speed(self, speed: float) -> Array:
        """[source, group]"""
        return np.maximum(_interpolated(speed, self.speeds, self.levels), _LEAST_LEVEL)

    def with_vehicle_speed(self, speed: float) -> Array:
        """[reading, source, group], for readings from 0 in steps of VEHICLE_SPEED_STEP."""
        knots = _VEHICLE_SPEEDS_KMH * KM_H
        reachable = np.arange(0, knots[-1], VEHICLE_SPEED_STEP) + _SPEED_MARGIN
        changes = np.array([_interpolated(each, knots, self.by_vehicle_speed) for each in reachable])
        return np.clip(_interpolated(speed, self.speeds, self.levels) + changes, 0, TOP)


def _interpolated(at: float, knots: Array, values: Array) -> Array:
    return np.apply_along_axis(lambda column: np.interp(at, knots, column), 0, values)


def optimise_baseline_gains(nominal: GainSweep, reaction: Reaction, speed_count: int) -> BaselineGains:
    rig = nominal.rig
    speeds = np.linspace(0, permitted_speed(rig), speed_count)
    speeds[np.abs(speeds - nominal.speed).argmin()] = nominal.speed
    at_nominal, by_vehicle_speed = _tuned_at_nominal_speed(nominal, reaction)

    levels = np.tile(at_nominal, (speed_count, 1, 1))
    for at in np.flatnonzero(speeds != nominal.speed):
        sweep, drives = GainSweep(rig, speeds[at], nominal.damping_fractions), design_drives(rig, speeds[at])
        requests = [reaction(drive) for drive in drives]
        for source in fitted_sources(rig):
            policy, target = _scheduled_policy(sweep, requests, source), tuning_aim(rig, source)
            description = f"Tuning at {speeds[at] / RPM:.0f} r/min, {source.label}"
            levels[at, source, TILT] = softest_tilt(
                with_only(rig, source), drives, policy, at_nominal[source], target, description
            )
    return BaselineGains(speeds, levels, by_vehicle_speed - at_nominal)


def _tuned_at_nominal_speed(sweep: GainSweep, reaction: Reaction) -> tuple[Array, Array]:
    """Levels [source, group] for the paper's harshest events, and [vehicle speed, source, group]."""
    rig, in_paper = sweep.rig, design_drives(sweep.rig, sweep.speed)
    drives = in_paper + _bump_drives(rig, sweep.speed, _MORE_BUMPS_KMH)
    requests, driven = [reaction(drive) for drive in drives], np.array([drive.speed[0] for drive in drives])
    survivable = _CLEARANCE_FRACTION * min(bearing.clearance_m for bearing in rig.bearings)

    def for_vehicle_speed(frontier: Frontier, source: Source, limit: float) -> Array:
        in_town = min(tuning_aim(rig, source), _LIMIT_FRACTION * rig.offset_limit_m)
        aims = np.where(driven <= _FASTEST_IN_PAPER, in_town, tuning_aim(rig))
        return frontier.cheapest(np.where(driven <= limit, aims, survivable))

    levels = np.zeros((len(Source), GROUP_COUNT), int)
    by_vehicle_speed = np.zeros((len(_VEHICLE_SPEEDS_KMH), *levels.shape), int)
    for source in fitted_sources(rig):
        description = f"Tuning at {sweep.speed / RPM:.0f} r/min, {source.label}"
        frontier = explore(
            with_only(rig, source), sweep, drives, _scheduled_policy(sweep, requests, source), description
        )
        levels[source] = frontier.of(range(len(in_paper))).cheapest(tuning_aim(rig, source))
        by_vehicle_speed[:, source] = [for_vehicle_speed(frontier, source, each * KM_H) for each in _VEHICLE_SPEEDS_KMH]
    return levels, by_vehicle_speed


def _scheduled_policy(sweep: GainSweep, requests: list[tuple[Array, Array]], source: Source) -> Policy:
    """As the scheduler does it: the network's levels, raised to those that are being tried."""

    def policy(index: int, baseline: Array) -> Schedule:
        stamps_ns, levels = requests[index]
        late_ns = stamps_ns + _LATENESS_NS * (source != Source.NONE)
        return Schedule(late_ns, sweep.at(np.maximum(levels[:, source], baseline)))

    return policy


def nominal_sweep(rig: Rig) -> GainSweep:
    """At the rig's nominal speed, with the damping that keeps the displacement limit most cheaply on fixed gains."""
    speed = min(rig.motor.nominal_speed_rpm * RPM, permitted_speed(rig))
    drives = design_drives(rig, speed)
    sweeps = [GainSweep(rig, speed, (fraction,) * GROUP_COUNT) for fraction in _DAMPING_FRACTIONS]
    costs = np.array(in_parallel(lambda sweep: _cost_on_fixed_gains(sweep, drives), sweeps, "Choosing the damping"))
    return GainSweep(rig, speed, tuple(_DAMPING_FRACTIONS[best] for best in costs.argmin(axis=0)))


def design_drives(rig: Rig, speed: float) -> list[Drive]:
    return _within_force(rig, [case.drive(rig) for case in harshest(paper_suite(rig, _DESIGN_SEED, speed))])


def _bump_drives(rig: Rig, speed: float, vehicle_speeds_kmh: Sequence[float]) -> list[Drive]:
    onset = lead_in_time(rig, speed) + 0.5
    jobs = product(vehicle_speeds_kmh, CARS)
    return _within_force(rig, [over_high_bump(rig, car, speed / RPM, onset, each) for each, car in jobs])


def _within_force(rig: Rig, drives: list[Drive]) -> list[Drive]:
    forces = [force_fraction(rig, drive) for drive in drives]
    return [drive for drive, force in zip(drives, forces, strict=True) if force <= max(_MOST_FORCE, min(forces))]


def _cost_on_fixed_gains(sweep: GainSweep, drives: list[Drive]) -> Array:
    """[group]: the least loss that keeps the target. A miss costs more than any loss, and more the wider it is."""
    worst = on_all_levels(
        np.max([after_lift_off(sweep.simulated_displacements(drive)).max(axis=0) for drive in drives], axis=0)
    )
    excess = np.maximum(worst.T / tuning_aim(sweep.rig) - 1, 0)
    return (sweep.losses + 1e6 * excess).min(axis=0)
