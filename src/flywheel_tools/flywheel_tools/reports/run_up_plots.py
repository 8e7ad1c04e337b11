"""A run-up against rotor speed: its waterfall, and its once-a-turn amplitude and phase."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from flywheel_control.units import MICROMETRE
from flywheel_tools.reports import style
from flywheel_tools.reports.curves import BEARINGS, Curves
from flywheel_tools.reports.run_up import WINDOW

_ORDERS = 3.5  # times the highest speed, up to which a waterfall goes
_MOST_LINES = 500  # of a spectrum
_RANGE = 60  # dB, of the colours
_FLOOR = 1e-6  # µm


def run_up_figures(runs: Sequence[Curves], prefix: str = "") -> list[go.Figure]:
    """None, unless the speed of a run changed."""
    if not (run_ups := [run for run in runs if run.run_up.speeds()]):
        return []
    waterfalls = [_waterfall(f"{prefix}Waterfall{f': {run.name}' * (len(runs) > 1)}", run) for run in run_ups]
    top = max(int(figure.data[0].z.max()) for figure in waterfalls)
    for figure in waterfalls:  # on one scale
        figure.update_traces(zmin=top - _RANGE, zmax=top)
    return [*waterfalls, _once_a_turn(f"{prefix}Once-a-turn displacement", runs)]


def _waterfall(title: str, run: Curves) -> go.Figure:
    speeds, spectra, _ = map(np.array, zip(*run.run_up.speeds(), strict=True))
    modes = [1.3 * mode.frequency_hz for mode in run.rig.rotor.bending_modes[:1]]
    lines = min(round(max([_ORDERS * speeds[-1] / 60, *modes]) * WINDOW) + 1, _MOST_LINES, spectra.shape[1])
    levels = 20 * np.log10(np.clip(spectra[:, :lines] / MICROMETRE, _FLOOR, 1 / _FLOOR))
    caption = (
        f"The spectrum of the upper bearing's x displacement at each speed, in steps of {1 / WINDOW:g} Hz. "
        "What turns with the rotor lies on a slope, marked with its order. 0 dB is an amplitude of 1 µm."
    )
    figure = style.new_figure(title, caption, height=480)
    figure.add_heatmap(
        x=np.arange(lines) / WINDOW,
        y=speeds,
        z=levels.round().astype(np.int8),
        colorscale=style.COLOUR_SCALE,
        colorbar={"title": "dB", "thickness": 14, "len": 0.6, "y": 0, "yanchor": "bottom"},
        hovertemplate="%{x} Hz at %{y:.0f} r/min: %{z} dB<extra></extra>",
    )
    for order in range(1, int(_ORDERS) + 1):
        if (frequency := order * speeds[-1] / 60) < lines / WINDOW:
            figure.add_annotation(x=frequency, y=1, yref="y domain", yanchor="bottom", text=f"{order}×")
    figure.update_xaxes(title="frequency (Hz)").update_yaxes(title="rotor speed (r/min)")
    return figure.update_layout(margin={"t": 30})


def _once_a_turn(title: str, runs: Sequence[Curves]) -> go.Figure:
    caption = "The part of each bearing's x displacement that is amplitude × cos(rotor angle + phase)."
    titles = [f"{name.capitalize()} bearing" for name in BEARINGS[:2]]
    layout = {"shared_xaxes": "all", "shared_yaxes": True, "vertical_spacing": 0.06, "horizontal_spacing": 0.04}
    figure = style.new_figure(title, caption, height=500, rows=2, cols=2, subplot_titles=titles, **layout)
    for run, colour in zip(runs, style.COLOURS, strict=False):
        if not run.run_up.speeds():
            continue
        speeds, _, phasors = map(np.array, zip(*run.run_up.speeds(), strict=True))
        look = {"name": style.plain(run.name), "legendgroup": colour, "line_color": colour, "marker_size": 4}
        for col, phasor in enumerate(phasors.T / MICROMETRE, 1):
            is_named = col == 1 and len(runs) > 1
            figure.add_scatter(x=speeds, y=np.abs(phasor), mode="lines", showlegend=is_named, row=1, col=col, **look)
            phase = np.angle(phasor, deg=True)
            figure.add_scatter(x=speeds, y=phase, mode="markers", showlegend=False, row=2, col=col, **look)
    figure.update_yaxes(rangemode="tozero", row=1).update_yaxes(range=[-190, 190], dtick=90, row=2)
    figure.update_yaxes(title="amplitude (µm)", row=1, col=1).update_yaxes(title="phase (°)", row=2, col=1)
    return figure.update_xaxes(title="rotor speed (r/min)", row=2)
