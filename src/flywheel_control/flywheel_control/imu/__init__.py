"""From a driver's IMU samples to a uniformly resampled stream in body axes, and the vehicle's attitude."""
