"""Ways to close the loop round the plant: offline, in lockstep, and as software in the loop."""
