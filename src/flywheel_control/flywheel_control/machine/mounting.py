"""Where an IMU's axes point in the vehicle."""

import numpy as np

from flywheel_control.records import Array

BODY_AXES = "forward,left,up"

_DIRECTIONS = {
    **{"forward": (1, 0, 0), "left": (0, 1, 0), "up": (0, 0, 1)},
    **{"back": (-1, 0, 0), "backward": (-1, 0, 0), "right": (0, -1, 0), "down": (0, 0, -1)},
}


def direction_name(vector: Array) -> str:
    """Of the nearest direction in body axes."""
    return max(_DIRECTIONS, key=lambda name: float(vector @ _DIRECTIONS[name]))


def body_from_sensor(axes: str) -> Array:
    """The matrix that turns a sample into body axes, from where the sensor's x, y and z point."""
    names = axes.lower().replace(",", " ").replace(";", " ").split()
    if len(names) != 3 or not set(names) <= _DIRECTIONS.keys():
        raise ValueError(
            f"expected three of forward, back, left, right, up and down, such as {BODY_AXES}; found {axes!r}"
        )
    rotation = np.array([_DIRECTIONS[name] for name in names], float).T
    if round(np.linalg.det(rotation)) != 1:
        raise ValueError(f"expected three right-handed axes at right angles, found {axes!r}")
    return np.kron(np.eye(2), rotation)
