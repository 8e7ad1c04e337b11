# The bearing loop in plain numbers. The stamp is the bench time of its newest sample.
std_msgs/Header header

uint8 LANDED=0
uint8 LIFTING=1
uint8 LEVITATING=2

uint8 state
string state_name
bool spin_permit

float32 rotor_speed  # rad/s

# Over the samples since the previous status.
float32 offset        # m, the largest measured, sensor noise included
float32 peak_current  # A, measured
float32 loss          # W, mean, in the coils

Gains gains                          # in force
bool fallback                        # true while no fresh, acceptable gains are at hand
builtin_interfaces/Time gains_stamp  # of the newest request handed to the loop

# Counts since the loop started.
uint64 rejected_gains  # requests outside the checked set
uint64 lost_frames     # gaps in the sequence
uint64 held_frames     # old, repeated, overtaken or unusable: answered with the recent mean
