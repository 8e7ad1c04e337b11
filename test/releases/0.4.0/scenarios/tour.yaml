# Every driving mode, with ordinary driving in between.
format_version: 1
vehicle: car1
duration_s: 45
speed_kmh: 20
events:
  - {type: bump, at_s: 4, height_m: 0.04, length_m: 0.335}
  - {type: bump, at_s: 8, height_m: 0.07, length_m: 0.34}
  - {type: accelerate, at_s: 11, to_speed_kmh: 24, acceleration_m_s2: 1}
  - {type: turn, at_s: 14, duration_s: 3, radius_m: 8}
  - {type: ramp, at_s: 20, slope_deg: 20, length_m: 24}
  - {type: accelerate, at_s: 27, to_speed_kmh: 50, acceleration_m_s2: 2}
  - {type: brake, at_s: 35, to_speed_kmh: 20, deceleration_m_s2: 2.5, rise_time_s: 0.5}
  - {type: brake, at_s: 41.5, deceleration_m_s2: 8}
