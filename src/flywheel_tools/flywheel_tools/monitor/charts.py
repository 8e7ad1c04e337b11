"""The panel's plots."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg

from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE
from flywheel_tools.monitor.readings import HISTORY

_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#9467bd", "#8c564b")
_LIMIT_COLOUR, _INK = "#c00000", "#333333"
_INNER_RING = 0.1  # of the limit
_ANGLES = np.linspace(0, 2 * np.pi, 121)


class _Chart(pg.PlotWidget):
    def __init__(self, title: str) -> None:
        super().__init__(background="w", enableMenu=False)
        self.setTitle(title, color=_INK)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).setTextPen(_INK)


class OrbitChart(_Chart):
    """The radius is logarithmic beyond the inner ring, or a good orbit would be a dot inside the clearance."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setAspectLocked(True)
        self.hideAxis("left")
        self.hideAxis("bottom")
        self._orbit = self.plot(pen=pg.mkPen(_COLOURS[0]), connect="finite")
        colours = ("#aaaaaa", _LIMIT_COLOUR, _INK)
        self._rings = [self.plot(pen=pg.mkPen(colour)) for colour in colours]
        self._labels = [pg.TextItem(color=colour, anchor=(0.5, 0.9)) for colour in colours]
        for label in self._labels:
            self.addItem(label)
        self._sizes = (0.0, 0.0)

    def show_orbit(self, points: Array, limit: float, clearance: float) -> None:
        inner = _INNER_RING * limit
        if (limit, clearance) != self._sizes:
            self._sizes = limit, clearance
            names = {"": inner, "limit ": limit, "clearance ": clearance}
            for ring, label, (name, size) in zip(self._rings, self._labels, names.items(), strict=True):
                radius = np.arcsinh(size / inner)
                ring.setData(radius * np.cos(_ANGLES), radius * np.sin(_ANGLES))
                label.setText(f"{name}{size / MICROMETRE:.3g} µm")
                label.setPos(0, radius)
            reach = 1.15 * np.arcsinh(clearance / inner)
            self.setRange(xRange=(-reach, reach), yRange=(-reach, reach), padding=0)
        with np.errstate(all="ignore"):
            radii = np.hypot(*points.T)
            self._orbit.setData(*(points.T * np.arcsinh(radii / inner) / radii))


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
        for line, column in zip(self._lines, values.T, strict=True):
            line.setData(times, column)

    def show_limit(self, limit: float, highest: float) -> None:
        if self._limit.scene() is None:
            self.addItem(self._limit)
        self._limit.setValue(limit)
        self.setYRange(0, 1.1 * max(limit, highest), padding=0)
