"""The bearing loop as a process: shared memory, standby, real-time rights, and the state that outlives it."""
