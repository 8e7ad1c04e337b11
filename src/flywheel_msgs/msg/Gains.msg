# Net stiffness (P) and damping (D) of each axis group. The integral gain follows: I = P D / (3 inertia).
float64 radial_p  # N/m
float64 radial_d  # N s/m
float64 axial_p   # N/m
float64 axial_d   # N s/m
float64 tilt_p    # N m/rad
float64 tilt_d    # N m s/rad
