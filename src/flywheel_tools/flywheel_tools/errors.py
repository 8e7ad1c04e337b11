"""Failures that are not the user's input."""


class RunError(Exception):
    """A run could not be completed. The message is for the user."""
