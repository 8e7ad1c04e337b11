"""The names of a run's signals. Each ends in its unit, and is a valid name in Python and in MATLAB."""

from flywheel_control.machine.axes import CHANNELS


def _per_channel(quantity: str, unit: str) -> tuple[str, ...]:
    return tuple(f"{quantity}_{channel.replace(' ', '_')}_{unit}" for channel in CHANNELS)


def _motion(prefix: str, directions: tuple[str, ...], turns: tuple[str, ...]) -> tuple[str, ...]:
    forces = (f"{prefix}specific_force_{direction}_m_s2" for direction in directions)
    return *forces, *(f"{prefix}angular_rate_{turn}_rad_s" for turn in turns)


# Every table of signals begins with these two.
TIME = "time_s"
RECORDED = "recorded"  # true for what a bag holds, and false for what the simulator worked out
THINNED = "thinned"  # of a compact bag: the row is a peak, and the samples round it were not kept

# In the order of the channels.
DISPLACEMENT = _per_channel("displacement", "m")  # true, at the bearings
MEASURED = _per_channel("measured_displacement", "m")  # as the sensors read it
COMMAND = _per_channel("command", "a")
CURRENT = _per_channel("current", "a")
FORCE = _per_channel("force", "n")
VOLTAGE = _per_channel("voltage", "v")

SPEED, ANGLE, ENERGY, LOSS = "rotor_speed_rpm", "rotor_angle_rad", "stored_energy_j", "loss_w"
CONTACT, LIFT_OFF = "contact", "lift_off"

# In the order of a flattened array of gains.
GAINS = (
    *("radial_p_n_per_m", "radial_d_n_s_per_m", "axial_p_n_per_m", "axial_d_n_s_per_m"),
    *("tilt_p_n_m_per_rad", "tilt_d_n_m_s_per_rad"),
)
FALLBACK, FEEDFORWARD, STATE = "fallback", "feedforward_source", "state"

MOTION = _motion("", ("forward", "left", "up"), ("roll", "pitch", "yaw"))  # of the vehicle
HOUSING_MOTION = _motion("housing_", ("x", "y", "z"), ("x", "y", "z"))  # as the housing's sensors read it
MODE, TRUE_MODE, VEHICLE_SPEED = "detected_mode", "true_mode", "vehicle_speed_m_s"
