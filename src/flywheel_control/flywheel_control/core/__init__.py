"""The control step: one sensor frame in, one command out. It does no I/O, reads no clock and allocates nothing."""
