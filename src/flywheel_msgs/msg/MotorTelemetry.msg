# What the motor-generator's inverter knows, at 1 Hz or faster.
std_msgs/Header header
float32 water_outlet  # degrees C
float32 ambient       # degrees C
float32 current_d     # A, measured
float32 current_q
float32 voltage_d     # V
float32 voltage_q
float32 speed         # rad/s
float32 torque        # N m
