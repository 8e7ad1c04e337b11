# An emergency stop.
format_version: 1
vehicle: car1
duration_s: 5
speed_kmh: 20
events:
  - {type: brake, at_s: 2.5, deceleration_m_s2: 8}
