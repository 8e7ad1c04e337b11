"""The mean of the last millisecond's commands, which stands in for a missing one.

A single command is mostly amplified sensor noise, and holding it would throw the rotor off centre.
"""

from flywheel_control.compiled import Array, Record, compiled, record_type
from flywheel_control.link import HOLD_WINDOW

_CAPACITY = 50  # one window at the highest sample rate

COMMAND_HOLD = record_type(currents=("f8", (_CAPACITY, 5)), next_row="i8")


@compiled
def _window(period: float) -> int:
    return min(max(round(HOLD_WINDOW / period), 1), _CAPACITY)


@compiled
def remember(hold: Record, current: Array, period: float) -> None:
    for channel in range(5):
        hold.currents[hold.next_row, channel] = current[channel]
    hold.next_row = hold.next_row + 1 if hold.next_row + 1 < _window(period) else 0


@compiled
def recent_mean(hold: Record, period: float, current: Array) -> None:
    rows = _window(period)
    for channel in range(5):
        total = 0.0
        for row in range(rows):
            total += hold.currents[row, channel]
        current[channel] = total / rows
