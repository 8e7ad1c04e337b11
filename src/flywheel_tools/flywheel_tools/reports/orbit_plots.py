"""A run's orbits at its two radial bearings."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from flywheel_control.machine.axes import LOWER_X, RADIAL_CHANNEL_COUNT, UPPER_X
from flywheel_control.units import MICROMETRE
from flywheel_tools.reports import style
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.orbit_view import orbit_view
from flywheel_tools.reports.orbits import Orbit

_SMALLEST_REACH = 0.01  # µm


def orbit_figures(runs: Sequence[Curves], prefix: str = "") -> list[go.Figure]:
    at_peak, last = [(run.name, run.orbits.at_peak) for run in runs], [(run.name, run.orbits.last) for run in runs]
    return [
        _figure(f"{prefix}Orbits at the largest radial displacement", runs[0], at_peak),
        _figure(f"{prefix}Orbits at the end of the run", runs[0], last),
    ]


def _figure(title: str, run: Curves, named: Sequence[tuple[str, Orbit | None]]) -> go.Figure:
    rig, view, orbits = run.rig, orbit_view(run.rig.axes), [(name, orbit) for name, orbit in named if orbit]
    if not orbits:
        return go.Figure()
    limit = rig.offset_limit_m / MICROMETRE
    radial = np.abs(np.hstack([orbit.displacement[:RADIAL_CHANNEL_COUNT] for _, orbit in orbits])) / MICROMETRE
    reach = 1.15 * float(radial.max(initial=_SMALLEST_REACH, where=np.isfinite(radial)))
    clearances = " and ".join(dict.fromkeys(f"{rig.clearances[each] / MICROMETRE:.3g}" for each in (UPPER_X, LOWER_X)))
    caption = (
        f"Every sample, {'as the sensors read it' if run.is_measured else 'at the bearings'}. Where they are in view, "
        f"a dashed circle is the limit of {limit:g} µm, and a grey one the backup bearing, at {clearances} µm."
    )
    figure = style.new_figure(title, caption, height=440, cols=2, subplot_titles=view.titles)
    for col, first in enumerate((UPPER_X, LOWER_X), 1):
        for (name, orbit), colour in zip(orbits, style.COLOURS, strict=False):
            across, upwards = (orbit.displacement[first:][view.columns] / MICROMETRE).astype(np.float32)
            line = {"mode": "lines", "line": {"color": colour, "width": 0.8}, "opacity": 0.8}
            label = f"{f'{name}, ' * (len(named) > 1)}{orbit.times[0]:.2f} to {orbit.times[-1]:.2f} s"
            legend = {"name": style.plain(label), "legendgroup": colour, "showlegend": col == 1}
            figure.add_trace(go.Scatter(x=across, y=upwards, **line, **legend), 1, col)
        for radius, edge in ((limit, style.LIMIT_LINE), (rig.clearances[first] / MICROMETRE, {"color": style.GREY})):
            figure.add_shape(type="circle", x0=-radius, y0=-radius, x1=radius, y1=radius, line=edge, row=1, col=col)
        span = [-reach, reach]
        square = {"constrain": "domain", "zeroline": True, "zerolinecolor": "#cccccc", "col": col}
        figure.update_xaxes(title=f"{view.labels[0]} (µm)", range=span, **square)
        figure.update_yaxes(title=f"{view.labels[1]} (µm)", range=span[:: -1 if view.is_inverted else 1], **square)
        figure.update_yaxes(scaleanchor="x" if col == 1 else "x2", col=col)
    return figure.update_layout(showlegend=True, margin={"t": 60})
