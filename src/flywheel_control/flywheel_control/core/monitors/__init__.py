"""The checks of each signal against the others. They report faults, and the supervisor acts on those."""
