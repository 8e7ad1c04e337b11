# A request for gains. The stamp is that of the newest IMU sample used.
std_msgs/Header header
Gains gains

# The scheduler's other inputs, for the record.
uint8 mode           # a DrivingMode constant
float32 rotor_speed  # rad/s
