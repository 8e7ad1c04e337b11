"""The optimiser's choices that hold for a whole rig: where D lies in its range, and how soft the gains may rest.

A bump's first jolt arrives before any network can answer. So the resting gains are the softest with which the closed
loop, scheduled by its labels and paying every delay, keeps the target on the harshest kinds of event in the paper.
"""

import bisect
from dataclasses import dataclass

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.law import AXIAL, RADIAL, TILT
from flywheel_control.rig import Rig
from flywheel_control.scheduler import SCHEDULER_PERIOD_NS
from flywheel_control.speed_limits import permitted_speed
from flywheel_control.units import NS_PER_S, RPM
from flywheel_sim.drive import Drive
from flywheel_sim.offline import Schedule, simulate
from flywheel_sim.trace import after_lift_off
from flywheel_tools.paper_suite import paper_suite
from flywheel_tools.progress import in_parallel
from flywheel_tools.training.gain_labels import TARGET_SHARE, demand
from flywheel_tools.training.gain_ladder import LEVELS, Ladder, on_all_levels

_DAMPING_SHARES = (0.02, 0.1, 0.25, 0.5)
_DESIGN_SEED = 7  # other roads and noise than the suite is scored on
_HARSHEST = ("70 mm bump at 20", "70 mm bump at 12", "both bumps", "20° ramp at 24", "6 m turn at 24", "braking at 5")
_TOLERATED_EXCESS = 1.1  # over the stiffest gains' offset, in cases where those miss the target too


@dataclass(frozen=True)
class RestingGains:
    rig: Rig
    damping_shares: tuple[float, ...]
    speeds: Array  # rad/s
    levels: Array  # [speed, group], indices into LEVELS

    def ladder(self, speed: float) -> Ladder:
        return Ladder(self.rig, speed, self.damping_shares)

    def levels_at(self, speed: float) -> Array:
        return np.array([round(np.interp(speed, self.speeds, levels)) for levels in self.levels.T])


def optimise_resting_gains(rig: Rig, speed_count: int) -> RestingGains:
    top_speed = permitted_speed(rig)
    nominal_speed = min(rig.motor.nominal_speed_rpm * RPM, top_speed)
    drives = _design_drives(rig, nominal_speed)
    ladders = [Ladder(rig, nominal_speed, (share,) * 3) for share in _DAMPING_SHARES]
    costs = np.array(in_parallel(lambda ladder: _cost_on_fixed_gains(ladder, drives), ladders, "Choosing the damping"))
    shares = tuple(_DAMPING_SHARES[best] for best in costs.argmin(axis=0))

    # Radial gains cost the most, so they get the first call on the offset that they share with tilt.
    levels, search = np.full(3, len(LEVELS) - 1), _Search(Ladder(rig, nominal_speed, shares), drives)
    for group in (AXIAL, RADIAL):
        levels[group] = search.softest(group, levels)

    def levels_at(speed: float) -> Array:
        """Only tilt feels the rotor's speed."""
        tilt = _Search(Ladder(rig, speed, shares), _design_drives(rig, speed)).softest(TILT, levels)
        return np.where(np.arange(3) == TILT, tilt, levels)

    speeds = np.linspace(0, top_speed, speed_count)
    speeds[np.abs(speeds - nominal_speed).argmin()] = nominal_speed
    return RestingGains(
        rig, shares, speeds, np.array(in_parallel(levels_at, list(speeds), "Optimising the resting gains"))
    )


def _design_drives(rig: Rig, speed: float) -> list[Drive]:
    return [case.drive(rig) for case in paper_suite(rig, _DESIGN_SEED, speed) if case.name.startswith(_HARSHEST)]


def _cost_on_fixed_gains(ladder: Ladder, drives: list[Drive]) -> Array:
    """[group]: the least loss that keeps the target. A miss costs more than any loss, and more the wider it is."""
    worst = on_all_levels(
        np.max([after_lift_off(ladder.simulated_offsets(drive)).max(axis=0) for drive in drives], axis=0)
    )
    excess = np.maximum(worst.T / (TARGET_SHARE * ladder.rig.offset_limit_m) - 1, 0)
    return (ladder.losses + 1e6 * excess).min(axis=0)


class _Search:
    def __init__(self, ladder: Ladder, drives: list[Drive]) -> None:
        self._rig, self._drives = ladder.rig, drives
        self._demands = [
            demand(ladder, drive, np.arange(SCHEDULER_PERIOD_NS, round(drive.duration * NS_PER_S), SCHEDULER_PERIOD_NS))
            for drive in drives
        ]

    def softest(self, group: int, stiffest: Array) -> int:
        """The lowest resting level of one group that will do, with the others as given."""
        cases, target = range(len(self._drives)), TARGET_SHARE * self._rig.offset_limit_m
        allowed = [max(target, _TOLERATED_EXCESS * self._offset(case, group, stiffest)) for case in cases]

        def holds(level: int) -> bool:
            trial = np.where(np.arange(3) == group, level, stiffest)
            return all(self._offset(case, group, trial) <= allowed[case] for case in cases)

        return bisect.bisect_left(range(stiffest[group]), True, key=holds)

    def _offset(self, case: int, group: int, resting: Array) -> float:
        needs = self._demands[case]
        rows = after_lift_off(simulate(self._rig, self._drives[case], Schedule(needs.stamps_ns, needs.labels(resting))))
        return float((rows["group_offset"][:, AXIAL] if group == AXIAL else rows["offset"]).max())
