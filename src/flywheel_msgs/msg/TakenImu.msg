# An IMU sample, as the bearing loop was given it.
float64[6] sample  # m/s^2, then rad/s
int64 stamp_ns
float64 age        # s, on arrival
