"""`flywheel policy`: train two networks on a plant's optimal trajectories, and evaluate them in closed loop."""

import json
from pathlib import Path

import numpy as np

from flywheel_tools.policy import closed_loop, plots
from flywheel_tools.policy.closed_loop import SHIPPED_POLICIES, Outcome, plant_named, policy_file
from flywheel_tools.reports.page import check_report_path, table_as_text, write_report
from flywheel_tools.terminal.progress import with_progress
from flywheel_tools.training.workplace import needing_libraries, workplace

_KINDS = ("nominal", "changed")


def train(plant_name: str, out: Path, seed: int, effort: float, overwrite: bool, as_json: bool) -> int:
    plant = plant_named(plant_name)
    with needing_libraries():
        from flywheel_tools.policy.training import train_policies

    with workplace(out, [policy_file(out, plant, name).name for name in ("nominal", "robust")], overwrite) as folder:
        solved = train_policies(plant, folder, seed, effort)
    if as_json:
        print(json.dumps({"plant": plant.name, "trajectories": solved, "out": str(out.resolve())}))
    else:
        print(f"Trained on {solved['nominal']} nominal and {solved['changed']} changed optimal trajectories.")
        print(f"`flywheel policy evaluate --plant {plant.name} --models {out}` scores them.")
    return 0


def evaluate(plant_name: str, models: Path | None, runs: int, seed: int, report: Path | None, as_json: bool) -> int:
    plant, report = plant_named(plant_name), report or Path(f"flywheel-policy-{plant_name}.html")
    check_report_path(report)
    outcomes = {
        name: {kind: closed_loop.run(plant, trial, runs, seed, changed=kind == "changed") for kind in _KINDS}
        for name, trial in with_progress(closed_loop.trials(plant, models or SHIPPED_POLICIES).items(), "Running")
    }
    success = {name: {kind: float(each[kind].succeeded.mean()) for kind in _KINDS} for name, each in outcomes.items()}
    costs = {
        name: {kind: round(float(np.mean(each[kind].costs / outcomes["lqr"][kind].costs)), 4) for kind in _KINDS}
        for name, each in outcomes.items()
    }
    times = {name: {kind: _median_time(each[kind]) for kind in _KINDS} for name, each in outcomes.items()}
    table = [
        [
            "Controller",
            "Success: nominal",
            "changed",
            "Median time: nominal",
            "changed",
            "Cost, of the LQR's: nominal",
            "changed",
        ],
        *(
            [
                plots.LABELS[name],
                *(f"{share:.1%}" for share in success[name].values()),
                *("never" if time is None else f"{1e3 * time:.4g} ms" for time in times[name].values()),
                *(f"{cost:.3f}" for cost in costs[name].values()),
            ]
            for name in outcomes
        ),
    ]
    introduction = f"Simulated: {runs} fresh starts on the nominal {plant.name}, and {runs} on changed ones."
    figures = [plots.cost_histograms(outcomes), plots.success_maps(plant, outcomes)]
    written = write_report(report, f"Learned control: {plant.name}", introduction, {}, figures, [table])
    if as_json:
        print(
            json.dumps(
                {
                    "simulated": True,
                    "runs": runs,
                    "success": success,
                    "median_time_s": times,
                    "cost_of_lqr": costs,
                    "report": written and str(written.resolve()),
                }
            )
        )
    else:
        print(introduction, table_as_text(table), f"Report: {written or 'not written'}", sep="\n\n")
    return 0


def _median_time(outcome: Outcome) -> float | None:
    median = float(np.median(np.where(outcome.succeeded, outcome.times, np.inf)))
    return round(median, 6) if median < np.inf else None
