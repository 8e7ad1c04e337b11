"""The rig file, and the model of the machine that it describes."""
