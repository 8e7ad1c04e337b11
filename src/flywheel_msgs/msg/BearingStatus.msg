# The bearing loop in plain numbers. The stamp is the bench time of its newest sample.
std_msgs/Header header

uint8 LANDED=0
uint8 LIFTING=1
uint8 LEVITATING=2
uint8 SPINNING_DOWN=3
uint8 LANDING=4
uint8 FAULT=5  # landed, with a fault that has to be reset

uint8 state
string state_name
bool spin_permit
string[] faults  # those that are latched

float32 rotor_speed  # rad/s, without sign, as checked against the rotor's angle
float32 coil_heat    # of the hottest coil's I^2 t budget

# Over the samples since the previous status.
float32 offset        # m, the largest measured displacement, sensor noise included
float32 peak_current  # A, measured
float32 loss          # W, mean, in the coils

Gains gains                          # in force
bool fallback                        # true while no fresh, acceptable gains are at hand
builtin_interfaces/Time gains_stamp  # of the newest request handed to the loop

uint8 NO_FEEDFORWARD=0
uint8 IMU_FEEDFORWARD=1
uint8 HOUSING_FEEDFORWARD=2

uint8 feedforward                  # the source in use
float32[3] feedforward_gain        # as learnt for it: radial, axial, tilt
builtin_interfaces/Time imu_stamp  # of the newest IMU sample handed to the loop

# From the rig file, so that a monitor needs none.
float32 offset_limit      # m
float32[2] clearance      # m, radial and axial
float32[5] sensor_centre  # m, what rotor/state reads when the rotor is centred

# Counts since the loop started.
uint64 rejected_gains  # requests outside the admissible gain region
uint64 lost_frames     # gaps in the sequence
uint64 late_frames     # old, repeated or overtaken: commanded the recent mean
uint64 other_faults    # passing or not; /diagnostics counts each kind

# For the vehicle's energy manager.
float32 stored_energy    # J, at rotor_speed
float32 permitted_speed  # rad/s, above which the spin permit is withdrawn
