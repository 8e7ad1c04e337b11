"""The health estimators at the desk: over logs, and in training."""
