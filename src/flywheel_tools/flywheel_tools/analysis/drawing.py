"""What the analysis's figures share."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from flywheel_control.units import RPM
from flywheel_tools.analysis.rig_analysis import Analysis
from flywheel_tools.reports.style import GREY

SPEED_TITLE, FREQUENCY_TITLE = "rotor speed (r/min)", "frequency (Hz)"
LOG_AXIS = {"type": "log", "dtick": 1, "tickformat": "~g"}


def add_curve(
    figure: go.Figure,
    x: Any,
    y: Any,
    name: str,
    colour: str,
    at: tuple[int, int] = (1, 1),
    dash: str = "solid",
    **more: Any,
) -> None:
    """`at` is the subplot's row and column. Curves of one name share an entry in the legend."""
    settings = {
        "mode": "lines",
        "line": {"color": colour, "dash": dash},
        "showlegend": all(trace.name != name for trace in figure.data),
    }
    x, y = (np.asarray(each, np.float32) for each in (x, y))
    figure.add_scatter(x=x, y=y, name=name, legendgroup=name, row=at[0], col=at[1], **settings | more)


def add_points(figure: go.Figure, x: Any, y: Any, name: str, at: tuple[int, int] = (1, 1), **marker: Any) -> None:
    add_curve(figure, x, y, name, GREY, at, mode="markers", marker=marker)


def shade_forbidden_speeds(figure: go.Figure, analysis: Analysis) -> None:
    """In every subplot, once it has its curves."""
    if analysis.shortfall:
        ends = analysis.permitted_speed / RPM, analysis.rig.motor.top_speed_rpm
        label = {"text": "not permitted", "textposition": "bottom left", "font": {"color": GREY}}
        figure.add_vrect(*ends, fillcolor=GREY, opacity=0.15, line_width=0, label=label)
