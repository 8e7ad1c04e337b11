"""The panel's fields for gains of one's own."""

import math
from collections.abc import Callable

import numpy as np
from pyqtgraph.Qt import QtWidgets

from flywheel_control.machine.axes import AXIAL, GAINS_SHAPE, GROUPS
from flywheel_control.records import Array
from flywheel_tools.monitor.widgets import button, label, scrolling

# [group, P or D]. They are SI, as in the rig file and in the controller's reply.
_UNITS = (("N/m", "N·s/m"), ("N/m", "N·s/m"), ("N·m/rad", "N·m·s"))
_LARGE_CHANGE = 2.0  # as a factor, which a misplaced decimal point exceeds
_REPLY_LINES = 6


class GainEditor(QtWidgets.QGroupBox):
    """Only a button sends anything: neither the Enter key nor the mouse wheel does."""

    def __init__(self, send: Callable[[Array | None], None]) -> None:
        """`send` takes gains, or None for the scheduler's."""
        super().__init__("Your own gains")
        self._send, self._in_force, self._has_axial = send, np.zeros(GAINS_SHAPE), True
        self._objection = ""  # to what was typed, shown in place of the controller's reply
        self.fields = {index: QtWidgets.QLineEdit() for index in np.ndindex(GAINS_SHAPE)}
        self.copy = button("Copy", self._copy, "Fill the fields with the gains in force")
        self.apply = button("Apply", self._apply, "Use these gains instead of the scheduler's")
        self.release = button("Use scheduler", lambda: self._ask(None), "Return to the scheduler's gains")
        self.confirm = button("Apply this large change", lambda: self._apply(is_confirmed=True))
        self.reply = label(wraps=True)
        for field in self.fields.values():
            field.textChanged.connect(lambda _: self._withdraw())
        self._lay_out()
        self._withdraw()

    def _lay_out(self) -> None:
        grid, buttons = QtWidgets.QGridLayout(self), QtWidgets.QHBoxLayout()
        self._axial_row = []
        for group, name in enumerate(GROUPS):
            p_unit, d_unit = _UNITS[group]
            row = [label(f"{name.capitalize()} P"), self.fields[group, 0], label(p_unit)]
            row += [label("D"), self.fields[group, 1], label(d_unit)]
            for column, widget in enumerate(row):
                grid.addWidget(widget, group, column)
            if group == AXIAL:
                self._axial_row = row
        for each in (self.copy, self.apply, self.release):
            buttons.addWidget(each)
        grid.addLayout(buttons, len(GROUPS), 0, 1, -1)
        reply_column = QtWidgets.QVBoxLayout()
        reply_column.addWidget(self.reply)
        reply_column.addWidget(self.confirm)
        reply_column.addStretch()
        reply = scrolling(reply_column)
        reply.setFixedHeight(_REPLY_LINES * self.fontMetrics().lineSpacing())
        grid.addWidget(reply, len(GROUPS) + 1, 0, 1, -1)

    def show_state(self, in_force: Array | None, has_axial: bool, reply: str) -> None:
        """`in_force` is None without a fresh status, and for a controller that has no such gains."""
        if in_force is None:
            self._withdraw()
        else:
            self._in_force = in_force
        self._has_axial = has_axial
        for widget in self._axial_row:
            widget.setVisible(has_axial)
        for each in (self.copy, self.apply, self.release):
            each.setEnabled(in_force is not None)
        self.reply.setText(self._objection or reply)

    def clear(self) -> None:
        """Gains that were typed for one rotor must not reach another."""
        for field in self.fields.values():
            field.clear()
        self._withdraw()

    def _copy(self) -> None:
        for index, field in self.fields.items():
            field.setText(f"{self._in_force[index]:.4g}")

    def _apply(self, is_confirmed: bool = False) -> None:
        gains, large = self._in_force.copy(), []
        self._withdraw()
        for (group, term), field in self.fields.items():
            if group == AXIAL and not self._has_axial:
                continue
            name, in_force = f"{GROUPS[group]} {'PD'[term]}", float(self._in_force[group, term])
            value = gains[group, term] = _number(field.text())
            if not 0 < value < math.inf:
                self._objection = f"Not sent: expected a positive number for {name}, such as 2.5e6"
                return
            if not in_force / _LARGE_CHANGE <= value <= in_force * _LARGE_CHANGE:
                large.append(name)
        if large and not is_confirmed:
            self._objection = f"Not sent yet: over twice or under half of what is in force: {', '.join(large)}"
            self.confirm.show()
        else:
            self._ask(gains)

    def _ask(self, gains: Array | None) -> None:
        self._withdraw()
        self._send(gains)

    def _withdraw(self) -> None:
        self._objection = ""
        self.confirm.hide()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
