"""The tools that speak ROS."""
