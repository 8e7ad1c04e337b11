# A request for gains. The stamp is that of the newest IMU sample used.
std_msgs/Header header
Gains gains  # while there is no feedforward

# While feedforward comes from that source. Left at zero, each stands for `gains`.
Gains gains_with_imu
Gains gains_with_housing

# The scheduler's other inputs, for the record.
uint8 mode           # a DrivingMode constant
float32 rotor_speed  # rad/s
uint64 unbroken_samples  # of imu/data, since it last missed one
bool has_vehicle_speed
float32 vehicle_speed    # m/s, as DrivingMode gave it
