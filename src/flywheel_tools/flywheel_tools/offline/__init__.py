"""The whole system run offline: the cases and machines that it is run on, and its targets."""
