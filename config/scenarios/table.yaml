# A rig that is bolted to a table: it gives up a third of its energy, and takes it back.
format_version: 1
on_table: true
duration_s: 20
speed_kmh: 0
start_at_speed: true
events:
  - {type: discharge, at_s: 2.5, to_fraction: 0.8}
  - {type: charge, at_s: 11, to_fraction: 1}
