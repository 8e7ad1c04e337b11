"""The plant behind the bench link, as hardware behaves, with injected faults."""
