"""The baseline for the classifier: a threshold for each mode, in the network's place.

It has the same attitude filter, validated speed and debouncer, and is tuned on the same kinds of simulated drive.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from flywheel_control.inference import mode_features as channels
from flywheel_control.inference.classifier import Debouncer
from flywheel_control.inference.mode_features import CLASSIFIER_PERIOD_NS, FeatureFilters, vehicle_motion
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.window import is_due
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.training.classifier_examples import field_case, paper_case
from flywheel_tools.training.classifier_score import ClassifierScore
from flywheel_tools.training.field_sensors import field_speeds

_TUNING_DRIVES = 25  # like the paper's; twice as many are of any car and logger
_USUAL_SPEED = 5.0  # m/s, over a bump


class Thresholds(NamedTuple):
    """Levels are in SI units, and lengths in samples of the 200 Hz stream."""

    bump: float = 1.3
    bump_smoothing: float = 16
    bump_window: float = 30
    bump_speed_exponent: float = 0.2
    turn: float = 0.1
    turn_smoothing: float = 12
    ramp: float = 0.085
    ramp_smoothing: float = 12
    brake: float = 4.0
    brake_smoothing: float = 24

    def detect(self, stamps_ns: Array, samples: Array, speeds: Array | None) -> tuple[Array, Array]:
        return self.modes(stamps_ns, vehicle_motion(FeatureFilters(), samples, speeds))

    def modes(self, stamps_ns: Array, motion: Array) -> tuple[Array, Array]:
        """Where several are exceeded, the briefer event wins, as in the modes' definition."""
        modes = np.full(len(motion), Mode.CRUISE)
        modes[np.abs(_mean(motion[:, channels.SIGNIFICANT_SLOPE], self.ramp_smoothing)) > self.ramp] = Mode.RAMP
        modes[np.abs(_mean(motion[:, channels.YAW_RATE], self.turn_smoothing)) > self.turn] = Mode.TURN
        modes[bump_strength(motion, self.bump_smoothing, self.bump_window, self.bump_speed_exponent) > self.bump] = (
            Mode.BUMP
        )
        modes[_mean(motion[:, channels.FORWARD], self.brake_smoothing) < -self.brake] = Mode.BRAKE
        due = is_due(stamps_ns, CLASSIFIER_PERIOD_NS)
        return stamps_ns[due], Debouncer().add_all(np.eye(len(Mode))[modes[due]])


def bump_strength(motion: Array, smoothing: float, window: float, speed_exponent: float) -> Array:
    """The RMS of the smoothed vertical acceleration, scaled by the speed where there is one."""
    speeds = np.maximum(np.abs(np.nan_to_num(motion[:, channels.SPEED], nan=_USUAL_SPEED)), 1)
    square = _mean(_mean(motion[:, channels.VERTICAL], smoothing) ** 2, window)
    return np.sqrt(square) / (speeds / _USUAL_SPEED) ** speed_exponent


def tuned_thresholds(rig: Rig) -> Thresholds:
    """A pattern search for the most events named, half of the credit for being in time, less the false ones."""
    cases = [
        *(paper_case(rig, 0, index, held_out=False) for index in range(_TUNING_DRIVES)),
        *(field_case(rig, 0, index, held_out=False) for index in range(2 * _TUNING_DRIVES)),
    ]
    motions = [vehicle_motion(FeatureFilters(), case.samples, field_speeds(case)) for case in cases]

    def merit(thresholds: Thresholds) -> float:
        score = ClassifierScore()
        for case, motion in zip(cases, motions, strict=True):
            stamps_ns, modes = thresholds.modes(case.stamps_ns, motion)
            score.add(case.drive, stamps_ns / NS_PER_S, modes)
        summary = score.summary()
        return (summary["named_in_time"] + summary["named_at_all"]) / 2 - score.false_events

    best = Thresholds()
    best_merit = merit(best)
    for fraction in (1, 0.5):
        for name in Thresholds._fields:
            step = (1.8 if "_" in name else 1.2) ** fraction  # a level matters more than a length
            for factor in (step, 1 / step):
                while (new_merit := merit(new := best._replace(**{name: getattr(best, name) * factor}))) > best_merit:
                    best, best_merit = new, new_merit
    return best


def _mean(values: Array, length: float) -> Array:
    """Over the newest samples."""
    count = max(round(length), 1)
    return lfilter(np.full(count, 1 / count), 1, values)
