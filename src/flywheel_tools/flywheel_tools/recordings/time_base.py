"""From a recording's stamps and times of arrival to the times at which its samples were taken."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flywheel_control.imu.sample_clock import SampleClock
from flywheel_control.records import Array

_SPAN = 32  # samples, over which bunches even out


class RawBlock(NamedTuple):
    """Samples as they were recorded."""

    stamps_ns: Array
    samples: Array
    speeds: Array  # the vehicle's at each sample, or NaN
    arrivals_ns: Array | None = None


def retimed(blocks: Iterator[RawBlock], notices: list[str]) -> Iterator[tuple[Array, Array, Array]]:
    """Times (ns), samples and speeds, in blocks of about the same size."""
    clock, by_arrival, held_speeds = SampleClock(live=False), None, np.empty(0)
    following = next(blocks, None)
    while following is not None:
        (stamps_ns, samples, speeds, arrivals_ns), following = following, next(blocks, None)
        if arrivals_ns is not None:
            stamped, arrived = _pace(stamps_ns[stamps_ns != 0]), _pace(arrivals_ns)
            if by_arrival is None and (by_arrival := stamped <= 0):
                notices.append("The messages' stamps do not advance, so their times of arrival were used.")
            if by_arrival:
                stamps_ns, arrivals_ns = arrivals_ns, None
            elif stamped > 0 and not stamped / 2 < arrived < 2 * stamped:  # as in a converted bag: they tell nothing
                arrivals_ns = None
        times_ns, samples = clock.add(stamps_ns, samples, arrivals_ns, is_last=following is None)
        speeds, held_speeds = np.split(np.append(held_speeds, speeds), [len(times_ns)])
        if len(times_ns):
            yield times_ns, samples, speeds
    if clock.counts:
        counts = "; ".join(f"{name}: {count}" for name, count in clock.counts.items())
        notices.append(f"The samples were put on a steady clock ({counts}).")


def _pace(times_ns: Array) -> float:
    """The usual step."""
    span = min(_SPAN, len(times_ns) // 2)
    return float(np.median(times_ns[span:] - times_ns[:-span])) / span if span else 0.0
