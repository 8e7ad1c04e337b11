# The reference rotor in bearings that are given by their magnetic circuits. The dimensions are assumed.
format_version: 1
name: magnetic circuit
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
  magnetic_circuit:
    magnet_mmf_a: 300
    turns: 140
    air_gap_m: 0.5e-3
    upper_pole_area_m2: 5e-4
    lower_pole_area_m2: 7e-4
  eddy_bandwidth_hz: 800
  clearance_m: 250e-6

axial:
  magnetic_circuit:
    outer_magnet_mmf_a: 220
    inner_magnet_mmf_a: 160
    turns: 200
    air_gap_m: 0.5e-3
    uniform_air_gap_m: 0.6e-3
    transverse_area_m2: 16e-4
    inner_area_m2: 20e-4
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
