# A block of one or more sensor frames of the bench link. The stamp is the bench time of the last.
# Arrays hold sample after sample. Channels: upper x, upper y, lower x, lower y, axial.
std_msgs/Header header

uint32 AMPLIFIERS_ON=1
uint32 HOUSING_MOTION_VALID=2
uint32 AMPLIFIER_FAULT=4

uint32[] sequence
uint64[] time_ns          # bench time, ns
uint32[] flag_bits
float32[] displacement    # m, 5 per sample
float32[] current         # A, measured, 5 per sample
float32[] speed           # rad/s
float32[] angle           # rad
float32[] specific_force  # m/s^2 of the housing, 3 per sample
float32[] angular_rate    # rad/s of the housing, 3 per sample
