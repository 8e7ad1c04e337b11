"""Feedforward of the housing's motion: two sources, an observer that checks them, and the choice between them."""
