"""The ROS nodes: thin shells that read, call and publish."""
