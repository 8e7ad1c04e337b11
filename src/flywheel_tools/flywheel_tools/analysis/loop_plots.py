"""The figures of the loop: sensitivity, Bode and Nyquist plots, and the gains."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.core.gain_region import P_POINTS, speed_band
from flywheel_control.design.gain_region import as_designed
from flywheel_control.machine.axes import AXIAL, GROUPS, LOWER_Y, OTHER_DIRECTION, TILT, UPPER_Y, D, P
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE, RPM
from flywheel_tools.analysis.drawing import (
    FREQUENCY_TITLE,
    LOG_AXIS,
    SPEED_TITLE,
    add_curve,
    add_points,
    shade_forbidden_speeds,
)
from flywheel_tools.analysis.findings import HZ
from flywheel_tools.analysis.loop import ZONES, Loop, plant_diagonal
from flywheel_tools.analysis.rig_analysis import Analysis
from flywheel_tools.reports.style import BLACK, COLOURS, GREEN, GREY, LIMIT_COLOUR, new_figure

_ZONE_COLOURS = (GREEN, "#e6d800", "#ff6a00", LIMIT_COLOUR)
_LOWEST_HZ = 1.0
_HIGHEST_PEAK = 20.0  # that the axis takes in
_BOTH = " and y"
_NYQUIST_REACH = 30  # beyond it, a curve is too far out to draw


def sensitivity_plot(analysis: Analysis) -> go.Figure:
    caption = "At each coil, with the other channels' loops closed, against the zones of ISO 14839-3."
    figure, channels = _by_channel(analysis, "Sensitivity", caption, height=400)
    for colour, loop in zip(COLOURS, _shown_loops(analysis), strict=False):
        for column, channel in enumerate(channels, 1):
            size = np.abs(loop.sensitivity[:, channel])
            add_curve(figure, loop.frequency / HZ, size, _name(loop.speed), colour, (1, column))
    add_zones(figure, max(analysis.peak_sensitivity.values()))
    return _against_frequency(figure, analysis, row=1).update_yaxes(title_text="|S|", col=1)


def peak_plot(analysis: Analysis) -> go.Figure:
    caption = (
        "Solid: the linear part, as it is exported. Dotted: in operation, as commissioning measures it, with the "
        "adaptive filters, feedforward and the rotor's weight."
    )
    figure, loops = new_figure("Peak sensitivity against speed", caption), analysis.loops + analysis.loops_beyond
    if len(loops) < 2:
        return figure
    speeds = np.array([loop.speed / RPM for loop in loops])
    is_stable = np.array([loop.poles.is_stable for loop in loops])
    peaks = np.where(is_stable[:, None], [loop.peaks for loop in loops], math.nan)
    for colour, (channel, name) in zip(COLOURS, _distinct_channels(analysis).items(), strict=False):
        add_curve(figure, speeds, peaks[:, channel], name, colour)
        if len(operating := analysis.peaks_in_operation):
            merged = [channel, OTHER_DIRECTION[channel]] if name.endswith(_BOTH) else [channel]
            add_curve(figure, analysis.speeds / RPM, operating[:, merged].max(axis=1), name, colour, dash="dot")
    if not is_stable.all():
        add_points(figure, speeds[~is_stable], 0.2 + 0 * speeds[~is_stable], "unstable", color=LIMIT_COLOUR, symbol="x")
    add_zones(
        figure, min(max(peaks[is_stable].max(initial=0), analysis.peaks_in_operation.max(initial=0)), _HIGHEST_PEAK)
    )
    shade_forbidden_speeds(figure, analysis)
    return figure.update_xaxes(title_text=SPEED_TITLE).update_yaxes(title_text="peak of |S|")


def bode_plots(analysis: Analysis) -> list[go.Figure]:
    loops, plant, plants = _shown_loops(analysis), analysis.plant, {}
    for speed in _shown_speeds(analysis):
        a, b, c, d = plant.at(speed)
        frequency, response = plant_diagonal(StateSpace(a, b, c, d, plant.period))
        plants[speed] = frequency, response / MICROMETRE
    open_loops = {loop.speed: (loop.frequency, loop.open_loop) for loop in loops}
    controllers = {loop.speed: (loop.frequency, -loop.controller * MICROMETRE) for loop in loops}
    of_plant = "From a coil's command to its own sensor, with the other coils at rest, and with the link's delay."
    of_controller = "From a sensor to its own coil, as negative feedback. It also cancels the negative stiffness."
    of_loop = "Broken at one coil, with the other channels' loops closed."
    return [
        _bode(analysis, "open loop", of_loop, "gain", open_loops),
        _bode(analysis, "plant", of_plant, "gain (µm/A)", plants),
        _bode(analysis, "controller", of_controller, "gain (A/µm)", controllers),
    ]


def nyquist_plot(analysis: Analysis) -> go.Figure:
    caption = (
        "The open loop at positive frequencies. It must stay outside the circles round −1, which end zones A, B and C. "
        "Whether the loop is stable is judged from its poles."
    )
    figure, channels = _by_channel(analysis, "Nyquist plot", caption, height=440)
    circle = np.exp(1j * np.linspace(0, 2 * math.pi, 73))
    for column, channel in enumerate(channels, 1):
        for colour, loop in zip(COLOURS, _shown_loops(analysis), strict=False):
            curve = loop.open_loop[:, channel]
            curve = np.where(np.abs(curve) < _NYQUIST_REACH, curve, math.nan)
            hover: dict[str, Any] = {"customdata": (loop.frequency / HZ).round(1), "hovertemplate": "%{customdata} Hz"}
            add_curve(figure, curve.real, curve.imag, _name(loop.speed), colour, (1, column), **hover)
        for colour, (name, limit) in zip(_ZONE_COLOURS[:-1], ZONES.items(), strict=False):
            edge = circle / limit - 1
            add_curve(figure, edge.real, edge.imag, f"end of zone {name}", colour, (1, column), "dot", showlegend=False)
        add_points(figure, [-1], [0], "−1", (1, column), color=LIMIT_COLOUR, symbol="cross")
        figure.update_yaxes(
            matches=None, showticklabels=True, scaleanchor=f"x{column if column > 1 else ''}", col=column
        )
    figure.update_xaxes(title_text="real part", range=[-3, 1], zeroline=True, constrain="range")
    return figure.update_yaxes(range=[-2, 2], zeroline=True).update_yaxes(title_text="imaginary part", col=1)


def gain_plots(analysis: Analysis) -> list[go.Figure]:
    rig, region = analysis.rig, analysis.region
    if region is None or rig.controller:
        return []
    groups = {group: name for group, name in enumerate(GROUPS) if rig.axial or group != AXIAL}
    layout: dict[str, Any] = {"cols": len(groups), "subplot_titles": list(groups.values()), "horizontal_spacing": 0.09}
    caption = "The gains that the loop accepts. Dots are the fallback gains."
    caption += "" if as_designed(rig).uses_pid else " Under state feedback, D follows from P."
    plane = new_figure("Admissible gain region", caption, **layout)
    sweep = new_figure("Admissible stiffness against speed", "The region's range of P in each band of speed.", **layout)
    bands = max(region.bands, 1)
    speeds = np.arange(bands + 1).repeat(2)[1:-1] * region.band_width / RPM
    for column, group in enumerate(groups, 1):
        at, units = (1, column), ("N·m/rad", "N·m·s/rad") if group == TILT else ("N/m", "N·s/m")
        for colour, speed in zip(COLOURS, _shown_speeds(analysis), strict=False):
            band, name = speed_band(region, float(speed)), _name(speed)
            p = np.linspace(region.p_range[band, group, 0], region.p_range[band, group, 1], P_POINTS)
            add_curve(plane, *_outline(p, region.d_range[band, group]), name, colour, at, **_filled(colour))
            add_points(
                plane,
                region.fallback[band, group, [P]],
                region.fallback[band, group, [D]],
                name,
                at,
                color=colour,
                size=9,
            )
            if analysis.gains is not None and rig.gains:
                ring: dict[str, Any] = {"color": colour, "symbol": "circle-open", "size": 15}
                add_points(
                    plane,
                    analysis.gains[band, group, [P]],
                    analysis.gains[band, group, [D]],
                    "your gains, as they run",
                    at,
                    **ring,
                )
        ranges = region.p_range[:bands, group].repeat(2, axis=0)
        add_curve(sweep, *_outline(speeds, ranges), "admissible", GREY, at, **_filled(GREY))
        add_curve(sweep, speeds, region.fallback[:bands, group, P].repeat(2), "fallback gains", BLACK, at)
        if rig.gains and not np.isnan(given := rig.gains.as_array[group]).all():
            given = np.where(np.isnan(given), region.fallback[0, group], given)
            add_points(
                plane, given[[P]], given[[D]], "your gains, as given", at, color=LIMIT_COLOUR, symbol="x", size=9
            )
            add_curve(sweep, speeds[[0, -1]], given[[P, P]], "your gains, as given", LIMIT_COLOUR, at, "dot")
            if analysis.gains is not None:
                add_curve(
                    sweep, speeds, analysis.gains[:bands, group, P].repeat(2), "your gains, as they run", GREEN, at
                )
        plane.update_xaxes(title_text=f"P ({units[P]})", col=column).update_yaxes(
            title_text=f"D ({units[D]})", col=column
        )
        sweep.update_xaxes(title_text=SPEED_TITLE).update_yaxes(title_text=f"P ({units[P]})", col=column)
    for figure in (plane, sweep):
        figure.update_xaxes(rangemode="tozero", exponentformat="SI").update_yaxes(
            rangemode="tozero", exponentformat="SI"
        )
    return [plane, sweep]


def add_zones(figure: go.Figure, peak: float) -> None:
    """Behind every subplot, once it has its curves."""
    top = max(1.1 * peak, ZONES["C"] + 0.6)
    for colour, start, (name, end) in zip(_ZONE_COLOURS, (0, *ZONES.values()), ZONES.items(), strict=False):
        label = {"text": f"zone {name}", "textposition": "bottom right", "font": {"color": BLACK, "size": 12}}
        figure.add_hrect(start, min(end, top), fillcolor=_faint(colour), line_width=0, layer="below", label=label)
    figure.update_yaxes(range=[0, top])


def _bode(
    analysis: Analysis, what: str, caption: str, unit: str, responses: dict[float, tuple[Array, Array]]
) -> go.Figure:
    figure, channels = _by_channel(analysis, f"Bode plot of the {what}", caption, height=500, rows=2)
    for colour, (speed, (frequency, response)) in zip(COLOURS, responses.items(), strict=False):
        shown = frequency >= _LOWEST_HZ * HZ
        hertz = frequency[shown] / HZ
        for column, channel in enumerate(channels, 1):
            phase = np.angle(response[shown, channel], deg=True)
            phase = phase if what == "controller" else phase % -360
            phase[np.abs(np.diff(phase, prepend=phase[0])) > 300] = math.nan  # no line where it wraps round
            add_curve(figure, hertz, np.abs(response[shown, channel]), _name(speed), colour, (1, column))
            add_curve(figure, hertz, phase, _name(speed), colour, (2, column))
    if what == "open loop":
        for row, critical in enumerate((1, -180), 1):
            figure.add_hline(critical, row=row, line={"color": GREY, "width": 1, "dash": "dash"})
    figure.update_yaxes(row=1, **LOG_AXIS).update_yaxes(dtick=90, row=2)
    figure.update_yaxes(title_text=unit, row=1, col=1).update_yaxes(title_text="phase (°)", row=2, col=1)
    return _against_frequency(figure, analysis, row=2)


def _by_channel(
    analysis: Analysis, title: str, caption: str, height: int, rows: int = 1
) -> tuple[go.Figure, list[int]]:
    channels = _distinct_channels(analysis)
    layout = {"shared_xaxes": True, "shared_yaxes": True, "horizontal_spacing": 0.04, "vertical_spacing": 0.05}
    titles = list(channels.values())
    figure = new_figure(title, caption, height=height, rows=rows, cols=len(titles), subplot_titles=titles, **layout)
    return figure, list(channels)


def _against_frequency(figure: go.Figure, analysis: Analysis, row: int) -> go.Figure:
    figure.update_xaxes(range=np.log10([_LOWEST_HZ, 0.5 / analysis.rig.period]).tolist(), **LOG_AXIS)
    return figure.update_xaxes(title_text=FREQUENCY_TITLE, row=row)


def _distinct_channels(analysis: Analysis) -> dict[int, str]:
    """With their names. A bearing's x and y share a plot where they are the same."""
    channels = dict(enumerate(analysis.channels))
    for y in (UPPER_Y, LOWER_Y):
        x = OTHER_DIRECTION[y]
        if all(
            np.allclose(loop.sensitivity[:, x], loop.sensitivity[:, y], rtol=1e-3, atol=1e-6) for loop in analysis.loops
        ):
            channels[x] += _BOTH
            del channels[y]
    return channels


def _shown_loops(analysis: Analysis) -> list[Loop]:
    """At the lowest and the highest speed analysed, and at the worst where that is another."""
    if not analysis.loops:
        return []
    first, last = analysis.loops[0], analysis.loops[-1]
    worst = max(analysis.loops, key=lambda loop: loop.peaks.max())
    is_worse = worst.peaks.max() > 1.005 * max(first.peaks.max(), last.peaks.max())
    return list({loop.speed: loop for loop in (first, last, *[worst] * bool(is_worse))}.values())


def _shown_speeds(analysis: Analysis) -> list[float]:
    return [loop.speed for loop in _shown_loops(analysis)] or np.unique(analysis.speeds[[0, -1]]).tolist()


def _name(speed: float) -> str:
    return f"{speed / RPM:.0f} r/min"


def _outline(x: Array, ranges: Array) -> tuple[Array, Array]:
    return np.r_[x, x[::-1], x[0]], np.r_[ranges[:, 0], ranges[::-1, 1], ranges[0, 0]]


def _filled(colour: str) -> dict[str, str]:
    return {"fill": "toself", "fillcolor": _faint(colour)}


def _faint(colour: str) -> str:
    return "rgba({}, {}, {}, 0.16)".format(*bytes.fromhex(colour[1:]))
