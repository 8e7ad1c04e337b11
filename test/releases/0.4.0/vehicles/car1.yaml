format_version: 1

# Car 1 of the source paper's table 2, whose "N/m" can only mean kN/m per corner.
sprung_mass_kg: 1110
damping_ratio: 0.965
suspension_stiffness_n_per_m: 28e3
wheelbase_m: 2.6

# Assumed, as typical of such a car.
pitch_inertia_kg_m2: 1340
roll_inertia_kg_m2: 440
unsprung_mass_kg: 40
tyre_stiffness_n_per_m: 230e3
