"""What loggers call their columns and fields. Patterns are regular expressions in lower case."""

# A name is split into words, and one of them has to match.
WORDS = {
    "accel": r"a|acc|acce?l\w*|acel\w*|gf|gforce",
    "gyro": r"g|w|gyr\w*|giro\w*|angular|angvel|rotation_?rate|omega|rate",
    "time": r"t|time\w*|\w*stamp|ts|\w*time|elapsed|epoch|secs?|seconds|millis|micros|zeit|tiempo|temps",
    "speed": r"speed|spd|velocity|vel|vss|sog|geschwindigkeit|velocidade?|vitesse",
    "other sensor": r"mag\w*|m|b|cov\w*|orientation|quat\w*|gravity|grav|bias|pos\w*|angle|euler|vel|std",
    "other speed": r"engine|motor|rotor|wind|angular|vert\w*|yaw|acc\w*|max|min",
    # The only other words that a speed may have, if it is to be taken for the vehicle's unasked.
    "vehicle": r"vx?|veh|vehicle|car|ground|over|road|gps|gnss|location|obd|ecu|can|bus|odom\w*|wheels?|drive|"
    r"front|rear|left|right|[fr][lr]|[lr][fr]|forward|fwd|long|longitudinal|horizontal|2d|3d|corr|calc|"
    r"calculated|avg|field|value|data|\d*",
}
# All of a name's words, with spaces between them.
NAMES = {
    "counter": r"(packet ?|sample ?)?counter",
    "instance": r"i|imu|instance|(device|sensor|imu) ?(id|name)",  # which of several IMUs a row is from
    "twist": r".*twist linear",  # ROS, whose x is forward
    "ticks": r"sample ?time ?fine",  # Xsens
}
# Words that stand for x, y and z.
AXIS_WORDS = {"accel": ("longitudinal|long?|inline", "lateral|lat", "vertical|vert?"), "gyro": ("roll", "pitch", "yaw")}
# Without spaces.
UNIT_SPELLINGS = {
    "m/s2": r"m[/_p]?s(ec)?[\^*_]*[-⁻]?[2²�]|m/s/s|mss|m[·*.]s\^?[-⁻][2²]|m_?per_?s2",
    "g": r"g|gs|g's|gforce",
    "mg": r"mg|millig",
    "rad/s": r"rad(ians?)?([/_p·*.]|_?per_?)?s(ec)?(\^?[-⁻][1¹])?",
    "deg/s": r"(deg(rees?)?|°|º|�)([/_p·*.]|_?per_?)?s(ec)?(\^?[-⁻][1¹])?|dps",
    "m/s": r"m(et(er|re)s?)?([/_p]|_?per_?)s(ec(ond)?)?|m[·*.]?s\^?[-⁻][1¹]",
    "km/h": r"km([/_p]|_?per_?)?h(r|our)?|kph|km[·*.]?h\^?[-⁻][1¹]",
    "mph": r"mph|mi(les)?([/_]|_?per_?)h(r|our)?",
    "knots": r"kn|kts?|knots?",
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis(econds?)?",
    "us": r"[uµμ�]s|usecs?|micros(econds?)?",
    "ns": r"ns|nsecs?|nanos(ecs?|econds?)?",
    "": r"-|unix(time)?|epoch|utc|hhmmss[.s]*",  # in a unit's place, but leaves it open
}
FRACTION = r"(n|nano|u|micro)sec(ond)?s?$"  # the second column of a time in two
# What --columns may name.
COLUMNS_OPTION = {"time", "sec", "nanosec", "ax", "ay", "az", "gx", "gy", "gz", "speed"}
# `ros2 topic echo --csv` writes a sensor_msgs/Imu without a header.
ECHOED_IMU = ["sec", "nanosec", *"-" * 14, "gx", "gy", "gz", *"-" * 9, "ax", "ay", "az", *"-" * 9]
