# The worst of a delivery van's round: a speed bump, a tight turn, a garage's ramp and an emergency stop.
format_version: 1
vehicle: car1
duration_s: 14
speed_kmh: 20
events:
  - {type: bump, at_s: 2.5, height_m: 0.07}
  - {type: turn, at_s: 4.5, duration_s: 2.5, radius_m: 8}
  - {type: ramp, at_s: 8, slope_deg: 15, length_m: 12}
  - {type: brake, at_s: 12}
