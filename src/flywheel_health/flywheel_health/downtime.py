"""How long a node was not running. Where the clocks leave doubt, the answer is the least that it can have been."""

import ctypes
import functools
import time
from pathlib import Path

from flywheel_control.files.config import Number, Section

_TIME_ERROR = 5  # from adjtimex: the clock is not synchronised
_SAME_CLOCK = 60.0  # s between a stamp and the system's time
_LONGEST_STAMP_GAP = 7 * 24 * 3600.0  # s; more is a clock that has been set


class Moment(Section):
    stamp_s: Number  # of an input
    system_time_s: Number
    is_synchronised: bool
    boot: str
    uptime_s: Number

    @classmethod
    def now(cls, stamp: float) -> "Moment":
        return cls(
            stamp_s=stamp,
            system_time_s=time.time(),
            is_synchronised=_is_synchronised(),
            boot=_boot(),
            uptime_s=time.clock_gettime(time.CLOCK_BOOTTIME),
        )


def downtime(then: Moment, now: Moment) -> float:
    """In s. A vehicle's computer may boot with any time of day, but its uptime is never set."""
    if now.boot == then.boot:
        least = now.uptime_s - then.uptime_s
    elif then.is_synchronised and now.is_synchronised:
        least = max(now.system_time_s - then.system_time_s, now.uptime_s)
    else:
        least = now.uptime_s
    # A driver's own clock measures a gap as it does for a running node. One that restarts only understates it.
    gap = now.stamp_s - then.stamp_s
    is_own_clock = abs(now.stamp_s - now.system_time_s) > _SAME_CLOCK and gap < _LONGEST_STAMP_GAP
    return max(least, gap if is_own_clock else 0.0, 0.0)


@functools.cache
def _boot() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""  # as if it never rebooted, which understates the time


def _is_synchronised() -> bool:
    query = ctypes.create_string_buffer(512)  # a `struct timex` whose modes are 0, which sets nothing
    return 0 <= ctypes.CDLL(None).adjtimex(query) < _TIME_ERROR
