# The mount's fatigue so far. Move this file away only when the mount is replaced.
format_version: 1
machine: simulated-bracket
closed_damage: 5.722092922542197e-06
residue_pa:
- -80000000.0
- 40000000.0
- -120000000.0
- 200000000.0
- -160000000.0
distance_m: 2500.0
