"""A scenario, driven: road, vehicle, and what the vehicle's sensors report."""
