"""Names for the indices of our arrays."""

# The rotor's axes: translation along x, y and z, where z is the shaft, and tilt about x and y.
AXIS_COUNT, TRANSLATION_COUNT = 5, 3
X, Y, Z, TILT_X, TILT_Y = range(AXIS_COUNT)
MIRRORED_AXES = (1.0, -1.0, 1.0, -1.0, 1.0)  # their signs in the mirror image, which spins backwards

# Axes that share their gains. Gains are an array [group, P or D].
GROUPS = ("radial", "axial", "tilt")
GROUP_COUNT = len(GROUPS)
RADIAL, AXIAL, TILT = range(GROUP_COUNT)
GROUP_OF_AXIS = (RADIAL, RADIAL, AXIAL, TILT, TILT)
FIRST_AXIS, LAST_AXIS = (X, Z, TILT_X), (Y, Z, TILT_Y)  # of each group
P, D = range(2)
GAINS_SHAPE = (GROUP_COUNT, 2)
GAIN_NAMES = tuple(f"{group}_{term}" for group in GROUPS for term in "pd")

# A channel is one displacement sensor and one coil. They are in the bench link's order.
CHANNELS = ("upper x", "upper y", "lower x", "lower y", "axial")
CHANNEL_COUNT, RADIAL_CHANNEL_COUNT = len(CHANNELS), 4
UPPER_X, UPPER_Y, LOWER_X, LOWER_Y, AXIAL_CHANNEL = range(CHANNEL_COUNT)
AXIS_OF_CHANNEL = (X, Y, X, Y, Z)
MIRRORED_CHANNELS = (1.0, -1.0, 1.0, -1.0, 1.0)
OTHER_PLANE = (LOWER_X, LOWER_Y, UPPER_X, UPPER_Y, AXIAL_CHANNEL)
OTHER_DIRECTION = (UPPER_Y, UPPER_X, LOWER_Y, LOWER_X, AXIAL_CHANNEL)

BEARING_COUNT = 3
UPPER_BEARING, LOWER_BEARING, AXIAL_BEARING = range(BEARING_COUNT)
FIRST_CHANNEL = (UPPER_X, LOWER_X, AXIAL_CHANNEL)  # of each bearing

# A set of channels is an integer with one bit for each.
RADIAL_BITS, AXIAL_BIT = 0b01111, 0b10000
