format_version: 1

# A 12 m city bus on air springs, half full. All assumed, as typical of one.
sprung_mass_kg: 13000
damping_ratio: 0.3
suspension_stiffness_n_per_m: 220e3
wheelbase_m: 5.9
track_m: 2.1
centre_of_mass_height_m: 1.1
pitch_inertia_kg_m2: 140e3
roll_inertia_kg_m2: 14e3
unsprung_mass_kg: 450
tyre_stiffness_n_per_m: 1.4e6
contact_patch_m: 0.25
