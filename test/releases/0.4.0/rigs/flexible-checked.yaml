# With the sensor centres as measured.
format_version: 1
name: flexible
offset_limit_m: 2.5e-05
position_m:
- 0.0
- 0.0
- 0.0
rotor:
  mass_kg: 22.0
  polar_inertia_kg_m2: 0.25
  transverse_inertia_kg_m2: 0.16
  upper_plane_m: 0.12
  lower_plane_m: -0.12
  eccentricity_m: 2e-06
  bending_mode:
    frequency_hz: 900.0
    damping_ratio: 0.01
    shape_at_bearings:
    - 0.9
    - 0.7
    shape_at_sensors:
    - 1.3
    - 1.1
motor:
  nominal_speed_rpm: 3000.0
  top_speed_rpm: 12000.0
  landing_speed_rpm: 300.0
  torque_n_m: 75.0
  unpowered_braking_n_m: 5.0
  housing_tilt_rate_rad_s: 0.5
  direction_confirmed: true
radial:
  force_per_displacement_n_per_m: 400000.0
  force_per_current_n_per_a: 120.0
  eddy_bandwidth_hz: 800.0
  clearance_m: 0.00025
axial:
  force_per_displacement_n_per_m: 600000.0
  force_per_current_n_per_a: 160.0
  eddy_bandwidth_hz: 400.0
  clearance_m: 0.00025
amplifier:
  max_current_a: 8.0
  continuous_current_a: 4.0
  max_current_time_s: 5.0
  max_voltage_v: 100.0
  bandwidth_hz: 1500.0
  coil_inductance_h: 0.004
  coil_resistance_ohm: 0.8
displacement_sensor:
  sample_rate_hz: 10000.0
  bandwidth_hz: 5000.0
  noise_m: 5e-07
  centre_m:
  - 1.23e-05
  - -4.1e-06
  - 0.0
  - 2.87e-05
  - -9.6e-06
  upper_plane_m: 0.144
  lower_plane_m: -0.144
  runout_m:
  - 5e-06
  - 1e-06
  - 5e-07
imu:
  rate_hz: 200.0
  bandwidth_hz: 80.0
  latency_s: 0.005
  force_noise_density: 0.001
  rate_noise_density: 0.0001
  scale_error: 0.01
  axes: forward,left,up
  axes_confirmed: true
housing_sensors:
  bandwidth_hz: 1000.0
  latency_s: 0.0003
  force_noise_m_s2: 0.04
  rate_noise_rad_s: 0.004
  scale_error: 0.01
  axes_confirmed: true
housing:
  frequency_hz: 500.0
  damping_ratio: 0.05
  mass_kg: 30.0
  transverse_inertia_kg_m2: 0.675
health:
  motor:
    rotor:
      warn_c: 100.0
      land_c: 120.0
    winding:
      warn_c: 130.0
      land_c: 150.0
    yoke:
      warn_c: 110.0
      land_c: 130.0
    bearing:
      warn_c: 90.0
      land_c: 110.0
  battery:
    cells_in_series: 28
    cells_in_parallel: 1
    cell_capacity_ah: 2.9
    full_cell_voltage_v: 4.2
    standby_power_w: 30.0
  fatigue:
    reference_range_pa: 71000000.0
    reference_cycles: 2000000.0
    exponent: 3.0
    alarm_damage: 0.5
