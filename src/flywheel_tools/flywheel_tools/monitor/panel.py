"""One Qt widget for rqt and for `flywheel monitor`. pyqtgraph picks whichever Qt binding is already loaded."""

import functools
import math
import time
from typing import Any

import numpy as np
from pyqtgraph.Qt import QtCore, QtWidgets

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.core.supervisor import State
from flywheel_control.machine.axes import (
    AXIAL,
    AXIAL_BEARING,
    BEARING_COUNT,
    CHANNELS,
    GROUPS,
    LOWER_BEARING,
    RADIAL_CHANNEL_COUNT,
    TILT,
    UPPER_BEARING,
)
from flywheel_control.recording.message_fields import gains_array
from flywheel_control.units import MICROMETRE, RPM
from flywheel_health.model import KINDS
from flywheel_tools.monitor.charts import OrbitChart, SpectrumChart, SpeedChart, TimeChart
from flywheel_tools.monitor.gain_editor import GainEditor
from flywheel_tools.monitor.readings import Feed, Readings
from flywheel_tools.monitor.spectrum import amplitude_spectrum
from flywheel_tools.monitor.widgets import button, label, scrolling

_REFRESH_MS = 100
_FACTS_WIDTH = 47  # digits
_ORBIT_SAMPLES = 1000
_SLOW_CHARTS_EVERY = 5  # refreshes
_SEARCH_PERIOD = 1.0  # s between looks for graphs
_BUTTONS = {"levitate": "Levitate", "land": "Land", "reset_fault": "Reset fault"}
_GAIN_ROWS = [name.capitalize() for name in GROUPS]
_FACTS = (
    "Mode",
    "Speed",
    "Stored energy",
    "Displacement",
    "Coil loss",
    "Spin permit",
    "Feedforward",
    "Gains",
    *_GAIN_ROWS,
)
_GOOD, _BUSY, _BAD, _IDLE = "#1a7f37", "#9a6700", "#c00000", "#6e7781"
_STATE_COLOURS = {State.LANDED: _IDLE, State.LEVITATING: _GOOD, State.FAULT: _BAD}


def _figure(value: float) -> str:
    """Three digits, since gains differ a thousandfold between rigs."""
    return f"{float(f'{value:.3g}'):g}"


def _energy(joules: float) -> str:
    if math.isnan(joules):
        return "–"
    size, unit = (1e6, "MJ") if joules >= 1e6 else (1e3, "kJ")
    return f"{_figure(joules / size)} {unit} ({_figure(joules / 3600)} Wh)"


class Panel(QtWidgets.QWidget):
    def __init__(self, feed: Feed, namespace: str = "") -> None:
        super().__init__()
        self.setObjectName("FlywheelMonitor")
        self.setWindowTitle("Flywheel monitor")
        self._feed, self._next_search = feed, time.monotonic() + _SEARCH_PERIOD
        self._refreshes = 0
        self.graphs, self.state, self.response = QtWidgets.QComboBox(), label(), label()
        self.faults, self.counted = label(wraps=True), label(wraps=True)
        self.facts = {name: label() for name in _FACTS}
        self.health = {kind: label(wraps=True) for kind in KINDS}
        self.buttons = {name: button(text, functools.partial(feed.ask, name)) for name, text in _BUTTONS.items()}
        self.gains = GainEditor(feed.ask_for_gains)
        self._speed, self._spectrum = SpeedChart(), SpectrumChart()
        self._orbits = [OrbitChart(bearing) for bearing in (UPPER_BEARING, LOWER_BEARING)]
        self._displacement, self._currents = (
            TimeChart("Displacement (µm)", ["displacement"]),
            TimeChart("Currents (A)", CHANNELS),
        )
        self._lay_out()

        self.graphs.currentTextChanged.connect(self._watch)
        self.graphs.setPlaceholderText("Choose a graph")  # with which the list chooses none by itself
        if namespace:
            self.graphs.addItem(namespace)
            self.graphs.setCurrentIndex(0)
        self.timer = QtCore.QTimer(self)
        self.timer.timeout.connect(self.refresh)
        self.timer.start(_REFRESH_MS)

    def _lay_out(self) -> None:
        self.graphs.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.graphs.setToolTip("The graph that is shown, and that the buttons act on")
        self.state.setAlignment(QtCore.Qt.AlignmentFlag.AlignCenter)
        self.state.setMinimumWidth(180)
        top = QtWidgets.QHBoxLayout()
        for widget in (self.graphs, self.state, *self.buttons.values()):
            top.addWidget(widget)
        top.addWidget(self.response, 1)
        facts = self._form = QtWidgets.QFormLayout()
        for name, value in self.facts.items():
            facts.addRow(name, value)
        for line in (self.faults, self.counted, *self.health.values()):
            facts.addRow(line)
        side = QtWidgets.QVBoxLayout()
        for widget in (scrolling(facts), self.gains):
            widget.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * _FACTS_WIDTH))
            side.addWidget(widget)
        side.setStretch(0, 1)
        self._currents.setLabel("bottom", "seconds ago")

        grid = QtWidgets.QGridLayout(self)
        grid.addLayout(top, 0, 0, 1, 3)
        grid.addLayout(side, 1, 0, 3, 1)
        columns = (*self._orbits, self._speed), (self._displacement, self._currents, self._spectrum)
        for column, charts in enumerate(columns, 1):
            grid.setColumnStretch(column, 2 * column + 1)
            for row, chart in enumerate(charts, 1):
                grid.addWidget(chart, row, column)

    def _watch(self, namespace: str) -> None:
        self._feed.watch(namespace)
        self.gains.clear()
        self.gains.show_state(None, True, "")

    def refresh(self) -> None:
        if time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + _SEARCH_PERIOD
            self._list_graphs()
        self._feed.poll()
        readings = self._feed.readings
        status = readings.status
        self._show_state(status, readings)
        if status:
            self._show_facts(status, readings)
            self._show_charts(status, readings)
        else:
            for value in self.facts.values():
                value.setText("–")
        self.facts["Mode"].setText(readings.mode or "–")
        axial = self.facts[_GAIN_ROWS[AXIAL]]
        for widget in (axial, self._form.labelForField(axial)):
            widget.setVisible(readings.has_axial)
        for kind, line in self.health.items():
            line.setText(f"{kind.capitalize()}: {text}" if (text := readings.health(kind)) else "")
        for each in self.buttons.values():
            each.setEnabled(status is not None)
        in_force = gains_array(status.gains) if status and not readings.has_own_controller else None
        self.gains.show_state(in_force, readings.has_axial, readings.gains_response)

    def _list_graphs(self) -> None:
        """A graph is chosen unasked only if it is the only one, so the buttons never act on a rotor by surprise."""
        found = self._feed.namespaces()
        for index in reversed(range(self.graphs.count())):
            if index != self.graphs.currentIndex() and self.graphs.itemText(index) not in found:
                self.graphs.removeItem(index)
        self.graphs.addItems([name for name in found if self.graphs.findText(name) < 0])
        if self.graphs.currentIndex() < 0 and len(found) == 1:
            self.graphs.setCurrentIndex(0)

    def _show_state(self, status: Any, readings: Readings) -> None:
        troubles = readings.troubles()
        latched = [f"Latched: {', '.join(status.faults)}"] if status and status.faults else []
        colour = _BAD if latched or not status else _STATE_COLOURS.get(status.state, _BUSY)
        self.state.setText(status.state_name.replace("_", " ") if status else "no data")
        self.faults.setText("\n".join(latched + troubles) or "No latched faults" * bool(status))
        counted = ", ".join(map(" ".join, readings.counted_faults(status).items())) if status else ""
        self.counted.setText(f"Counted faults: {counted or 'none'}" * bool(status))
        self.response.setText(readings.response)
        for widget, style in (
            (self.state, f"background: {colour}; color: white; font-weight: bold; padding: 4px"),
            (self.faults, f"color: {_BAD if latched else _BUSY if troubles else _GOOD}"),
        ):
            if widget.styleSheet() != style:
                widget.setStyleSheet(style)

    def _show_facts(self, status: Any, readings: Readings) -> None:
        permitted = f", of {status.permitted_speed / RPM:.0f} permitted" * (status.permitted_speed > 0)
        facts = {
            "Speed": f"{status.rotor_speed / RPM:.0f} r/min{permitted}",
            "Stored energy": _energy(status.stored_energy),
            "Displacement": f"{status.offset / MICROMETRE:.1f} µm, as measured",
            "Coil loss": f"{status.loss:.1f} W",
            "Spin permit": "yes" if status.spin_permit else "no",
            "Feedforward": Source(status.feedforward % len(Source)).label,
            "Gains": "fallback" if status.fallback else readings.whose_gains,
        }
        for group, (p, d) in enumerate(gains_array(status.gains)):
            tilt = f"P {_figure(p / 1e3)} kN·m/rad, D {_figure(d)} N·m·s"
            translation = f"P {_figure(p / 1e6)} N/µm, D {_figure(d / 1e3)} kN·s/m"
            facts[_GAIN_ROWS[group]] = tilt if group == TILT else translation
        if readings.has_own_controller and not status.fallback:
            facts |= dict.fromkeys(_GAIN_ROWS, "–")
        for name, text in facts.items():
            self.facts[name].setText(text)

    def _show_charts(self, status: Any, readings: Readings) -> None:
        if status.offset_limit > 0:  # or else no frame has come yet
            at = readings.displacements[-_ORBIT_SAMPLES:] - status.sensor_centre
            bearings = zip(self._orbits, (at[:, :2], at[:, 2:4]), readings.radial_clearances(status), strict=True)
            for chart, points, clearance in bearings:
                chart.show_orbit(points, readings.view, status.offset_limit, clearance)
        times, largest = readings.largest.series()
        self._displacement.show_series(times, largest / MICROMETRE)
        self._displacement.show_limit(status.offset_limit / MICROMETRE, largest.max(initial=0) / MICROMETRE)
        times, currents = readings.currents.series()
        self._currents.show_series(times, currents if readings.has_axial else currents[:, :RADIAL_CHANNEL_COUNT])
        if self._refreshes % _SLOW_CHARTS_EVERY == 0:
            self._speed.show_speeds(*readings.speeds.series())
            self._show_spectrum(status, readings)
        self._refreshes += 1

    def _show_spectrum(self, status: Any, readings: Readings) -> None:
        spectrum = amplitude_spectrum(readings.times_ns, readings.displacements)
        frequency, amplitudes = spectrum or (np.empty(0), np.empty((0, BEARING_COUNT)))
        shown = amplitudes if readings.has_axial else amplitudes[:, :AXIAL_BEARING]
        self._spectrum.show_spectrum(frequency, shown, status.rotor_speed, status.offset_limit)
