"""Failures that are not the user's input."""

_deferred: list[str] = []


class RunError(Exception):
    """A run could not be completed. The message is for the user."""


def fail_at_exit(message: str) -> None:
    """For an output that could not be written. The command goes on, and so still delivers the rest of its result."""
    if message not in _deferred:
        _deferred.append(message)


def take_deferred_failures() -> list[str]:
    failures, _deferred[:] = _deferred[:], []
    return failures
