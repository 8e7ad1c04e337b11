# The simulator's truth, for plots and scoring. No onboard node reads it.
std_msgs/Header header

float32[3] specific_force  # m/s^2 at the housing, in body axes
float32[3] angular_rate    # rad/s, in body axes
float32 speed              # m/s
uint8 mode                 # a DrivingMode constant
float32 offset             # m, the rotor's largest displacement since the previous message
