"""The BearingStatus of some of the loop's samples."""

import math

import numpy as np

from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.sample_summary import summarise
from flywheel_control.core.supervisor import State
from flywheel_control.link.frames import SPIN_PERMIT
from flywheel_control.machine.axes import AXIAL_CHANNEL
from flywheel_control.machine.rig import Rig
from flywheel_control.nodes.cdr import Writer
from flywheel_control.records import Array
from flywheel_msgs.msg import BearingStatus

_SPEED_FAULT = 1 << Fault.SPEED_SIGNAL


class StatusWriter(Writer):
    def __init__(self, rig: Rig) -> None:
        self._rig, self.stamp_ns, self.fallback = rig, 0, True
        self._centre, self._bias = np.array(rig.displacement_sensor.centre_m, float), np.array(rig.bias, float)
        super().__init__(
            BearingStatus,
            state_name=State.LANDED.label,
            fallback=self.fallback,
            permitted_speed=math.nan,  # not in the samples, so a black box's bag lacks it
            offset_limit=rig.offset_limit_m,
            clearance=(rig.radial_clearance, rig.clearances[AXIAL_CHANNEL]),
            sensor_centre=self._centre.tolist(),
        )

    def describe(self, samples: Array) -> None:
        """Set all that the samples themselves tell."""
        newest, rig = samples[-1], self._rig
        displacement, peak_current, square_current = summarise(samples, self._centre, self._bias)
        state, speed, latched = int(newest["state"]), float(newest["speed"]), int(newest["latched_faults"])
        self.stamp_ns, self.fallback = int(newest["frame"]["time_ns"]), bool(newest["fallback"])
        self.set(
            state=state,
            state_name=State(state).label,
            spin_permit=int(newest["command"]["flag_bits"]) & SPIN_PERMIT,
            faults=labels(latched) if latched else (),
            rotor_speed=speed,
            stored_energy=math.nan if latched & _SPEED_FAULT else rig.rotor.polar_inertia_kg_m2 * speed**2 / 2,
            offset=displacement,
            peak_current=peak_current,
            loss=rig.amplifier.coil_resistance_ohm * square_current,
            gains=newest["gains"].ravel().tolist(),
            fallback=self.fallback,
            feedforward=int(newest["source"]),
            feedforward_gain=newest["feedforward_gain"].tolist(),
        )
