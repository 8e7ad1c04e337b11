"""The paper suite, simulated offline: scheduled PID beside fixed PIDs that are tuned on the suite itself."""

import argparse
import itertools
from pathlib import Path

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.compiled import Array
from flywheel_control.network import SHIPPED_MODELS
from flywheel_control.rig import Rig, load_rig
from flywheel_control.units import RPM
from flywheel_sim.offline import Schedule, simulate
from flywheel_sim.trace import after_lift_off
from flywheel_tools.paper_suite import Case, paper_suite
from flywheel_tools.progress import in_parallel
from flywheel_tools.suite_score import score_fixed, score_scheduled, score_suite
from flywheel_tools.training.gain_ladder import Ladder


def cheapest_fixed(rig: Rig, cases: list[Case], ladder: Ladder, offset: float) -> Array:
    """The fixed gains of least loss that keep an offset: each group is softened in turn, in every order."""
    drives = [case.drive(rig) for case in cases]

    def holds(levels: Array) -> bool:
        gains = ladder.gains[levels, np.arange(3)]
        for index, drive in enumerate(drives):
            if after_lift_off(simulate(rig, drive, Schedule.fixed(gains, drive.duration)))["offset"].max() > offset:
                drives.insert(0, drives.pop(index))  # the case that failed is the likeliest to fail again
                return False
        return True

    def soften(order: tuple[int, ...]) -> Array:
        levels = np.full(3, len(ladder.gains) - 1)
        for group in order:
            low = 0
            while low < levels[group]:
                middle = (low + levels[group]) // 2
                if holds(np.where(np.arange(3) == group, middle, levels)):
                    levels[group] = middle
                else:
                    low = middle + 1
        return levels

    found = [soften((1, *order)) for order in itertools.permutations((0, 2))]  # axial shares nothing
    return ladder.gains[min(found, key=lambda levels: ladder.losses[levels, np.arange(3)].sum()), np.arange(3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", default="reference")
    parser.add_argument("--models", type=Path, default=SHIPPED_MODELS)
    arguments = parser.parse_args()
    rig = load_rig(find("rig", arguments.rig))
    cases = paper_suite(rig)
    ladder = Ladder(rig, rig.motor.nominal_speed_rpm * RPM, (0.0, 0.0, 0.0))  # the least D is the least loss

    scheduled = score_scheduled(rig, cases, arguments.models)
    offsets = [scheduled["peak_offset_um"] * 1e-6, rig.offset_limit_m]
    equal, within = in_parallel(lambda offset: cheapest_fixed(rig, cases, ladder, offset), offsets, "Tuning fixed PIDs")
    rows = {
        "Scheduled PID": scheduled,
        "Stiffest fixed PID": score_fixed(rig, cases, ladder.gains[-1], "stiffest"),
        "Cheapest fixed PID with the scheduled offset": score_fixed(rig, cases, equal, "equal offset"),
        "Cheapest fixed PID within the limit": score_fixed(rig, cases, within, "within the limit"),
        "Fallback gains": score_suite(rig, cases, lambda _: None, "fallback"),
    }
    modes = list(scheduled["peak_offset_um_by_mode"])
    print(f"| Controller | {' | '.join(modes)} | Cruise loss (W) | Of the stiffest |\n|{'---|' * (len(modes) + 3)}")
    for name, row in rows.items():
        peaks = " | ".join(f"{value:.1f}" for value in row["peak_offset_um_by_mode"].values())
        share = row["cruise_loss_w"] / rows["Stiffest fixed PID"]["cruise_loss_w"]
        print(f"| {name} | {peaks} | {row['cruise_loss_w']:.3f} | {share:.0%} |")
    others = [score_scheduled(rig, paper_suite(rig, seed), arguments.models)["peak_offset_um"] for seed in range(1, 6)]
    print(f"\nScheduled PID on five other sets of roads and noise: {min(others):.1f} to {max(others):.1f} µm.")


if __name__ == "__main__":
    main()
