"""The figures that a status message gives of the samples since the last one."""

import math

from flywheel_control.compiled import compiled
from flywheel_control.link.frames import AMPLIFIERS_ON
from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT, LOWER_X, LOWER_Y, UPPER_X, UPPER_Y
from flywheel_control.records import Array


@compiled
def summarise(samples: Array, centre: Array, bias: Array) -> tuple[float, float, float]:
    """The largest displacement (m) and current (A), and the mean sum of the coils' squared currents (A²).

    A frame may hold anything, so what is not finite is left out.
    """
    largest_square = peak_current = squares = 0.0
    for sample in samples:
        frame = sample.frame
        for first, last in ((UPPER_X, UPPER_Y), (LOWER_X, LOWER_Y), (AXIAL_CHANNEL, AXIAL_CHANNEL)):
            square = 0.0
            for channel in range(first, last + 1):
                square += (frame.displacement[channel] - centre[channel]) ** 2
            if math.isfinite(square) and not sample.held:
                largest_square = max(largest_square, square)
        for channel in range(CHANNEL_COUNT):
            current = frame.current[channel] if math.isfinite(frame.current[channel]) else 0.0
            in_both = bias[channel] if frame.flag_bits & AMPLIFIERS_ON else 0.0
            peak_current = max(peak_current, abs(current))
            squares += max(in_both + current, 0.0) ** 2 + max(in_both - current, 0.0) ** 2
    return math.sqrt(largest_square), peak_current, squares / len(samples)
