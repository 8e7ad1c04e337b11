# The paper's larger speed bump, at its highest speed.
format_version: 1
vehicle: car1
duration_s: 5
speed_kmh: 20
events:
  - {type: bump, at_s: 2.5, height_m: 0.07, length_m: 0.34}
