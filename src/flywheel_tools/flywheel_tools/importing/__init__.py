"""Rotors from finite-element models, as values of a rig file."""
