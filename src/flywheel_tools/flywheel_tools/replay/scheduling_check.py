"""Works out a bag's modes and gains again from its imu/data and speeds, and compares them with the recorded ones."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.imu.resampling import IMU_PERIOD_NS, unbroken_runs
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.mode_features import CLASSIFIER_WINDOW
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.scheduler import SCHEDULER_WINDOW, GainScheduler
from flywheel_control.inference.window import is_due
from flywheel_control.machine.axes import GAIN_NAMES
from flywheel_control.machine.rig import Rig
from flywheel_control.recording.message_fields import (
    SAMPLED_SPEED_TOPIC,
    imu_values,
    requested_gains,
    speed_reading,
    to_ns,
    validated_speed,
)
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.replay.findings import Finding, keep_by_stamp

# The networks work in float32, and sum in another order in a batch or on another processor.
_PROBABILITY_ROUNDING, _GAIN_ROUNDING = 1e-3, 1e-3
_SPEED_ROUNDING = 1e-3  # m/s
_HELD_BACK = 1000  # IMU samples, until the outputs for them have surely been read
_NEVER = 2**63  # as a count of samples


class SchedulingCheck:
    def __init__(self, rig: Rig, models: Path, *, has_speeds: bool) -> None:
        """`has_speeds`: whether the bag holds the vehicle's speed as the classifier took it with each sample."""
        self.modes, self.gains = Finding(" in probability"), Finding(" of their size")
        self.top_speed: float | None = None
        self._classifier, self._scheduler = ModeClassifier(models), GainScheduler(models)
        self._debouncer = self._classifier.new_debouncer()
        self._mismatch = self._scheduler.mismatch(rig)
        self._imu: deque[tuple[int, tuple[float, ...]]] = deque()
        self._has_speeds, self._lacks_speeds = has_speeds, False
        self._speeds: dict[int, Any] = {}
        self._recorded_modes: dict[int, Any] = {}
        self._recorded_gains: dict[int, Any] = {}
        self._origin_ns: int | None = None
        self._whole_from = 0  # the count of samples at which the classifier's window holds what the recorded one did

    def add_imu(self, message: Any) -> None:
        self._imu.append((to_ns(message.header.stamp), imu_values(message)))
        if len(self._imu) > 2 * _HELD_BACK:
            self._take_second()

    def add_speed(self, message: Any) -> None:
        keep_by_stamp(self._speeds, message)

    def add_mode(self, message: Any) -> None:
        if not (self._has_speeds or np.isnan(validated_speed(message))):
            self._lacks_speeds, self.modes.note = True, f"The bag lacks {SAMPLED_SPEED_TOPIC}."
        if hasattr(message, "filter_state") and not self._lacks_speeds:  # since 0.3.0
            keep_by_stamp(self._recorded_modes, message)

    def add_gains(self, message: Any) -> None:
        self.top_speed = max(self.top_speed or 0.0, message.rotor_speed)
        if hasattr(message, "unbroken_samples"):
            keep_by_stamp(self._recorded_gains, message)

    def finish(self) -> None:
        while self._imu:
            self._take_second()

    def _take_second(self) -> None:
        """Up to the next whole second, at which the classifier has published its filters."""
        taken = [self._imu.popleft()]
        while self._imu and not is_due(taken[-1][0], NS_PER_S) and len(taken) < _HELD_BACK:
            taken.append(self._imu.popleft())
        stamps_ns, samples = (np.array(column) for column in zip(*taken, strict=True))
        self._origin_ns = taken[0][0] if self._origin_ns is None else self._origin_ns
        sampled = [self._speeds.pop(stamp_ns, None) for stamp_ns in stamps_ns.tolist()]
        speeds = np.array([speed_reading(each)[1] if each else np.nan for each in sampled])
        # For the classifier, a sample whose speed the bag has lost is a lost sample.
        whole = np.flatnonzero([each is not None or not self._has_speeds for each in sampled])
        for rows in (whole[run] for run in unbroken_runs(stamps_ns[whole])):
            self._check_modes(stamps_ns[rows], samples[rows], speeds[rows], self._origin_ns)
        for run in unbroken_runs(stamps_ns):
            self._check_gains(stamps_ns[run], samples[run], self._origin_ns)

    def _check_modes(self, stamps_ns: Array, samples: Array, speeds: Array, origin_ns: int) -> None:
        stream = self._classifier.features
        if stream.is_rewound_by(int(stamps_ns[0])):
            self._debouncer, self._whole_from = self._classifier.new_debouncer(), 0
        due_ns, _, all_probabilities, validated = self._classifier.add(stamps_ns, samples, speeds)
        counts = stream.filter_state[0] - (stamps_ns[-1] - due_ns) // IMU_PERIOD_NS
        for stamp_ns, count, probabilities, speed in zip(
            due_ns.tolist(), counts, all_probabilities, validated, strict=True
        ):
            recorded = self._recorded_modes.pop(stamp_ns, None)
            if recorded is None or (recorded.samples == count >= self._whole_from):
                mode = self._debouncer.add(probabilities.tolist())
                self._compare_mode(stamp_ns - origin_ns, mode, probabilities, recorded)
                self._compare_speed(stamp_ns - origin_ns, speed, recorded)
                continue
            # The node has seen other samples than the bag holds. Follow it, and join in from its next state.
            self.modes.skipped += 1
            self._debouncer.add(list(recorded.probabilities))
            self._debouncer.mode = Mode(recorded.mode % len(Mode))
            if recorded.samples != count:
                self._whole_from = _NEVER
            is_usable = len(recorded.filter_state) == len(stream.filter_state) and stamp_ns == stamps_ns[-1]
            if is_usable and self._whole_from == _NEVER:
                stream.filter_state, self._whole_from = recorded.filter_state, recorded.samples + CLASSIFIER_WINDOW

        for stamp_ns in self._recorded_modes.keys() & stamps_ns.tolist():
            del self._recorded_modes[stamp_ns]
            self.modes.differs(stamp_ns - origin_ns, "a mode was named, and now none is")

    def _compare_mode(self, elapsed_ns: int, mode: Mode, probabilities: Array, recorded: Any) -> None:
        if recorded is None:
            return
        differences = np.abs(probabilities - recorded.probabilities)
        self.modes.count(differences)
        if mode != recorded.mode:
            self.modes.differs(elapsed_ns, f"the mode was {recorded.name}, and is now {mode.label}")
            self.modes.note = self.modes.note or (
                f"The first other mode, at {elapsed_ns / NS_PER_S:.2f} s, is {mode.label} for {recorded.name}."
            )
        elif not differences.max() <= _PROBABILITY_ROUNDING:
            worst = Mode(int(differences.argmax()))
            was, now = recorded.probabilities[worst], probabilities[worst]
            self.modes.differs(elapsed_ns, f"the probability of {worst.label} was {was:.4f}, and is now {now:.4f}")

    def _compare_speed(self, elapsed_ns: int, speed: float, recorded: Any) -> None:
        if recorded and not np.isclose(was := validated_speed(recorded), speed, 0, _SPEED_ROUNDING, equal_nan=True):
            self.modes.differs(elapsed_ns, f"the validated speed was {was:.3f} m/s, and is now {speed:.3f}")

    def _check_gains(self, stamps_ns: Array, samples: Array, origin_ns: int) -> None:
        """On the recorded mode and speeds, so that a difference here is the scheduler's own."""
        recorded = [self._recorded_gains.pop(stamp_ns, None) for stamp_ns in stamps_ns.tolist()]
        modes = np.array([each.mode % len(Mode) if each else 0 for each in recorded])
        speeds = np.array([each.rotor_speed if each else 0.0 for each in recorded])
        vehicle_speeds = np.array([validated_speed(each) for each in recorded])
        due, all_gains = self._scheduler.add(stamps_ns, samples, modes, speeds, vehicle_speeds)
        unbroken = self._scheduler.window.unbroken - (len(samples) - 1 - due)
        for index in set(range(len(samples))) - set(due.tolist()):
            if recorded[index] and self._scheduler.window.unbroken - (len(samples) - 1 - index) >= SCHEDULER_WINDOW:
                self.gains.differs(stamps_ns[index] - origin_ns, "gains were scheduled, and now none are")
        for index, gains, count in zip(due, all_gains, unbroken, strict=True):
            if (message := recorded[index]) is None:
                continue
            if self._mismatch:
                self.gains.differs(
                    stamps_ns[index] - origin_ns, "gains were scheduled, but the model is for another rig"
                )
            elif min(count, message.unbroken_samples) < SCHEDULER_WINDOW:
                self.gains.skipped += 1
            else:
                self._compare_gains(stamps_ns[index] - origin_ns, gains, requested_gains(message))

    def _compare_gains(self, elapsed_ns: int, gains: Array, recorded: Array) -> None:
        gains, recorded = gains.reshape(len(Source), -1), recorded.reshape(len(Source), -1)
        differences = np.nan_to_num(np.abs(recorded / gains - 1), nan=1, posinf=1)
        self.gains.count(differences)
        if differences.max() > _GAIN_ROUNDING:
            source, gain = np.unravel_index(differences.argmax(), differences.shape)
            self.gains.differs(
                elapsed_ns,
                f"{GAIN_NAMES[gain]} for feedforward '{Source(int(source)).label}' was {recorded[source, gain]:.5g}, "
                f"and is now {gains[source, gain]:.5g}",
            )
