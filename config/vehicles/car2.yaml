format_version: 1

# Car 2 of the source paper's table 2, whose "N/m" can only mean kN/m per corner.
sprung_mass_kg: 1270
damping_ratio: 0.797
suspension_stiffness_n_per_m: 30e3
wheelbase_m: 2.91

# Assumed, as typical of such a car.
pitch_inertia_kg_m2: 1900
roll_inertia_kg_m2: 540
unsprung_mass_kg: 45
tyre_stiffness_n_per_m: 250e3
