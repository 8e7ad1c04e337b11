"""The optimiser's choices that hold for a whole rig: where D lies in its range, and how soft its baseline gains are.

A bump's first jolt arrives before any network can respond. So the baseline gains are the cheapest with which the closed
loop, scheduled by its labels, keeps its target on the harshest kinds of event in the paper. Each source of feedforward
has its own.
"""

from dataclasses import dataclass

import numpy as np

from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS
from flywheel_control.machine.axes import GROUP_COUNT, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S, RPM
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import after_lift_off
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_tools.offline.paper_suite import paper_suite
from flywheel_tools.offline.targets import fitted_sources, force_fraction, tuning_aim
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.tuning.frontier import Policy, explore, softest_tilt
from flywheel_tools.tuning.gain_labels import Demand, demand
from flywheel_tools.tuning.gain_sweep import GainSweep, on_all_levels

_DAMPING_FRACTIONS = (0.02, 0.15, 0.4)
_DESIGN_SEED = 7  # other roads and noise than the suite is scored on
_HARSHEST = ("70 mm bump at 20", "70 mm bump at 12", "20° ramp at 24", "6 m turn at 24", "braking at 5")
_LEAST_LEVEL = 36  # below it the loss hardly falls, while the start of braking moves the rotor twice as far
_LATENESS_NS = 20_000_000  # the targets with feedforward are tight, and must also hold when gains come this late
_MOST_FORCE = 0.9  # of the bearings'; no gains hold a drive that takes more, so it teaches nothing


@dataclass(frozen=True)
class BaselineGains:
    rig: Rig
    damping_fractions: tuple[float, ...]
    speeds: Array  # rad/s
    levels: Array  # [speed, source, group], indices into LEVELS

    def sweep(self, speed: float) -> GainSweep:
        return GainSweep(self.rig, speed, self.damping_fractions)

    def levels_at(self, speed: float, source: Source) -> Array:
        return np.array([round(np.interp(speed, self.speeds, levels)) for levels in self.levels[:, source].T])

    def gains_at(self, speed: float) -> Array:
        """[source, group, term]"""
        sweep = self.sweep(speed)
        return np.array([sweep.at(self.levels_at(speed, source)) for source in Source])


def optimise_baseline_gains(rig: Rig, speed_count: int) -> BaselineGains:
    top_speed = permitted_speed(rig)
    speeds = np.linspace(0, top_speed, speed_count)
    sweep = nominal_sweep(rig)
    nominal = int(np.abs(speeds - sweep.speed).argmin())
    speeds[nominal] = sweep.speed

    levels = np.zeros((speed_count, len(Source), GROUP_COUNT), int)
    for at in (nominal, *(other for other in range(speed_count) if other != nominal)):
        sweep, drives = GainSweep(rig, speeds[at], sweep.damping_fractions), design_drives(rig, speeds[at])
        demands = _demands(sweep, drives)
        for source in fitted_sources(rig):
            policy = _labelled_policy(demands, levels[at, Source.NONE].copy(), _LATENESS_NS * (source != Source.NONE))
            fed, target = with_only(rig, source), tuning_aim(rig, source)
            description = f"Tuning at {speeds[at] / RPM:.0f} r/min, {source.label}"
            if at == nominal:
                levels[at, source] = explore(fed, sweep, drives, policy, description).cheapest(target)
            else:
                levels[at, source] = levels[nominal, source]
                levels[at, source, TILT] = softest_tilt(fed, drives, policy, levels[at, source], target, description)
            levels[at, source] = np.maximum(levels[at, source], _LEAST_LEVEL)
    return BaselineGains(rig, sweep.damping_fractions, speeds, levels)


def nominal_sweep(rig: Rig) -> GainSweep:
    """At the rig's nominal speed, with the damping that keeps the displacement limit most cheaply on fixed gains."""
    speed = min(rig.motor.nominal_speed_rpm * RPM, permitted_speed(rig))
    drives = design_drives(rig, speed)
    sweeps = [GainSweep(rig, speed, (fraction,) * GROUP_COUNT) for fraction in _DAMPING_FRACTIONS]
    costs = np.array(in_parallel(lambda sweep: _cost_on_fixed_gains(sweep, drives), sweeps, "Choosing the damping"))
    return GainSweep(rig, speed, tuple(_DAMPING_FRACTIONS[best] for best in costs.argmin(axis=0)))


def design_drives(rig: Rig, speed: float) -> list[Drive]:
    drives = [case.drive(rig) for case in paper_suite(rig, _DESIGN_SEED, speed) if case.name.startswith(_HARSHEST)]
    forces = [force_fraction(rig, drive) for drive in drives]
    return [drive for drive, force in zip(drives, forces, strict=True) if force <= max(_MOST_FORCE, min(forces))]


def _cost_on_fixed_gains(sweep: GainSweep, drives: list[Drive]) -> Array:
    """[group]: the least loss that keeps the target. A miss costs more than any loss, and more the wider it is."""
    worst = on_all_levels(
        np.max([after_lift_off(sweep.simulated_displacements(drive)).max(axis=0) for drive in drives], axis=0)
    )
    excess = np.maximum(worst.T / tuning_aim(sweep.rig) - 1, 0)
    return (sweep.losses + 1e6 * excess).min(axis=0)


def _demands(sweep: GainSweep, drives: list[Drive]) -> list[Demand]:
    def one(drive: Drive) -> Demand:
        period = SCHEDULER_PERIOD_NS
        return demand(sweep, drive, np.arange(period, round(drive.duration * NS_PER_S), period))

    return in_parallel(one, drives, f"Labelling at {sweep.speed / RPM:.0f} r/min")


def _labelled_policy(demands: list[Demand], least_levels: Array, lateness_ns: int) -> Policy:
    """As the scheduler does it: the labels without feedforward, raised to the levels that are being tried."""
    labels = [each.labels(least_levels) for each in demands]

    def policy(index: int, levels: Array) -> Schedule:
        return Schedule(
            demands[index].stamps_ns + lateness_ns, np.maximum(labels[index], demands[index].sweep.at(levels))
        )

    return policy
