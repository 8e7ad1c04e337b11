"""The figures of what limits a rig: its load envelope, and what stands in the way of a design."""

import numpy as np
import plotly.graph_objects as go

from flywheel_control.design.feasibility import LIFT_FRACTION
from flywheel_control.units import GRAVITY, RPM
from flywheel_tools.analysis.drawing import FREQUENCY_TITLE, LOG_AXIS, SPEED_TITLE, add_curve, shade_forbidden_speeds
from flywheel_tools.analysis.envelope import LOAD_FREQUENCY_HZ
from flywheel_tools.analysis.findings import HZ
from flywheel_tools.analysis.loop_plots import add_zones
from flywheel_tools.analysis.rig_analysis import Analysis
from flywheel_tools.offline.targets import is_gimballed
from flywheel_tools.reports.style import BLACK, BLUE, COLOURS, GREY, LIMIT_COLOUR, ORANGE, add_limit, new_figure


def envelope_plot(analysis: Analysis) -> go.Figure:
    envelope, rig = analysis.envelope, analysis.rig
    caption = (
        "What the bearings hold of each load alone, beside the rotor's weight and the once-a-turn current: steadily by "
        f"their force, and at {LOAD_FREQUENCY_HZ:g} Hz by their voltage."
    )
    units = {"radial_acceleration": "g", "axial_acceleration": "g", "tilt_rate": "rad/s"}
    loads = {name: unit for name, unit in units.items() if getattr(envelope, name)}
    titles = [f"{name.replace('_', ' ')} ({unit})" for name, unit in loads.items()]
    figure, speeds = new_figure("Load envelope", caption, cols=len(loads), subplot_titles=titles), envelope.speeds / RPM
    for column, (name, unit) in enumerate(loads.items(), 1):
        allowed, scale, at = getattr(envelope, name), GRAVITY if unit == "g" else 1, (1, column)
        add_curve(figure, speeds, allowed.by_force / scale, "allowed by force", BLUE, at)
        add_curve(figure, speeds, allowed.by_voltage / scale, "allowed by voltage", ORANGE, at)
        need, scenario = max((getattr(load, name), scenario) for scenario, load in envelope.scenarios.items())
        if not (name == "tilt_rate" and is_gimballed(rig)):
            label = {"mode": "lines+text", "text": [scenario, ""], "textposition": "top right"}
            add_curve(figure, speeds[[0, -1]], [need / scale] * 2, "harshest scenario", BLACK, at, "dash", **label)
    rated = [rig.motor.housing_tilt_rate_rad_s] * 2
    add_curve(figure, speeds[[0, -1]], rated, "the rig file's tilt rate", GREY, (1, len(loads)), "dot")
    shade_forbidden_speeds(figure, analysis)
    return figure.update_xaxes(title_text=SPEED_TITLE).update_yaxes(type="log", dtick="D2")


def scenario_plot(analysis: Analysis) -> go.Figure:
    caption = "The most that any coil needs to hold the rotor centred, with all of a scenario's loads together."
    titles = ["current, of the limit (%)", "voltage, of the limit (%)"]
    figure = new_figure("What the shipped scenarios need", caption, cols=2, subplot_titles=titles)
    for colour, (name, load) in zip(COLOURS, analysis.envelope.scenarios.items(), strict=False):
        for column, fraction in enumerate((load.current_fraction, load.voltage_fraction), 1):
            add_curve(figure, analysis.envelope.speeds / RPM, 100 * fraction, name, colour, (1, column))
    for column in (1, 2):
        add_limit(figure, 100, col=column)
    shade_forbidden_speeds(figure, analysis)
    return figure.update_xaxes(title_text=SPEED_TITLE).update_yaxes(rangemode="tozero")


def obstacle_plots(analysis: Analysis) -> list[go.Figure]:
    """Those that show a limit exceeded come first."""
    plots = [_best_sensitivity(analysis), _needed_voltage(analysis), _lift_off(analysis)]
    return [figure for figure, _ in sorted(filter(None, plots), key=lambda each: not each[1])]


def _best_sensitivity(analysis: Analysis) -> tuple[go.Figure, bool] | None:
    if not (best := analysis.best_sensitivity) or not best.sizes:
        return None
    caption = (
        "At standstill, on the gains with the lowest peak. A controller for which no gains are stable has no curve."
    )
    figure, peak = new_figure("The best reachable sensitivity", caption), max(map(np.max, best.sizes.values()))
    for colour, (name, size) in zip(COLOURS, best.sizes.items(), strict=False):
        add_curve(figure, best.frequency / HZ, size, name, colour)
    add_zones(figure, peak)
    figure.update_xaxes(title_text=FREQUENCY_TITLE, **LOG_AXIS).update_yaxes(title_text="|S|")
    return figure.update_layout(showlegend=True), peak > analysis.rig.max_sensitivity


def _needed_voltage(analysis: Analysis) -> tuple[go.Figure, bool] | None:
    if not (needed := analysis.needed_voltage) or not needed.by_group:
        return None
    caption = (
        "The least with which the amplifiers follow any PID gains that keep the zone, with sensor noise, a shock and "
        "unbalance. A design needs a range of gains, and so somewhat more."
    )
    figure, available = new_figure("Voltage needed", caption), analysis.rig.amplifier.max_voltage_v
    for colour, (name, voltage) in zip(COLOURS, needed.by_group.items(), strict=False):
        add_curve(figure, needed.speeds / RPM, voltage, name, colour)
    add_limit(figure, available, "amplifier.max_voltage_v")
    shade_forbidden_speeds(figure, analysis)
    figure.update_xaxes(title_text=SPEED_TITLE).update_yaxes(title_text="voltage (V)", rangemode="tozero")
    return figure.update_layout(showlegend=True), any(each[0] > available for each in needed.by_group.values())


def _lift_off(analysis: Analysis) -> tuple[go.Figure, bool] | None:
    if analysis.region is not None:
        return None
    bearings, current = analysis.rig.named_bearings, analysis.rig.amplifier.max_current_a
    pull, force = np.transpose([(each.kx * each.clearance_m, each.ki * current) for each in bearings.values()])
    caption = (
        f"On the backup bearings, the negative stiffness may pull with up to {LIFT_FRACTION:.0%} of a bearing's force."
    )
    figure, is_short = new_figure("Force for lift-off", caption, height=320), pull > LIFT_FRACTION * force
    figure.add_bar(x=list(bearings), y=LIFT_FRACTION * force, name="available", marker_color=BLUE)
    figure.add_bar(x=list(bearings), y=pull, name="needed", marker_color=LIMIT_COLOUR if is_short.any() else ORANGE)
    return figure.update_yaxes(title_text="force (N)"), bool(is_short.any())
