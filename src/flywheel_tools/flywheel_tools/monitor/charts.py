"""The panel's plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg

from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE, RPM
from flywheel_tools.monitor.readings import HISTORY
from flywheel_tools.reports.orbit_view import OrbitView
from flywheel_tools.reports.style import COLOURS, LIMIT_COLOUR

_INK = "#333333"
_LEAST_AMPLITUDE = 1e-3  # µm, at the foot of the spectrum
_INNER_RING = 0.1  # of the limit
_SIDES = ("bottom", "left")
_ANGLES = np.linspace(0, 2 * np.pi, 121)


class _Chart(pg.PlotWidget):
    def __init__(self, title: str, **options: Any) -> None:
        super().__init__(background="w", enableMenu=False, **options)
        self.setTitle(title, color=_INK)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in _SIDES:
            self.getAxis(side).setTextPen(_INK)


class OrbitChart(_Chart):
    """The radius is logarithmic beyond the inner ring, or a good orbit would be a dot inside the clearance."""

    def __init__(self, bearing: int) -> None:
        super().__init__("Orbit")
        self.setAspectLocked(True)
        for side in _SIDES:
            self.getAxis(side).setStyle(showValues=False, tickLength=0)
        self._orbit = self.plot(pen=pg.mkPen(COLOURS[0]), connect="finite")
        colours = ("#aaaaaa", LIMIT_COLOUR, _INK)
        self._rings = [self.plot(pen=pg.mkPen(colour)) for colour in colours]
        self._labels = [pg.TextItem(color=colour, anchor=(0.5, 0.9)) for colour in colours]
        for label in self._labels:
            self.addItem(label)
        self._bearing = bearing
        self._shown: tuple[OrbitView, float, float] | None = None

    def show_orbit(self, points: Array, view: OrbitView, limit: float, clearance: float) -> None:
        """`points` are this bearing's x and y."""
        inner = _INNER_RING * limit
        if (view, limit, clearance) != self._shown:
            self._shown = view, limit, clearance
            self.setTitle(view.titles[self._bearing], color=_INK)
            for side, text in zip(_SIDES, view.labels, strict=True):
                self.setLabel(side, text, color=_INK)
            self.getViewBox().invertY(view.is_inverted)
            names = {"": inner, "limit ": limit, "clearance ": clearance}
            for ring, label, (name, size) in zip(self._rings, self._labels, names.items(), strict=True):
                radius = np.arcsinh(size / inner)
                ring.setData(radius * np.cos(_ANGLES), radius * np.sin(_ANGLES))
                label.setText(f"{name}{size / MICROMETRE:.3g} µm")
                label.setPos(0, -radius if view.is_inverted else radius)
            reach = 1.3 * np.arcsinh(clearance / inner)
            self.setRange(xRange=(-reach, reach), yRange=(-reach, reach), padding=0)
        with np.errstate(all="ignore"):
            radii = np.hypot(*points.T)
            self._orbit.setData(*(points.T[view.columns] * np.arcsinh(radii / inner) / radii))


class _LineChart(_Chart):
    def __init__(self, title: str, names: Sequence[str], colours: Sequence[str] = COLOURS, **options: Any) -> None:
        super().__init__(title, **options)
        self.showGrid(y=True, alpha=0.2)
        self.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("0" * 6))
        if len(names) > 1:
            legend = self.addLegend(offset=(5, 1), colCount=len(names), labelTextColor=_INK, brush="#ffffffc0")
            legend.layout.setContentsMargins(0, 0, 0, 0)
        self._lines = [
            self.plot(pen=colour, name=name, connect="finite") for name, colour in zip(names, colours, strict=False)
        ]

    def show_series(self, across: Array, values: Array) -> None:
        """With fewer columns than names, the last names are left out."""
        shown = self._lines[: values.shape[1]]
        if (legend := self.getPlotItem().legend) is not None and len(legend.items) != len(shown):
            legend.clear()
            for line in shown:
                legend.addItem(line, line.name())
        for line, column in zip(shown, values.T, strict=True):
            line.setData(across, column)
        for line in self._lines[len(shown) :]:
            line.clear()


class TimeChart(_LineChart):
    def __init__(self, title: str, names: Sequence[str]) -> None:
        super().__init__(title, names)
        self.setXRange(-HISTORY, 0, padding=0)
        self.setDownsampling(auto=True, mode="peak")
        self._limit = pg.InfiniteLine(angle=0, pen=pg.mkPen(LIMIT_COLOUR))

    def show_limit(self, limit: float, highest: float) -> None:
        if self._limit.scene() is None:
            self.addItem(self._limit)
        self._limit.setValue(limit)
        self.setYRange(0, 1.1 * max(limit, highest), padding=0)


class SpeedChart(_LineChart):
    def __init__(self) -> None:
        super().__init__("Speed (r/min)", ["rotor", "permitted"], [COLOURS[0], LIMIT_COLOUR])
        self.setLabel("bottom", "seconds ago", color=_INK)

    def show_speeds(self, times: Array, speeds: Array) -> None:
        """The rotor's and the permitted, in rad/s."""
        self.show_series(times, speeds / RPM)
        highest = speeds.max(initial=RPM, where=np.isfinite(speeds)) / RPM
        self.setRange(xRange=(times.min(initial=-HISTORY), 0), yRange=(0, 1.35 * highest), padding=0)


class _DecadeAxis(pg.AxisItem):
    """Labels the powers of ten in full, and nothing between them."""

    def logTickStrings(self, values: list[float], *_: float) -> list[str]:  # noqa: N802
        return [f"{10.0**value:g}" if value == round(value) else "" for value in values]


class SpectrumChart(_LineChart):
    def __init__(self) -> None:
        axes = {side: _DecadeAxis(side) for side in _SIDES}
        super().__init__("Spectrum of the displacement (µm)", ["upper", "lower", "axial"], axisItems=axes)
        for axis in axes.values():
            axis.enableAutoSIPrefix(False)
        self.setLabel("bottom", "frequency (Hz)", color=_INK)
        self.setLogMode(True, True)
        text = {"position": 0.7, "color": _INK, "anchors": [(0, 0.5), (1, 0.5)]}
        self.once_a_turn = pg.InfiniteLine(pen=pg.mkPen(_INK, dash=[4, 4]), label="once a turn", labelOpts=text)
        self.once_a_turn.hide()
        self.addItem(self.once_a_turn)

    def show_spectrum(self, frequency: Array, amplitudes: Array, speed: float, limit: float) -> None:
        """The scale is fixed by the displacement's `limit` (m), so that a growing line is seen to grow."""
        self.show_series(frequency, np.maximum(amplitudes / MICROMETRE, _LEAST_AMPLITUDE))
        turns = speed / (2 * np.pi)
        self.once_a_turn.setVisible(is_shown := bool(len(frequency) and turns >= frequency[0]))
        if is_shown:
            self.once_a_turn.setValue(np.log10(turns))
        if len(frequency):
            highest = max(4 * limit, amplitudes.max()) / MICROMETRE
            self.setRange(xRange=np.log10(frequency[[0, -1]]), yRange=np.log10([_LEAST_AMPLITUDE, highest]), padding=0)
