format_version: 1

# Car 3 of the source paper's table 2, whose "N/m" can only mean kN/m per corner.
sprung_mass_kg: 2257
damping_ratio: 0.614
suspension_stiffness_n_per_m: 189e3
wheelbase_m: 3.14

# Assumed, as typical of such a car.
pitch_inertia_kg_m2: 3900
roll_inertia_kg_m2: 950
unsprung_mass_kg: 60
tyre_stiffness_n_per_m: 320e3
