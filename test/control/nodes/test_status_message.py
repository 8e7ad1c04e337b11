"""What bearing/status tells of the loop's samples."""

import math

import numpy as np
import pytest
from rclpy.serialization import deserialize_message

from flywheel_control.core.faults import Fault
from flywheel_control.core.sample import Sample
from flywheel_control.nodes.status_message import StatusWriter
from flywheel_msgs.msg import BearingStatus
from support import RIG


def test_no_stored_energy_is_stated_while_the_speed_signal_has_failed():
    writer, samples = StatusWriter(RIG), np.zeros(3, Sample.dtype)
    samples["speed"], energy = 100.0, RIG.rotor.polar_inertia_kg_m2 * 100**2 / 2
    for faults, expected in (
        ([], energy),
        ([Fault.TOUCHDOWN, Fault.SPEED_SIGNAL], math.nan),
        ([Fault.TOUCHDOWN], energy),
    ):
        samples["latched_faults"] = sum(1 << fault for fault in faults)
        writer.describe(samples)
        status = deserialize_message(writer.serialized(0), BearingStatus)
        assert status.stored_energy == pytest.approx(expected, nan_ok=True)
        assert set(status.faults) == {fault.label for fault in faults}
