"""How hard a monitor may push the rotor."""

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

_LARGEST_CURRENT, _LARGEST_VOLTAGE = 0.08, 0.3  # of the amplifiers'


def largest_fraction(rig: Rig, frequency: Array) -> Array:
    """Of the bearings' force, that a probe at these frequencies (rad/s) may take."""
    amplifier = rig.amplifier
    full_voltage = frequency * amplifier.coil_inductance_h * amplifier.max_current_a
    return np.minimum(_LARGEST_CURRENT, _LARGEST_VOLTAGE * amplifier.max_voltage_v / full_voltage)
