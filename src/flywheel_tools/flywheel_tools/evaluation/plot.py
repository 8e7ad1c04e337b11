"""Displacement against loss."""

from itertools import cycle

from plotly.graph_objects import Figure

from flywheel_tools.evaluation.comparison import Comparison
from flywheel_tools.reports.style import COLOURS, GREY, add_limit, new_figure, plain

_SYMBOLS = ("square", "triangle-up", "triangle-down", "diamond", "cross", "circle", "star")


def displacement_against_loss(comparison: Comparison, limit_um: float) -> Figure:
    figure = new_figure(
        "Displacement against loss", "On the paper suite. Lower and further left is better.", height=560
    )
    for (name, curve), dash in zip(comparison.curves.items(), cycle(("solid", "dot"))):
        loss, displacement = curve[curve[:, 1] < 1.6 * limit_um].T  # beyond, the loop's own guard stiffens the gains
        line = {"color": GREY, "dash": dash}
        figure.add_scatter(x=loss, y=displacement, mode="lines", line=line, name=f"best {name}, on the design drives")
    for (name, row), symbol, colour in zip(comparison.rows.items(), cycle(_SYMBOLS), cycle(COLOURS)):
        marker = {"symbol": symbol, "color": colour, "size": 13, "opacity": 0.85}
        figure.add_scatter(
            x=[row["cruise_loss_w"]], y=[row["peak_offset_um"]], mode="markers", marker=marker, name=plain(name)
        )
    add_limit(figure, limit_um, f"{limit_um:g} µm limit")
    figure.update_xaxes(type="log", title="cruise loss (W)")
    return figure.update_yaxes(type="log", title="worst displacement (µm)")
