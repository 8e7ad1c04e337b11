# A bus from one stop to the next, by way of a red light. The flywheel gives energy to pull away, and takes it back in braking.
format_version: 1
vehicle: bus
duration_s: 59
speed_kmh: 0
start_at_speed: true
events:
  - {type: accelerate, at_s: 2.5, to_speed_kmh: 25, acceleration_m_s2: 1.2}
  - {type: discharge, at_s: 2.5, to_fraction: 0.85}
  - {type: bump, at_s: 10, height_m: 0.07, length_m: 3.7}  # a speed hump
  - {type: turn, at_s: 14, duration_s: 4.5, radius_m: 20, direction: right, steering_time_s: 1.2}
  - {type: brake, at_s: 21, deceleration_m_s2: 1.5, rise_time_s: 0.5}
  - {type: charge, at_s: 21, to_fraction: 1}
  - {type: accelerate, at_s: 29, to_speed_kmh: 40, acceleration_m_s2: 1.2}
  - {type: discharge, at_s: 29, to_fraction: 0.8}
  - {type: bump, at_s: 40, height_m: -0.03, length_m: 0.6}  # a sunken drain
  - {type: ramp, at_s: 43, slope_deg: 5, length_m: 50, blend_m: 12}
  - {type: brake, at_s: 51, deceleration_m_s2: 1.6, rise_time_s: 0.5}
  - {type: charge, at_s: 51, to_fraction: 1}
