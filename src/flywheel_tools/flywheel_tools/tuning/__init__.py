"""The optimiser that chooses gains, for the scheduler's labels and for every baseline."""
