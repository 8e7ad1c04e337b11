"""The mean of the last millisecond's commands, which stands in for a missing one.

A single command is mostly amplified sensor noise, and holding it would throw the rotor off centre.
"""

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.link.frames import HOLD_WINDOW
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.records import Array, Record

_CAPACITY = 50  # one window at the highest sample rate


class CommandHold(Record):
    currents: Array = np.zeros((_CAPACITY, CHANNEL_COUNT))
    next_row: int = 0


@compiled
def _window(period: float) -> int:
    return min(max(round(HOLD_WINDOW / period), 1), _CAPACITY)


@compiled
def remember(hold: CommandHold, current: Array, period: float) -> None:
    for channel in range(CHANNEL_COUNT):
        hold.currents[hold.next_row, channel] = current[channel]
    hold.next_row = hold.next_row + 1 if hold.next_row + 1 < _window(period) else 0


@compiled
def recent_mean(hold: CommandHold, period: float, current: Array) -> None:
    rows = _window(period)
    for channel in range(CHANNEL_COUNT):
        total = 0.0
        for row in range(rows):
            total += hold.currents[row, channel]
        current[channel] = total / rows
