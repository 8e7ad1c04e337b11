"""Makes every end of the launcher, short of SIGKILL, stop each bench that it runs and wait for the landing."""

import atexit
import signal
from collections.abc import Callable
from functools import partial
from typing import Any

from flywheel_bringup.ros_launch.claim import BenchLoop, Claim

# Launch ends on these without a Shutdown event. It hears of them only if they have a handler.
_ABORTING = (signal.SIGTERM, signal.SIGQUIT)
# Launch knows nothing of these, so they would kill it.
_FATAL = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)

_claims: list[Claim] = []


def hold_until_exit(claim: Claim, shut_down: Callable[[], None]) -> None:
    """`shut_down` ends the launch in good order. A signal that the launcher ignores or handles keeps that meaning."""
    if not _claims:
        atexit.register(_release_all)
    _claims.append(claim)
    if claim.bench is None:
        return
    for number in _ABORTING:
        if (earlier := signal.getsignal(number)) != signal.SIG_IGN:
            signal.signal(number, partial(_abort, claim.bench, earlier))
    for number in _FATAL:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda *_: shut_down())


def _abort(bench: BenchLoop, earlier: Any, *arguments: Any) -> None:
    if _claims:  # after their release, the bench may be another launcher's
        bench.request_stop()
    if callable(earlier):
        earlier(*arguments)


def _release_all() -> None:
    """The stop is requested again, for a loop that was only just starting."""
    signal.signal(signal.SIGINT, lambda *_: None)  # a second Ctrl-C must not cut the wait short
    benches = [claim.bench for claim in _claims if claim.bench]
    for bench in benches:
        bench.request_stop()
    for landing in [bench.begin_landing() for bench in benches]:
        landing.wait()
    while _claims:
        _claims.pop().release()
