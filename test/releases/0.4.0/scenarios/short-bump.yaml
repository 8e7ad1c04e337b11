# A bump just after lift-off.
format_version: 1
vehicle: car1
duration_s: 1
speed_kmh: 20
rotor_speed_rpm: 400
events:
  - {type: bump, at_s: 0.6, height_m: 0.07, length_m: 0.34}
