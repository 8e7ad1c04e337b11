"""Compares controllers offline, and checks a rig against its targets."""
