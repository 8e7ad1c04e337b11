"""Learned robust control: networks that imitate optimal control on plants that differ from their model."""
