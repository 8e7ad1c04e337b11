"""The estimators as ROS nodes. The rotor depends on none of them."""
