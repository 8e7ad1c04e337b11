"""`flywheel policy`: train two networks on a plant's optimal trajectories, and evaluate them in closed loop."""

import json
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from flywheel_tools.commands import options
from flywheel_tools.policy import closed_loop, plots
from flywheel_tools.policy.closed_loop import SHIPPED_POLICIES, Outcome, plant_named, policy_file
from flywheel_tools.reports.page import check_report_path, publish_tables
from flywheel_tools.terminal.progress import with_progress
from flywheel_tools.training.workplace import needing_libraries, workplace

_KINDS = ("nominal", "changed")
_PlantOption = Annotated[
    Literal["pendulum", "bearing"], typer.Option("--plant", case_sensitive=False, help="What is controlled.")
]

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.command()
def train(
    plant_name: _PlantOption,
    out: options.Out = Path("models"),
    seed: options.Seed = 0,
    effort: options.Effort = 1.0,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> int:
    """Solve optimal control problems, and fit the nominal and the robust network to them."""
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


@app.command()
def evaluate(
    plant_name: _PlantOption,
    models: Annotated[Path | None, options.folder("From `flywheel policy train`, instead of the shipped ones.")] = None,
    starts: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many, on nominal and on changed plants each.")
    ] = 500,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Chooses the starts and the plants.")] = 0,
    report: Annotated[Path | None, options.file("The HTML report.", "flywheel-policy-PLANT.html")] = None,
    as_json: options.Json = False,
) -> int:
    """Run both networks and a saturated LQR in closed loop, from fresh starts."""
    plant, report = plant_named(plant_name), report or Path(f"flywheel-policy-{plant_name}.html")
    check_report_path(report)
    outcomes = {
        name: {kind: closed_loop.run(plant, trial, starts, seed, changed=kind == "changed") for kind in _KINDS}
        for name, trial in with_progress(closed_loop.trials(plant, models or SHIPPED_POLICIES).items(), "Running")
    }
    success = {name: {kind: float(each[kind].succeeded.mean()) for kind in _KINDS} for name, each in outcomes.items()}
    costs = {
        name: {kind: round(float(np.mean(each[kind].costs / outcomes["lqr"][kind].costs)), 4) for kind in _KINDS}
        for name, each in outcomes.items()
    }
    times = {name: {kind: _median_time(each[kind]) for kind in _KINDS} for name, each in outcomes.items()}
    quantities = ("Success", "Median time", "Cost, of the LQR's")
    table = [["Controller", *(cell for quantity in quantities for cell in (f"{quantity}: nominal", "changed"))]]
    for name in outcomes:
        rates = (f"{rate:.1%}" for rate in success[name].values())
        medians = ("never" if time is None else f"{1e3 * time:.4g} ms" for time in times[name].values())
        table.append([plots.LABELS[name], *rates, *medians, *(f"{cost:.3f}" for cost in costs[name].values())])
    introduction = f"Simulated: {starts} fresh starts on the nominal {plant.name}, and {starts} on changed ones."
    figures = [plots.cost_histograms(outcomes), plots.success_maps(plant, outcomes)]
    result = {"simulated": True, "runs": starts, "success": success, "median_time_s": times, "cost_of_lqr": costs}
    title = f"Learned control: {plant.name}"
    publish_tables(report, title, introduction, figures, [table], result if as_json else None, rig=plant.rig)
    return 0


def _median_time(outcome: Outcome) -> float | None:
    median = float(np.median(np.where(outcome.succeeded, outcome.times, np.inf)))
    return round(median, 6) if median < np.inf else None
