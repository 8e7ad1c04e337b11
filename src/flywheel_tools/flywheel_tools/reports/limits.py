"""The limits against which a run's report shows displacement, force, voltage and current."""

from typing import NamedTuple

import numpy as np

from flywheel_control.core.bearing_force import differential_force
from flywheel_control.machine.axes import BEARING_COUNT, FIRST_CHANNEL
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import MICROMETRE


class Limited(NamedTuple):
    unit: str
    size: float  # of that unit, in SI
    limits: Array  # in that unit, of each bearing that the machine has


def limited_quantities(rig: Rig) -> dict[str, Limited]:
    """By their names in `Curves`."""
    channels = FIRST_CHANNEL[: BEARING_COUNT - (rig.axial is None)]
    each = np.ones(len(channels))
    return {
        "displacement": Limited("µm", MICROMETRE, each * rig.offset_limit_m / MICROMETRE),
        "force": Limited("N", 1.0, np.array([_largest_force(rig, channel) for channel in channels])),
        "voltage": Limited("V", 1.0, each * rig.amplifier.max_voltage_v),
        "current": Limited("A", 1.0, each * rig.amplifier.max_current_a),
    }


def _largest_force(rig: Rig, channel: int) -> float:
    """At the amplifier's largest current, with the rotor centred."""
    ki, bias, current = rig.ki[channel], rig.bias[channel], rig.amplifier.max_current_a
    return differential_force(ki, bias, rig.air_gaps[channel], 0.0, current) if bias else ki * current
