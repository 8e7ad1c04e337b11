# The paper's tightest turn, at its highest speed.
format_version: 1
vehicle: car1
duration_s: 7
speed_kmh: 24
events:
  - {type: turn, at_s: 2.5, duration_s: 3, radius_m: 6}
