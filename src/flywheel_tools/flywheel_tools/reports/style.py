"""What the figures of every report share: their look, their colours and their limit lines."""

from html import escape
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

# Okabe and Ito's, which colour-blind readers can tell apart. Their vermilion is left out, as too like a limit's red.
BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, BLACK = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#333333"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, BLACK)
GREY = "#888888"
LIMIT_COLOUR = "#c00000"  # of a limit and what misses it
LIMIT_LINE = {"color": LIMIT_COLOUR, "dash": "dash", "width": 1.2}
COLOUR_SCALE = "Viridis"

_AXIS = {
    "automargin": True,
    "exponentformat": "none",
    "gridcolor": "#ececec",
    "linecolor": "#999999",
    "minorloglabels": "complete",
    "showline": True,
    "ticks": "outside",
    "tickcolor": "#999999",
    "title": {"standoff": 8},
    "zeroline": False,
}
TEMPLATE: dict[str, Any] = {
    "layout": {
        "annotationdefaults": {"showarrow": False},
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#222222"},
        "hoverlabel": {"namelength": -1},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "top", "yref": "container"},
        "margin": {"l": 60, "r": 40, "t": 52, "b": 50},
        "modebar": {"orientation": "v"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    },
    "data": {"scatter": [{"line": {"width": 1.5}}]},
}


def new_figure(
    title: str, caption: str = "", *, height: int = 420, rows: int = 1, cols: int = 1, **subplots: Any
) -> go.Figure:
    """`title` and `caption` are plain text, which a report sets above the plot. `subplots` go to `make_subplots`."""
    heading = {"text": plain(title), "subtitle": {"text": plain(caption)}}
    figure = go.Figure(layout={"template": TEMPLATE, "title": heading, "height": height})
    return make_subplots(rows, cols, figure=figure, **subplots).update_annotations(font_size=14)


def plain(text: str) -> str:
    """For a user's text in a figure, where Plotly would otherwise take tags for markup and links."""
    return escape(text, quote=False)


def add_limit(
    figure: go.Figure, value: float, label: str = "", *, row: int = 1, col: int = 1, at: str = "start"
) -> None:
    """A dashed line across a subplot, whose y axis may be logarithmic. The axis's range takes it in."""
    text = {"text": plain(label), "textposition": at, "yanchor": "top", "font": {"color": LIMIT_COLOUR}}
    figure.add_hline(value, row, col, exclude_empty_subplots=False, line=LIMIT_LINE, label=text)
    # Room above it. The axis's own `autorangeoptions.include` would cut off the data on a logarithmic axis.
    figure.add_hline(1.1 * value, row, col, exclude_empty_subplots=False, opacity=0)
