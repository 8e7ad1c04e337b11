"""Qt's widgets, as the panel sets them up."""

from collections.abc import Callable

from pyqtgraph.Qt import QtCore, QtWidgets


def label(text: str = "", *, wraps: bool = False) -> QtWidgets.QLabel:
    widget = QtWidgets.QLabel(text)
    widget.setTextFormat(QtCore.Qt.TextFormat.PlainText)
    widget.setWordWrap(wraps)
    return widget


def button(text: str, act: Callable[[], None], tip: str = "") -> QtWidgets.QPushButton:
    widget = QtWidgets.QPushButton(text)
    widget.setToolTip(tip)
    widget.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)  # a later, stray space bar must not press it again
    widget.clicked.connect(lambda _=False: act())
    return widget


def scrolling(layout: QtWidgets.QLayout) -> QtWidgets.QScrollArea:
    """For text of any length, which then moves no button under the pointer."""
    area, content = QtWidgets.QScrollArea(), QtWidgets.QWidget()
    layout.setContentsMargins(0, 0, 0, 0)
    content.setLayout(layout)
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QtWidgets.QFrame.Shape.NoFrame)
    return area
