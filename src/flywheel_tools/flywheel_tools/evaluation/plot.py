"""Displacement against loss."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from flywheel_tools.evaluation.comparison import Comparison
from flywheel_tools.reports.style import LIMIT_COLOUR


def displacement_against_loss(comparison: Comparison, limit_um: float) -> Figure:
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    axes = figure.subplots()
    for (name, curve), style in zip(comparison.curves.items(), ("-", ":"), strict=False):
        shown = curve[curve[:, 1] < 1.6 * limit_um]  # beyond, the loop's own guard stiffens the gains
        axes.loglog(*shown.T, style, color="#888888", linewidth=1, label=f"best {name}, on the design drives")
    for (name, row), marker in zip(comparison.rows.items(), "s^vDPo", strict=False):
        axes.loglog(row["cruise_loss_w"], row["peak_offset_um"], marker, markersize=9, alpha=0.8, label=name)
    axes.axhline(limit_um, color=LIMIT_COLOUR, linestyle="--", linewidth=1, label=f"{limit_um:g} µm limit")
    axes.set(
        title="The paper suite: lower and further left is better",
        xlabel="cruise loss (W)",
        ylabel="worst displacement (µm)",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
