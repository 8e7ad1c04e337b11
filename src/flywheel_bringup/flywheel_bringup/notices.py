"""What a launcher tells its user."""

import contextlib
import logging
import sys


def say(text: str) -> None:
    """A closed terminal must not interrupt a stop."""
    with contextlib.suppress(OSError, ValueError):
        print(text, file=sys.stderr, flush=True)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_slow_work() -> None:
    """The design logs what it is busy with, which a program that imports us may not want to hear."""
    logger = logging.getLogger("flywheel")
    logger.handlers, logger.propagate = [_Say()], False
    logger.setLevel(logging.INFO)
