"""What runs on the vehicle."""

import gc

gc.set_threshold(100_000)  # at Python's own 700, collecting during the imports takes an eighth of a node's start
