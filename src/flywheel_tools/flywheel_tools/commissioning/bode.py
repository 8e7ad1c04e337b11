"""The Bode plots of a commissioning report."""

import math
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from flywheel_control.machine.responses import NOMINAL_DELAY
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.commissioning.identification import Identified
from flywheel_tools.commissioning.operating_point import loaded_response
from flywheel_tools.commissioning.verdict import Verdict
from flywheel_tools.reports.style import BLACK, BLUE, GREY, LIMIT_COLOUR, ORANGE, add_limit, new_figure

_GAIN, _PHASE, _SENSITIVITY = 1, 2, 3  # rows
_STYLES: dict[str, dict[str, Any]] = {
    "measured": {"mode": "markers", "marker": {"color": BLUE, "size": 5}},
    "identified": {"mode": "lines", "line": {"color": ORANGE}},
    "rig file": {"mode": "lines", "line": {"color": GREY, "dash": "dot"}},
}


def bode_plots(rig: Rig, measurement: Measurement, identified: Identified, verdict: Verdict, title: str) -> Figure:
    response, survey = measurement.response, measurement.survey
    names = channels(rig)
    figure = new_figure(
        title,
        f"From each channel's current to its sensor, and the loop's sensitivity. {verdict.sentence}",
        height=760,
        rows=3,
        cols=len(names),
        shared_xaxes="all",
        shared_yaxes=True,
        column_titles=list(names),
        horizontal_spacing=0.02,
        vertical_spacing=0.04,
    )
    hertz = response.frequency / (2 * math.pi)
    # The models are drawn between the tones too, and as far as the bending modes.
    highest = max([hertz[-1], *(1.2 * mode.frequency_hz for mode in identified.rig.rotor.bending_modes)])
    fine = survey.frequency[survey.frequency / (2 * math.pi) <= highest]

    def model(of: Rig, delay: float) -> Array:
        return loaded_response(of, response.steady_current, fine, response.speed, delay / rig.period)

    curves = {
        "measured": (hertz, response.plant),
        "identified": (fine / (2 * math.pi), model(identified.rig, identified.delay)),
        "rig file": (fine / (2 * math.pi), model(rig, NOMINAL_DELAY * rig.period)),
    }
    for channel in range(len(names)):
        for label, (at, plant) in curves.items():
            own = plant[:, channel, channel]
            gain, phase = np.abs(own) / MICROMETRE, (np.angle(own, deg=True) + 90) % -360 - 90
            for row, values in ((_GAIN, gain), (_PHASE, phase)):
                legend = {"name": label, "legendgroup": label, "showlegend": (channel, row) == (0, _GAIN)}
                figure.add_scatter(x=at, y=values, row=row, col=channel + 1, **legend, **_STYLES[label])
        _add_sensitivity(figure, rig, measurement, verdict, channel)
    figure.update_xaxes(type="log", dtick=1).update_xaxes(title="Hz", row=_SENSITIVITY)
    figure.update_yaxes(type="log", row=_GAIN).update_yaxes(dtick=90, row=_PHASE)
    for row, label in ((_GAIN, "gain (µm/A)"), (_PHASE, "phase (°)"), (_SENSITIVITY, "sensitivity")):
        figure.update_yaxes(title=label, row=row, col=1)
    return figure


def _add_sensitivity(figure: Figure, rig: Rig, measurement: Measurement, verdict: Verdict, channel: int) -> None:
    measured, peak, spacing = measurement.sensitivities[channel], verdict.peaks[channel], verdict.resolution_hz
    place: dict[str, Any] = {"row": _SENSITIVITY, "col": channel + 1}
    is_first = channel == 0
    figure.add_scatter(
        x=measured.lines * spacing,
        y=np.abs(measured.values),
        name="measured",
        legendgroup="measured",
        showlegend=False,
        mode="lines",
        line={"color": BLUE, "width": 1},
        **place,
    )
    figure.add_scatter(
        x=[peak.line * spacing],
        y=[peak.height],
        name="peak",
        legendgroup="peak",
        showlegend=is_first,
        mode="markers",
        marker={"color": BLACK, "symbol": "circle-open", "size": 10},
        **place,
    )
    add_limit(figure, rig.max_sensitivity, f"limit of zone {rig.sensitivity_zone}" * is_first, **place)
    for low, high in verdict.unknown_hz.get(channels(rig)[channel], []):
        is_named = any(shape.showlegend for shape in figure.layout.shapes)
        legend = {"name": "may exceed the limit", "legendgroup": "unknown", "showlegend": not is_named}
        figure.add_vrect(low, high, fillcolor=LIMIT_COLOUR, opacity=0.15, line_width=0, **legend, **place)
