"""Checking and measuring a rig."""
