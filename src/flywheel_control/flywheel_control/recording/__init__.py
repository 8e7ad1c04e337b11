"""The black box, its event log, and our messages as arrays."""
