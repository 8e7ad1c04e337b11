"""The housing's motion from a recording, in bench time: the simulated rotor's stand-in for a scenario."""

import math

import numpy as np

from flywheel_control.imu.resampling import AT_REST
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.course import STEP, smooth_step
from flywheel_sim.driving.drive import Drive
from flywheel_sim.plant.trace import ROW_NS
from flywheel_sim.runs.lead_in import lead_in_time, starts_at_speed

STEP_NS = round(STEP * NS_PER_S)

_BRIDGE_TIME = 0.5  # s
_KEPT_ROWS = 50  # of the past, for the housing sensors' latency


class RecordedMotion:
    """The housing begins at rest, for as long as the rotor needs to lift off and reach its speed."""

    def __init__(self, rig: Rig, rotor_speed: float) -> None:
        self.series = np.tile(AT_REST, (math.ceil(lead_in_time(rig, rotor_speed) / STEP) + 1, 1))
        self.start_ns = 0  # the bench time of the first row
        rows, initial_speed = len(self.series), rotor_speed * starts_at_speed(rig, rotor_speed)
        self.lead_in = Drive(
            rows * STEP, 0, rotor_speed, self.series, np.zeros(rows), np.zeros(rows, np.uint8), initial_speed
        )

    @property
    def next_ns(self) -> int:
        """The bench time of the next row to be added."""
        return self.start_ns + len(self.series) * STEP_NS

    @property
    def known_until_ns(self) -> int:
        """How far a run can go, in whole rows of its trace."""
        return (self.next_ns - STEP_NS) // ROW_NS * ROW_NS

    def bridge_to(self, first: Array) -> None:
        """Lead gently to the first row after a gap, since a jump would be a shock that never happened."""
        steps = round(_BRIDGE_TIME / STEP) + -self.next_ns % ROW_NS // STEP_NS + 1
        fraction = smooth_step(np.linspace(0, 1, steps))[1:, None]
        self.extend(self.series[-1] + fraction * (first - self.series[-1]))

    def extend(self, rows: Array) -> None:
        self.series = np.concatenate([self.series, rows])

    def forget_past(self) -> None:
        """Once the run has caught up."""
        forgotten = max(len(self.series) - _KEPT_ROWS, 0)
        self.series, self.start_ns = self.series[forgotten:], self.start_ns + forgotten * STEP_NS
