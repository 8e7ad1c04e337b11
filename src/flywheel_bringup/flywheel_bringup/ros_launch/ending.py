"""Makes every end of the launcher, short of SIGKILL, stop each bench that it runs and wait for the landing."""

import atexit
import signal
from collections.abc import Callable
from functools import partial
from typing import Any

from flywheel_bringup.ros_launch.claim import Claim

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
    if not claim.is_bench:
        return
    for number in _ABORTING:
        if (earlier := signal.getsignal(number)) != signal.SIG_IGN:
            signal.signal(number, partial(_abort, claim, earlier))
    for number in _FATAL:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda *_: shut_down())


def _abort(claim: Claim, earlier: Any, *arguments: Any) -> None:
    if claim in _claims:
        claim.request_stop()
    if callable(earlier):
        earlier(*arguments)


def _release_all() -> None:
    """The stop is requested again, for a loop that was only just starting."""
    signal.signal(signal.SIGINT, lambda *_: None)  # a second Ctrl-C must not cut the wait short
    benches = [claim for claim in _claims if claim.is_bench]
    for claim in benches:
        claim.request_stop()
    for claim in benches:
        claim.begin_landing()
    while _claims:
        _claims.pop().release()
