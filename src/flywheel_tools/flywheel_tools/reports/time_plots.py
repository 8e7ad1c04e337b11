"""A run against time, in panels that share their time axis."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from flywheel_control.inference.modes import Mode, Span
from flywheel_control.machine.axes import GAINS_SHAPE, GROUPS, TILT, D, P
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, KM_H, MICROMETRE
from flywheel_tools.reports import style
from flywheel_tools.reports.curves import BEARINGS, Curves
from flywheel_tools.reports.limits import limited_quantities

_MODE_COLOURS = dict(zip(Mode, ("#e4e4e4", style.ORANGE, style.SKY_BLUE, style.GREEN, style.PURPLE), strict=True))
_UNJUDGED = {"fillcolor": "rgba(240,228,66,0.4)", "line": {"color": "#8a8000", "width": 0.5}}  # no mode is yellow
_BETWEEN, _MARGINS = 46, 90  # px
_AT_REST = 1e-6  # m/s² or rad/s
_FAR_BELOW = 0.25  # of a limit
_STEADY = 0.01  # of a gain, by which it may change and still count as constant


class _Panel(NamedTuple):
    title: str
    height: int  # px
    axis: dict[str, Any]
    traces: list[go.Scatter]
    limits: Sequence[tuple[float, str]] = ()


def timeline(title: str, runs: Sequence[Curves], modes: dict[str, list[Span]]) -> go.Figure:
    """Of one run, each bearing is drawn. Of several, each run's worst, with the limits and the road of the first."""
    first = runs[0]
    panels = [*_against_limits(runs), *_speed(runs), *_disturbance(first), *_modes(modes), *_gains(first)]
    if not panels:
        return go.Figure()
    heights = [panel.height for panel in panels]
    inner_height = sum(heights) + _BETWEEN * (len(panels) - 1)
    caption = (
        f"From the end of the lift-off. Each point is the largest magnitude {'at any bearing ' * (len(runs) > 1)}"
        "until the next, so no peak is lost. Drag to zoom."
    )
    figure = style.new_figure(
        title,
        caption,
        height=inner_height + _MARGINS,
        rows=len(panels),
        shared_xaxes=True,
        row_heights=heights,
        vertical_spacing=_BETWEEN / inner_height,
    )
    for row, panel in enumerate(panels, 1):
        _draw(figure, row, panel)
    times = [run.envelopes["displacement"].times for run in runs]
    end = np.concatenate([*times, first.unjudged.ravel()]).max()
    figure.update_xaxes(range=[0, end], showticklabels=True, ticklen=3, tickfont_size=11)
    figure.update_xaxes(title="time (s)", row=len(panels))
    if len(first.unjudged):
        path = "".join(f"M{start:.4f},0H{until:.4f}V1H{start:.4f}Z" for start, until in first.unjudged)
        figure.add_shape(type="path", path=path, yref="paper", name="unjudged", showlegend=True, **_UNJUDGED)
    return figure.update_layout(margin={"t": 40, "b": 50}, showlegend=True)


def _draw(figure: go.Figure, row: int, panel: _Panel) -> None:
    """With its title at the left above it, and its own legend at the right."""
    legend, top = f"legend{row if row > 1 else ''}", figure.get_subplot(row, 1).yaxis.domain[1]
    for trace in panel.traces:
        figure.add_trace(trace.update(legend=legend), row, 1)
    for (value, label), position in zip(panel.limits, ("start", "middle", "end"), strict=False):
        style.add_limit(figure, value, label, row=row, at=position)  # so that the labels of close limits stay apart
    figure.update_yaxes(panel.axis, row=row)
    above = {"y": top, "yref": "paper", "yanchor": "bottom", "xref": "paper"}
    figure.add_annotation(text=f"<b>{panel.title}</b>", x=0, xanchor="left", **above)
    place = {"x": 1, "xanchor": "right", "orientation": "h", "bgcolor": "rgba(0,0,0,0)", "font": {"size": 12}}
    figure.update_layout({legend: above | place})


def _against_limits(runs: Sequence[Curves]) -> Iterator[_Panel]:
    rig = runs[0].rig
    # Where magnets carry the weight, the static current i₀ of the paper's equation 2 is zero.
    currents = "Control currents" if rig.weight_carried_by == "coils" else "Compensation currents"
    titles = {
        "displacement": "Displacement, as measured" if runs[0].is_measured else "Displacement",
        "force": "Bearing force",
        "voltage": "Coil voltage",
        "current": f"{currents}{', beside the bias' * bool(rig.bias.any())}",
    }
    for quantity, (unit, size, limits) in limited_quantities(rig).items():
        traces = []
        for run, colour in zip(runs, style.COLOURS, strict=False):
            if run.has(quantity):
                times, peaks = run.bearing_peaks(quantity)
                if len(runs) == 1:
                    traces += _lines(times, peaks / size, BEARINGS)
                else:
                    worst = np.fmax.reduce(peaks, axis=1) / size
                    traces.append(_line(times, worst, run.name, colour).update(opacity=0.75))
        if traces:
            panel = _Panel(titles[quantity], 115, _from_zero(unit), traces, _limit_labels(limits, unit))
            yield _enlarged(panel) if quantity == "displacement" else panel


def _enlarged(panel: _Panel) -> _Panel:
    """A limit that would flatten the curves goes into the title."""
    ((limit, label),) = panel.limits
    peak = max(np.fmax.reduce(trace.y, initial=0) for trace in panel.traces)
    if peak < _FAR_BELOW * limit:
        return panel._replace(
            title=f"{panel.title}: its peak is {peak / limit:.0%} of the {label}", height=170, limits=()
        )
    return panel._replace(height=170)


def _limit_labels(limits: Array, unit: str) -> list[tuple[float, str]]:
    labels = []
    for value in np.unique(limits):
        whose = [name for name, limit in zip(BEARINGS, limits, strict=False) if limit == value]
        named = f", {' and '.join(whose)}" if len(whose) < len(limits) else ""
        labels.append((float(value), f"{float(f'{value:.4g}'):g} {unit} limit{named}"))
    return labels


def _speed(runs: Sequence[Curves]) -> Iterator[_Panel]:
    for quantity, title, unit, size in (
        ("speed", "Rotor speed", "r/min", 1),
        ("energy", "Stored energy", "kJ", 1000),
        ("vehicle speed", "Vehicle speed", "km/h", KM_H),
    ):
        traces = []
        for run, colour in zip(runs, style.COLOURS, strict=False):
            if run.has(quantity):
                times, values = run.envelopes[quantity].lines()
                traces.append(_line(times, values[:, 0] / size, run.name, colour).update(showlegend=len(runs) > 1))
        if highest := max((np.nanmax(np.abs(trace.y)) for trace in traces), default=0):
            yield _Panel(title, 70, _from_zero(unit) | {"autorangeoptions": {"include": 1.1 * highest}}, traces)


def _disturbance(run: Curves) -> Iterator[_Panel]:
    times, motion = run.envelopes["motion"].lines()
    for title, unit, values, names in (
        ("specific force, less 1 g", "m/s²", motion[:, :3] - [0, 0, GRAVITY], ("forward", "left", "up")),
        ("angular rate", "rad/s", motion[:, 3:], ("roll", "pitch", "yaw")),
    ):
        if (np.abs(values) > _AT_REST).any():
            yield _Panel(f"Disturbance: {title}", 115, {"title": unit}, _lines(times, values, names))


def _modes(spans_by_name: dict[str, list[Span]]) -> Iterator[_Panel]:
    traces = []
    for mode, colour in _MODE_COLOURS.items():
        bars = [
            [(span.start, level - 0.4), (span.end, level - 0.4), (span.end, level + 0.4), (span.start, level + 0.4)]
            for level, spans in enumerate(spans_by_name.values())
            for span in spans
            if span.mode == mode
        ]
        if bars:
            x, y = np.concatenate([[*bar, bar[0], (np.nan, np.nan)] for bar in bars]).T
            edge = {"color": colour, "width": 0.5 * (mode != Mode.CRUISE)}  # which lets a brief event show
            traces.append(_line(x, y, mode.label, colour).update(fill="toself", fillcolor=colour, line=edge))
    if any(trace.name != Mode.CRUISE.label for trace in traces):
        ticks = {"tickvals": list(range(len(spans_by_name))), "ticktext": list(spans_by_name)}
        yield _Panel("Driving mode", 24 * len(spans_by_name), ticks | {"showgrid": False, "fixedrange": True}, traces)


def _gains(run: Curves) -> Iterator[_Panel]:
    """Tilt gains as the stiffness and damping that they give at the bearings, to share an axis with the others."""
    if not run.has("gains"):
        return
    rotor, (times, gains) = run.rig.rotor, run.envelopes["gains"].lines()
    lever_squared = (rotor.upper_plane_m**2 + rotor.lower_plane_m**2) / 2
    gains = gains.reshape(-1, *GAINS_SHAPE) / np.array([1, 1, lever_squared])[:, None]
    shown = np.isfinite(gains).any(axis=(0, 2))
    names = [f"{name}{', at the bearings' * (group == TILT)}" for group, name in enumerate(GROUPS) if shown[group]]
    if (np.fmin.reduce(gains) < (1 - _STEADY) * np.fmax.reduce(gains)).any():
        yield _Panel("Gains: P", 90, _from_zero("N/µm"), _lines(times, gains[:, shown, P] * MICROMETRE, names))
        yield _Panel("Gains: D", 90, _from_zero("kN·s/m"), _lines(times, gains[:, shown, D] / 1000, names))


def _from_zero(unit: str) -> dict[str, Any]:
    return {"title": unit, "rangemode": "tozero"}


def _lines(times: Array, columns: Array, names: Sequence[str]) -> list[go.Scatter]:
    return [_line(times, *each) for each in zip(columns.T, names, style.COLOURS, strict=False)]


def _line(times: Array, values: Array, name: str, colour: str) -> go.Scatter:
    x, y = times.astype(np.float32), values.astype(np.float32)
    return go.Scatter(x=x, y=y, name=style.plain(name), mode="lines", line={"color": colour, "width": 1.1})
