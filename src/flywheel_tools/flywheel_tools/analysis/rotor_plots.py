"""The figures of the rotor: Campbell diagram, poles, mode shapes and unbalance response."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from flywheel_control.machine.axes import AXIAL_BEARING, RADIAL, TILT
from flywheel_control.machine.modal_model import modal_model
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
from flywheel_tools.analysis.poles import RESONANT_BELOW, Poles, Whirl, damping_ratio, free_whirl
from flywheel_tools.analysis.rig_analysis import Analysis
from flywheel_tools.reports.style import (
    BLACK,
    BLUE,
    COLOUR_SCALE,
    GREEN,
    GREY,
    LIMIT_COLOUR,
    ORANGE,
    add_limit,
    new_figure,
)

_SYMBOLS = {Whirl.FORWARD: "triangle-up", Whirl.BACKWARD: "triangle-down", Whirl.AXIAL: "circle"}
_NAMES = {Whirl.FORWARD: "forward whirl", Whirl.BACKWARD: "backward whirl", Whirl.AXIAL: "axial"}
_WHIRL_COLOURS = {Whirl.FORWARD: BLUE, Whirl.BACKWARD: ORANGE, Whirl.AXIAL: GREEN}
_BELOW_LIMIT = 2000  # how far down a logarithmic axis reaches


def campbell_diagram(analysis: Analysis) -> go.Figure:
    caption = "Grey lines are the free rotor and housing, without any bearing force."
    if analysis.poles:
        caption = (
            f"Marks are the closed loop's modes with a damping ratio below {RESONANT_BELOW:.2f}; the more damped, the "
            f"fainter. Unbalance excites a forward one where it meets the rotor's speed. {caption}"
        )
    speeds = analysis.envelope.speeds
    free, top = free_whirl(analysis.rig, speeds).T / HZ, speeds[-1] / HZ
    resonant = {}
    for whirl in Whirl:
        at, poles = _gathered(analysis.poles, whirl)
        resonant[whirl] = at[damping_ratio(poles) < RESONANT_BELOW], poles[damping_ratio(poles) < RESONANT_BELOW]
    highest = max(top, np.abs(free).max(), *(poles.imag.max(initial=0) / HZ for _, poles in resonant.values()))
    views = (
        {"near the rotor's speed": 1.3 * top, "all modes": 1.05 * highest}
        if highest > 2 * top
        else {"": 1.05 * highest}
    )
    figure = new_figure(
        "Campbell diagram",
        caption,
        height=520,
        cols=len(views),
        subplot_titles=list(filter(None, views)),
        horizontal_spacing=0.07,
    )
    critical = np.array([each.speed for each in analysis.critical_speeds])
    for column, reach in enumerate(views.values(), 1):
        for mode in free[np.abs(free).max(axis=1) > 1e-6 * top]:
            name, dash = ("free, forward", "solid") if mode[-1] > 0 else ("free, backward", "dash")
            add_curve(figure, speeds / RPM, np.abs(mode), name, "#a0a0a0", (1, column), dash)
        add_curve(figure, [0, speeds[-1] / RPM], [0, top], "rotor speed", BLACK, (1, column))
        for whirl, (at, poles) in resonant.items():
            if len(poles):
                damping = damping_ratio(poles).round(3)
                marker = {
                    "symbol": _SYMBOLS[whirl],
                    "size": 8,
                    "color": _WHIRL_COLOURS[whirl],
                    "opacity": 1 - damping.clip(0),
                }
                hover: dict[str, Any] = {
                    "customdata": damping,
                    "hovertemplate": "%{y:.1f} Hz, damping ratio %{customdata}",
                }
                add_curve(
                    figure,
                    at / RPM,
                    poles.imag / HZ,
                    _NAMES[whirl],
                    GREY,
                    (1, column),
                    mode="markers",
                    marker=marker,
                    **hover,
                )
        if len(critical):
            ring = {"color": LIMIT_COLOUR, "symbol": "circle-open", "size": 15, "line": {"width": 2}}
            add_points(figure, critical / RPM, critical / HZ, "critical speed", (1, column), **ring)
        figure.update_yaxes(range=[0, reach], col=column)
    shade_forbidden_speeds(figure, analysis)
    figure.update_xaxes(title_text=SPEED_TITLE, range=[0, 1.01 * speeds[-1] / RPM])
    return figure.update_yaxes(title_text=FREQUENCY_TITLE, col=1)


def pole_plot(analysis: Analysis) -> go.Figure:
    caption = "As s = ln(z)/T, with the upper one of each pair. Stable poles have a negative real part."
    titles = ["s plane", "damping of each pole"]
    figure = new_figure("Closed-loop poles", caption, height=460, cols=2, subplot_titles=titles, horizontal_spacing=0.1)
    for whirl, symbol in _SYMBOLS.items():
        at, poles = _gathered([loop.poles for loop in analysis.loops], whirl)
        stable = {"color": at[poles.real < 0] / RPM, "coloraxis": "coloraxis", "symbol": symbol, "size": 6}
        unstable = {"color": LIMIT_COLOUR, "symbol": "x", "size": 8}
        for name, each, marker in (
            (_NAMES[whirl], poles[poles.real < 0], stable),
            ("unstable", poles[poles.real >= 0], unstable),
        ):
            if len(each):
                add_points(figure, each.real, each.imag, name, **marker)
                add_points(figure, np.abs(each) / HZ, damping_ratio(each), name, (1, 2), **marker)
    every = np.concatenate([loop.poles.values for loop in analysis.loops])
    resonant = every[damping_ratio(every) < RESONANT_BELOW]
    left, right = 1.2 * resonant.real.min(initial=-0.1 / analysis.rig.period), 1.2 * every.real.max(initial=0)
    height = resonant.imag.max(initial=0.1 / analysis.rig.period)
    figure.update_xaxes(title_text="real part (1/s)", range=[left, max(right, -0.05 * left)], zeroline=True, col=1)
    figure.update_yaxes(title_text="imaginary part (rad/s)", range=[-0.05 * height, 1.1 * height], col=1)
    figure.update_yaxes(title_text="damping ratio", col=2)
    figure.update_xaxes(title_text="natural frequency (Hz)", col=2, **LOG_AXIS)
    figure.update_xaxes(zerolinecolor=GREY).update_yaxes(zeroline=True, zerolinecolor=GREY)
    bar = {"title": {"text": SPEED_TITLE, "side": "right"}, "thickness": 12}
    return figure.update_layout(
        coloraxis={"colorscale": COLOUR_SCALE, "colorbar": bar, "showscale": len(analysis.loops) > 1}
    )


def mode_shapes(analysis: Analysis) -> go.Figure:
    rig, model = analysis.rig, modal_model(analysis.rig)
    modes = {RADIAL: "translation", TILT: "tilt"}
    for number, mode in enumerate(np.flatnonzero(model.is_bending).tolist(), 1):
        modes[mode] = f"bending {number}<br>{model.frequency[mode] / HZ:.0f} Hz"
    caption = (
        "Of the free rotor, with the rotor's mass as modal mass. The rig file has them only at the bearings and "
        "sensors. Where a bearing and its sensor move in opposite directions, a node lies between them."
    )
    figure = new_figure("Mode shapes", caption, cols=len(modes), subplot_titles=list(modes.values()), shared_yaxes=True)
    places = (
        ("at a bearing", model.at_bearings, (rig.rotor.upper_plane_m, rig.rotor.lower_plane_m), BLUE, "square"),
        ("at a sensor", model.at_sensors, rig.sensor_planes, ORANGE, "circle"),
    )
    scales = np.sqrt(rig.rotor.mass_kg / model.mass)
    for column, mode in enumerate(modes, 1):
        for name, shapes, heights, colour, symbol in places:
            shape = shapes[:AXIAL_BEARING, mode] * scales[mode]
            stems = np.column_stack([0 * shape, shape, np.nan * shape]).ravel()
            marker = {"symbol": symbol, "size": [0, 12 if symbol == "square" else 8, 0] * 2, "opacity": 1}
            add_curve(
                figure, stems, np.repeat(heights, 3), name, colour, (1, column), mode="lines+markers", marker=marker
            )
    reach = 1.2 * max(np.abs(shapes * scales)[:, list(modes)].max() for _, shapes, *_ in places)
    figure.update_xaxes(title_text="shape", range=[-reach, reach], zeroline=True, zerolinecolor=GREY, zerolinewidth=2)
    return figure.update_yaxes(title_text="from the centre of mass (m)", col=1)


def unbalance_plot(analysis: Analysis) -> go.Figure:
    rig, response = analysis.rig, analysis.unbalance
    runout = sum(rig.displacement_sensor.runout_m[:1]) / MICROMETRE
    caption = (
        f"Once-a-turn amplitudes for {rig.rotor.eccentricity_m / MICROMETRE:g} µm of eccentricity and {runout:g} µm of "
        "runout. Dotted: the linear controller alone. Solid: once the adaptive filters have settled. What they "
        "cancel leaves the plot."
    )
    figure = new_figure("Unbalance response", caption, height=680, rows=3, shared_xaxes=True, vertical_spacing=0.04)
    if response is None or not response.linear.current.any():
        return figure
    quantities = (
        ("displacement", "µm", MICROMETRE, rig.offset_limit_m, "displacement limit"),
        ("current", "A", 1, rig.amplifier.continuous_current_a, "continuous current"),
        ("voltage", "V", 1, rig.amplifier.max_voltage_v, "voltage limit"),
    )
    speeds = response.speeds / RPM
    for row, (quantity, unit, scale, limit, label) in enumerate(quantities, 1):
        for amplitudes, dash in ((response.settled, "solid"), (response.linear, "dot")):
            for bearing, (name, colour) in enumerate((("upper bearing", BLUE), ("lower bearing", ORANGE))):
                add_curve(
                    figure, speeds, getattr(amplitudes, quantity)[:, bearing] / scale, name, colour, (row, 1), dash
                )
        add_limit(figure, limit / scale, label, row=row)
        most = max(limit, *(getattr(each, quantity).max() for each in (response.linear, response.settled)))
        reach = np.log10(np.array([limit / _BELOW_LIMIT, 2 * most]) / scale).tolist()
        figure.update_yaxes(title_text=f"{quantity} ({unit})", range=reach, row=row, **LOG_AXIS)
    for name, runs, colour in (
        ("unbalance compensation runs", response.compensates, GREY),
        ("synchronous rejection runs", response.rejects, GREEN),
    ):
        if runs.any():
            below = np.where(runs, 1.2 * rig.offset_limit_m / _BELOW_LIMIT / MICROMETRE, np.nan)
            add_curve(figure, speeds, below, name, colour, line={"color": colour, "width": 5})
    shade_forbidden_speeds(figure, analysis)
    return figure.update_xaxes(title_text=SPEED_TITLE, row=3)


def _gathered(sweep: list[Poles], whirl: Whirl) -> tuple[np.ndarray, np.ndarray]:
    """The speeds and values of the poles of one kind."""
    pairs = np.array([(each.speed, pole) for each in sweep for pole in each.values[each.whirl == whirl]]).reshape(-1, 2)
    return pairs[:, 0].real, pairs[:, 1]
