# A long, heavy rotor whose centre of mass lies near its lower bearing, on a slower link. All values are assumed.
format_version: 1
name: long
offset_limit_m: 40e-6
position_m: [-0.4, 0, 0.1]

rotor:
  mass_kg: 48
  polar_inertia_kg_m2: 0.32
  transverse_inertia_kg_m2: 1.9
  upper_plane_m: 0.36
  lower_plane_m: -0.2
  eccentricity_m: 3e-6

motor:
  nominal_speed_rpm: 6000
  top_speed_rpm: 18000
  landing_speed_rpm: 400
  torque_n_m: 120
  unpowered_braking_n_m: 8
  housing_tilt_rate_rad_s: 0.6
  direction_confirmed: true

radial:
  force_per_displacement_n_per_m: 7e5
  force_per_current_n_per_a: 170
  eddy_bandwidth_hz: 1000
  clearance_m: 300e-6

axial:
  force_per_displacement_n_per_m: 9e5
  force_per_current_n_per_a: 260
  eddy_bandwidth_hz: 600
  clearance_m: 350e-6

amplifier:
  max_current_a: 12
  continuous_current_a: 6
  max_current_time_s: 4
  max_voltage_v: 150
  bandwidth_hz: 1200
  coil_inductance_h: 5e-3
  coil_resistance_ohm: 0.6

displacement_sensor:
  sample_rate_hz: 5000
  bandwidth_hz: 3000
  noise_m: 0.4e-6

imu:
  axes: forward,left,up
  axes_confirmed: true

housing_sensors:
  axes_confirmed: true
  offset_target_m: 6e-6  # over this length, noise and unbalance alone exceed the default of 4e-6
  bandwidth_hz: 800
  latency_s: 0.4e-3
  force_noise_m_s2: 0.03
  rate_noise_rad_s: 0.002
  scale_error: 0.01
