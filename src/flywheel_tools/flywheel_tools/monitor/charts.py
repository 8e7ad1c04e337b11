"""The panel's plots."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg

from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_tools.monitor.readings import HISTORY
from flywheel_tools.reports.orbit_view import OrbitView

_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#9467bd", "#8c564b")
_LIMIT_COLOUR, _INK = "#c00000", "#333333"
_INNER_RING = 0.1  # of the limit
_SIDES = ("bottom", "left")
_ANGLES = np.linspace(0, 2 * np.pi, 121)


class _Chart(pg.PlotWidget):
    def __init__(self, title: str) -> None:
        super().__init__(background="w", enableMenu=False)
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
        self._orbit = self.plot(pen=pg.mkPen(_COLOURS[0]), connect="finite")
        colours = ("#aaaaaa", _LIMIT_COLOUR, _INK)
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
            reach = 1.15 * np.arcsinh(clearance / inner)
            self.setRange(xRange=(-reach, reach), yRange=(-reach, reach), padding=0)
        with np.errstate(all="ignore"):
            radii = np.hypot(*points.T)
            self._orbit.setData(*(points.T[view.columns] * np.arcsinh(radii / inner) / radii))


class TimeChart(_Chart):
    def __init__(self, title: str, names: Sequence[str]) -> None:
        super().__init__(title)
        self.setXRange(-HISTORY, 0, padding=0)
        self.showGrid(y=True, alpha=0.2)
        self.getAxis("left").setWidth(45)
        if len(names) > 1:
            self.addLegend(offset=(5, 1), colCount=len(names), labelTextColor=_INK, brush="#ffffffc0")
        self._lines = [
            self.plot(pen=colour, name=name, connect="finite") for name, colour in zip(names, _COLOURS, strict=False)
        ]
        self.setDownsampling(auto=True, mode="peak")
        self._limit = pg.InfiniteLine(angle=0, pen=pg.mkPen(_LIMIT_COLOUR))

    def show_series(self, times: Array, values: Array) -> None:
        """With fewer columns than names, the last names are left out."""
        shown = self._lines[: values.shape[1]]
        if (legend := self.getPlotItem().legend) is not None and len(legend.items) != len(shown):
            legend.clear()
            for line in shown:
                legend.addItem(line, line.name())
        for line, column in zip(shown, values.T, strict=True):
            line.setData(times, column)
        for line in self._lines[len(shown) :]:
            line.clear()

    def show_limit(self, limit: float, highest: float) -> None:
        if self._limit.scene() is None:
            self.addItem(self._limit)
        self._limit.setValue(limit)
        self.setYRange(0, 1.1 * max(limit, highest), padding=0)
