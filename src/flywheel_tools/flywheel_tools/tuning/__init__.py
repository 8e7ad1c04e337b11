"""The optimiser that chooses gains, for the scheduler and for every baseline."""
