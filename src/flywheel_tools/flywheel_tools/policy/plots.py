"""The figures of a policy's evaluation."""

import numpy as np
from plotly.graph_objects import Figure

from flywheel_tools.policy.closed_loop import Outcome
from flywheel_tools.policy.plant import Plant
from flywheel_tools.reports.style import BLACK, BLUE, COLOUR_SCALE, LIMIT_COLOUR, ORANGE, new_figure

Outcomes = dict[str, dict[str, Outcome]]  # by controller, then by kind of plant

LABELS = {
    "nominal": "Nominal network",
    "robust": "Robust network",
    "lqr": "Saturated LQR",
    "nothing": "Doing nothing",
    "law": "The loop's law",
}
_NETWORKS = {"nominal": BLUE, "robust": ORANGE}
_HIGHEST_RATIO = 2  # of a cost to the LQR's, in a histogram


def cost_histograms(outcomes: Outcomes) -> Figure:
    titles = [f"Costs on {kind} plants" for kind in outcomes["lqr"]]
    caption = f"Each run's, over the saturated LQR's from the same start. Ratios above {_HIGHEST_RATIO} count as that."
    figure = new_figure(
        "Costs", caption, cols=len(titles), shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.04
    )
    for column, (kind, lqr) in enumerate(outcomes["lqr"].items(), 1):
        ratios = np.array([outcomes[name][kind].costs / lqr.costs for name in _NETWORKS])
        ratios = np.fmin(ratios, _HIGHEST_RATIO)  # which also takes a run that diverged
        edges = np.histogram_bin_edges(ratios, 40)
        for (name, colour), values in zip(_NETWORKS.items(), ratios, strict=True):
            figure.add_bar(
                x=(edges[:-1] + edges[1:]) / 2,
                y=np.histogram(values, edges)[0],
                marker_color=colour,
                opacity=0.6,
                name=LABELS[name],
                legendgroup=name,
                showlegend=column == 1,
                row=1,
                col=column,
            )
    figure.add_vline(1, line={"color": BLACK, "width": 1})
    figure.update_xaxes(title="cost, of the saturated LQR's").update_yaxes(title="runs", col=1)
    return figure.update_layout(barmode="overlay", bargap=0)


def success_maps(plant: Plant, outcomes: Outcomes) -> Figure:
    """Over the first parameter, and the mean of each pair after it."""
    names, controllers = list(plant.changes), (*_NETWORKS, "lqr")
    pairs, slowest = range(1, len(names), 2), 1e3 * np.percentile(outcomes["lqr"]["changed"].times, 99)
    figure = new_figure(
        "Success on changed plants",
        "A dot is a run that settled, and a cross one that failed. Parameters are multiples of the nominal.",
        height=100 + 260 * len(pairs),
        rows=len(pairs),
        cols=len(controllers),
        shared_xaxes="all",
        shared_yaxes=True,
        column_titles=[LABELS[name] for name in controllers],
        horizontal_spacing=0.02,
        vertical_spacing=0.05,
    )
    for row, first in enumerate(pairs, 1):
        for column, name in enumerate(controllers, 1):
            outcome = outcomes[name]["changed"]
            across, up = outcome.parameters[:, 0], outcome.parameters[:, first : first + 2].mean(axis=1)
            good = outcome.succeeded
            dots = {"color": 1e3 * outcome.times[good], "coloraxis": "coloraxis", "size": 5}
            crosses = {"color": LIMIT_COLOUR, "symbol": "x", "size": 7}
            for label, runs, marker in (("success", good, dots), ("failure", ~good, crosses)):
                figure.add_scatter(
                    x=across[runs], y=up[runs], mode="markers", marker=marker, name=label, row=row, col=column
                )
        figure.update_yaxes(title=f"mean of {names[first]} and {names[first + 1]}", row=row, col=1)
    figure.update_xaxes(title=names[0], row=len(pairs))
    bar = {"title": {"text": "time to settle (ms)", "side": "right"}, "thickness": 15}
    colours = {"colorscale": COLOUR_SCALE, "cmin": 0, "cmax": slowest, "colorbar": bar}
    return figure.update_layout(showlegend=False, coloraxis=colours)
