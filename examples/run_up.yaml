# A rig on a table lifts off, and runs up to 9000 r/min with the motor's full torque.
format_version: 1
on_table: true
duration_s: 3.5
speed_kmh: 0
rotor_speed_rpm: 9000
