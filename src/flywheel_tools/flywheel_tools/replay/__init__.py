"""A recording, run through the system."""
