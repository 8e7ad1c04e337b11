"""A recording of the user's, with the driving modes that they have labelled in it."""

from dataclasses import dataclass

import numpy as np

from flywheel_control.inference.modes import Mode, Span
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

UNLABELLED = -1


@dataclass(frozen=True)
class LabelledRecording:
    """The stream is as the classifier gets it on a vehicle. It may have gaps, which `unbroken_runs` finds."""

    name: str
    stamps_ns: Array
    samples: Array  # [stamp, 6]
    speeds: Array  # m/s at each stamp, NaN where there is none
    spans: tuple[Span, ...]  # in seconds on the clock of the stamps
    rest_is_cruise: bool  # otherwise nothing is known of the time outside the spans
    group: str  # such as the vehicle. A group is held out whole
    held_out: bool = False  # for scoring only, so never to be learnt from

    def modes_at(self, stamps_ns: Array) -> Array:
        """The labelled mode at each stamp, or UNLABELLED. Where spans overlap, the briefer one wins."""
        times = stamps_ns / NS_PER_S
        modes = np.full(len(times), Mode.CRUISE if self.rest_is_cruise else UNLABELLED, np.int64)
        for span in sorted(self.spans, key=lambda span: span.start - span.end):
            modes[(times >= span.start) & (times <= span.end)] = span.mode
        return modes
