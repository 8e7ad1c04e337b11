"""What a rig file and its controller allow, worked out on the linear model."""
