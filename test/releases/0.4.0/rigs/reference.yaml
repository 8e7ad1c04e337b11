# The reference rig is assumed: the source paper publishes no mass, stiffness or gain. Its magnitudes are typical of
# laboratory magnetic bearings. docs/files.md explains every key. For a real rig, start from the copy that
# `flywheel rig FILE --like reference` writes, in which nothing counts as commissioned.
format_version: 1
name: reference
offset_limit_m: 25e-6
position_m: [0, 0, 0]  # from the vehicle body's centre of mass: forward, left, up

rotor:
  mass_kg: 22
  polar_inertia_kg_m2: 0.25
  transverse_inertia_kg_m2: 0.16
  upper_plane_m: 0.12
  lower_plane_m: -0.12
  eccentricity_m: 2e-6

motor:
  nominal_speed_rpm: 3000
  top_speed_rpm: 12000
  landing_speed_rpm: 300
  torque_n_m: 75
  unpowered_braking_n_m: 5
  housing_tilt_rate_rad_s: 0.5
  direction_confirmed: true

radial:
  force_per_displacement_n_per_m: 4e5
  force_per_current_n_per_a: 120
  eddy_bandwidth_hz: 800
  clearance_m: 250e-6

axial:
  force_per_displacement_n_per_m: 6e5
  force_per_current_n_per_a: 160
  eddy_bandwidth_hz: 400
  clearance_m: 250e-6

amplifier:
  max_current_a: 8
  continuous_current_a: 4
  max_current_time_s: 5
  max_voltage_v: 100
  bandwidth_hz: 1500
  coil_inductance_h: 4e-3
  coil_resistance_ohm: 0.8

displacement_sensor:
  sample_rate_hz: 10000
  bandwidth_hz: 5000
  noise_m: 0.5e-6

imu:
  axes: forward,left,up
  axes_confirmed: true
  rate_hz: 200
  bandwidth_hz: 80
  latency_s: 5e-3
  force_noise_density: 1e-3
  rate_noise_density: 1e-4
  scale_error: 0.01

housing_sensors:
  axes_confirmed: true
  bandwidth_hz: 1000
  latency_s: 0.3e-3
  force_noise_m_s2: 0.04
  rate_noise_rad_s: 0.004
  scale_error: 0.01
