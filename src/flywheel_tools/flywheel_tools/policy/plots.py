"""The figures of a policy's evaluation."""

import numpy as np
from matplotlib.figure import Figure

from flywheel_tools.policy.closed_loop import Outcome
from flywheel_tools.policy.plant import Plant
from flywheel_tools.reports.style import LIMIT_COLOUR

Outcomes = dict[str, dict[str, Outcome]]  # by controller, then by kind of plant

LABELS = {
    "nominal": "Nominal network",
    "robust": "Robust network",
    "lqr": "Saturated LQR",
    "nothing": "Doing nothing",
    "law": "The loop's law",
}


def cost_histograms(outcomes: Outcomes) -> Figure:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for axes, (kind, lqr) in zip(figure.subplots(1, 2, sharey=True), outcomes["lqr"].items(), strict=True):
        ratios = {name: outcomes[name][kind].costs / lqr.costs for name in ("nominal", "robust")}
        edges = np.histogram_bin_edges(np.nan_to_num(list(ratios.values()), nan=2).clip(max=2), 40)
        for name, values in ratios.items():
            axes.hist(values.clip(max=2), edges.tolist(), alpha=0.6, label=LABELS[name])
        axes.axvline(1, color="black", linewidth=1)
        axes.set(
            title=f"Costs on {kind} plants", xlabel="cost, of the saturated LQR's from the same start", ylabel="runs"
        )
        axes.legend(frameon=False)
    return figure


def success_maps(plant: Plant, outcomes: Outcomes) -> Figure:
    """Over the first parameter, and the mean of each pair after it."""
    figure, names = Figure(figsize=(11, 6.5), layout="constrained"), list(plant.changes)
    pairs, slowest = range(1, len(names), 2), 1e3 * np.percentile(outcomes["lqr"]["changed"].times, 99)
    for row, first in zip(figure.subplots(len(pairs), 3, sharex=True, sharey="row", squeeze=False), pairs, strict=True):
        for axes, name in zip(row, ("nominal", "robust", "lqr"), strict=True):
            outcome = outcomes[name]["changed"]
            across, up = outcome.parameters[:, 0], outcome.parameters[:, first : first + 2].mean(axis=1)
            good = outcome.succeeded
            dots = axes.scatter(
                across[good], up[good], 8, 1e3 * outcome.times[good], vmin=0, vmax=slowest, label="success"
            )
            axes.plot(across[~good], up[~good], "x", color=LIMIT_COLOUR, label="failure")
            axes.set(title=LABELS[name], xlabel=f"{names[0]}, of the nominal")
        row[0].set_ylabel(f"mean of {names[first]} and {names[first + 1]}")
    figure.colorbar(dots, ax=figure.axes, label="time to settle (ms)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure
