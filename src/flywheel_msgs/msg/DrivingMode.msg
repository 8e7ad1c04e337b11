# What the vehicle is doing. The stamp is that of the newest IMU sample used.
std_msgs/Header header

uint8 CRUISE=0  # anything else, ordinary acceleration and braking included
uint8 BUMP=1    # a wheel crossing an obstacle of 30 mm or more, and the body's response
uint8 TURN=2    # a yaw rate above 0.1 rad/s
uint8 RAMP=3    # a road slope beyond 5 degrees
uint8 BRAKE=4   # a deceleration above 4 m/s^2

uint8 mode                # debounced
string name               # the mode, in lower case
float32[5] probabilities  # the network's output before debouncing, indexed by mode

# For `flywheel replay`, to join in at any point of a recording.
uint64 samples          # that the filters have taken
float64[] filter_state  # once a second

# The vehicle's speed, if there is a fresh one that agrees with the IMU. The scheduler uses no other.
bool has_vehicle_speed
float32 vehicle_speed  # m/s, positive forward
