"""The figures of a run's report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from flywheel_control.inference.modes import Mode, Span
from flywheel_control.machine.axes import (
    AXIAL,
    CHANNELS,
    GAINS_SHAPE,
    GROUP_COUNT,
    GROUPS,
    LOWER_X,
    RADIAL_CHANNEL_COUNT,
    TILT,
    UPPER_X,
    D,
    P,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, MICROMETRE
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.orbit_view import orbit_view
from flywheel_tools.reports.style import LIMIT_COLOUR

_MODE_COLOURS = dict(zip(Mode, ("#e4e4e4", "#e69f00", "#56b4e9", "#009e73", "#cc79a7"), strict=True))
_LIMIT: dict[str, Any] = {"color": LIMIT_COLOUR, "linestyle": "--", "linewidth": 1}
_UNJUDGED: dict[str, Any] = {"facecolor": "#f0e44280", "edgecolor": "#8a8000", "linewidth": 0.5}  # no mode is yellow
_LEGEND: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def timeline(rig: Rig, curves: Curves, detected: list[Span], true: list[Span] | None) -> Figure:
    figure = Figure(figsize=(11, 13), layout="constrained")
    force, rate, modes, p_gains, d_gains, displacement, currents = figure.subplots(
        7, sharex=True, height_ratios=[1, 1, 0.5, 1, 1, 1.3, 1.2]
    )
    time, motion = curves.motion.lines()
    _lines(
        force,
        "Disturbance: specific force, less 1 g",
        "m/s²",
        time,
        motion[:, :3] - [0, 0, GRAVITY],
        ("forward", "left", "up"),
    )
    _lines(rate, "Disturbance: angular rate", "rad/s", time, motion[:, 3:], ("roll", "pitch", "yaw"))
    _mode_bars(modes, {"detected": detected} | ({"true": true} if true else {}))

    # Tilt gains as the stiffness and damping that they give at the bearings, to share an axis with the others.
    lever_squared = (rig.rotor.upper_plane_m**2 + rig.rotor.lower_plane_m**2) / 2
    time, gains = curves.gains.lines()
    gains = gains.reshape(-1, *GAINS_SHAPE) / np.array([1, 1, lever_squared])[:, None]
    groups = [group for group in range(GROUP_COUNT) if rig.axial or group != AXIAL]
    names = tuple("tilt, at the bearings" if group == TILT else GROUPS[group] for group in groups)
    _lines(p_gains, "Gains: P", "N/µm", time, gains[:, groups, P] * MICROMETRE, names)
    _lines(d_gains, "Gains: D", "kN·s/m", time, gains[:, groups, D] / 1000, names)
    for axes in (p_gains, d_gains):  # from zero, or a gain that hardly changes would seem to swing
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])

    time, displacements = curves.displacement.lines()
    limit = rig.offset_limit_m / MICROMETRE
    displacement.axhline(limit, label=f"{limit:g} µm limit", **_LIMIT)
    _lines(displacement, "Displacement, after lift-off", "µm", time, displacements / MICROMETRE, ("displacement",))
    displacement.set_ylim(bottom=0)
    # Where magnets carry the weight, the static current i₀ of the paper's equation 2 is zero.
    kind = (
        "Control currents |i|, with those that carry the weight"
        if rig.weight_carried_by == "coils"
        else "Compensation currents |i − i₀|"
    )
    channels, (time, envelopes) = CHANNELS if rig.axial else CHANNELS[:RADIAL_CHANNEL_COUNT], curves.currents.lines()
    _lines(currents, f"{kind}: envelope", "A", time, envelopes[:, : len(channels)], channels)
    end = max(detected[-1].end, curves.unjudged.max(initial=0)) if detected else None
    currents.set(xlabel="time (s)", xlim=(0, end), ylim=(0, None))
    if len(curves.unjudged):
        for axes in figure.axes:
            _shade(axes, curves.unjudged)
        displacement.legend(**_LEGEND)
    return figure


def orbits(rig: Rig, displacement: Array) -> Figure:
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    displacement = displacement / MICROMETRE
    limit = rig.offset_limit_m / MICROMETRE
    view = orbit_view(rig.axes)
    across, upwards = (f"{label} (µm)" for label in view.labels)
    reach = 1.1 * max(limit, np.abs(displacement[:, :RADIAL_CHANNEL_COUNT]).max(initial=0))
    for axes, title, first in zip(figure.subplots(1, 2), view.titles, (UPPER_X, LOWER_X), strict=True):
        axes.plot(*displacement[:, first:][:, view.columns].T, linewidth=0.5)
        axes.add_patch(Circle((0, 0), limit, fill=False, **_LIMIT))
        axes.set(title=f"{title}\nclearance {rig.clearances[first] / MICROMETRE:.3g} µm", xlabel=across, ylabel=upwards)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect=1)
        axes.yaxis.set_inverted(view.is_inverted)
        axes.grid(alpha=0.3)
    return figure


def _lines(axes: Axes, title: str, unit: str, time: Array, values: Array, names: tuple[str, ...]) -> None:
    for column, name in zip(values.T, names, strict=True):
        axes.plot(time, column, label=name, linewidth=0.8)
    axes.set_title(title, loc="left")
    axes.set_ylabel(unit)
    axes.grid(alpha=0.3)
    axes.legend(**_LEGEND)


def _shade(axes: Axes, spans: Array) -> None:
    bars, limits = [(start, end - start) for start, end in spans.tolist()], axes.get_ylim()
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), label="unjudged", **_UNJUDGED)
    axes.set_ylim(limits)


def _mode_bars(axes: Axes, bars_by_name: dict[str, list[Span]]) -> None:
    for mode, colour in _MODE_COLOURS.items():
        # An edge lets a brief event show.
        edge: dict[str, Any] = {} if mode == Mode.CRUISE else {"edgecolor": colour, "linewidth": 0.4}
        for height, stretches in enumerate(bars_by_name.values()):
            bars = [(span.start, span.end - span.start) for span in stretches if span.mode == mode]
            axes.broken_barh(bars, (height - 0.4, 0.8), facecolor=colour, label=None if height else mode.label, **edge)
    axes.set_title("Driving mode", loc="left")
    axes.set_yticks(range(len(bars_by_name)), list(bars_by_name))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, ncols=2, columnspacing=0.8, handlelength=1)
