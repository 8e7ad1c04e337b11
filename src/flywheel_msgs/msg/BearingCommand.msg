# A block of one or more command frames of the bench link. The stamp is the bench time of the last one's sensor frame.
# Arrays hold sample after sample. Channels: upper x, upper y, lower x, lower y, axial.
std_msgs/Header header

uint32 ENABLE_AMPLIFIERS=1
uint32 SPIN_PERMIT=2

uint32[] sequence  # of its sensor frame
uint32[] flag_bits
float32[] current  # A, 5 per sample
