"""From a run's result to its summary and its HTML report."""
