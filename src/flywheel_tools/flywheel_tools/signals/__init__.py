"""A run's signals, with their units in their names: as a pandas DataFrame, and as files."""
