# The paper's steeper ramp, at its highest speed.
format_version: 1
vehicle: car1
duration_s: 8
speed_kmh: 24
events:
  - {type: ramp, at_s: 2.5, slope_deg: 20, length_m: 20}
