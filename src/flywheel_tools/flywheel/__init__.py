"""The Python API, which needs no ROS."""
