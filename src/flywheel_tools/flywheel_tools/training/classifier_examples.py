"""The windows that the classifier is trained on, with their true modes."""

from dataclasses import replace

import numpy as np

from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_tools.training.field_drives import field_drive
from flywheel_tools.training.field_sensors import field_recording, field_speeds
from flywheel_tools.training.random_drives import (
    LOGGER_STREAM,
    WINDOW_STREAM,
    SensedDrive,
    random_drive,
    with_sensor_faults,
)

_DRIVE_DURATION = 60.0  # s
_PAPER_STREAM, _FIELD_STREAM = 0, 3
_CLIP_TIME = (2.0, 12.0)  # s

# Windows this soon (s) after a change of mode are not trained on: the IMU has hardly seen the change. Through a
# logger's rattle that takes longer, and a network that has to guess names every jolt.
_ONSET_TIME = {Mode.CRUISE: 0.1, Mode.BUMP: 0.13, Mode.TURN: 0.02, Mode.RAMP: 0.02, Mode.BRAKE: 0.02}
_FIELD_ONSET_TIME = {Mode.CRUISE: 0.3, Mode.BUMP: 0.3, Mode.TURN: 0.1, Mode.RAMP: 0.1, Mode.BRAKE: 0.2}
# Nor is a logger's cruise while the body bounces from a bump, or from the foot of a ramp that it has no gyroscope to
# see. A real bump is little else than that bounce.
_BOUNCE_TIME = 0.8  # s
# Windows this near a change are the hard ones. Of the others, a fraction is enough.
_NEAR_CHANGE = 0.6  # s
_FRACTION_OF_EASY, _FRACTION_OF_FIELD = 0.35, 0.3
_FOOT_OF_RAMP_COPIES = 6  # its first jolt is much like a bump's


def paper_case(rig: Rig, seed: int, index: int, *, held_out: bool) -> SensedDrive:
    return random_drive(rig, (seed, _PAPER_STREAM, index), _DRIVE_DURATION, 0, held_out=held_out)


def field_case(rig: Rig, seed: int, index: int, *, held_out: bool) -> SensedDrive:
    return field_recording(_field_drive(rig, seed, index, held_out=held_out))


def _field_drive(rig: Rig, seed: int, index: int, *, held_out: bool) -> Drive:
    return field_drive(rig, (seed, _FIELD_STREAM, index), _DRIVE_DURATION, held_out=held_out)


def paper_examples(rig: Rig, seed: int, index: int) -> tuple[Array, Array]:
    sensed = paper_case(rig, seed, index, held_out=False)
    sensed = replace(sensed, samples=with_sensor_faults(sensed.samples, sensed.drive.rng(LOGGER_STREAM)))
    rng = sensed.drive.rng(WINDOW_STREAM)
    times, features, modes = _windows(sensed, rng, in_clips=index % 3 == 0)
    since, until = _from_changes(times, modes)
    seen = since >= np.array([_ONSET_TIME[mode] for mode in Mode])[modes]
    kept = seen & ((np.minimum(since, until) < _NEAR_CHANGE) | (rng.random(len(times)) < _FRACTION_OF_EASY))
    coming = modes[np.minimum(np.searchsorted(times, times + _NEAR_CHANGE), len(times) - 1)]
    copies = np.where((modes == Mode.CRUISE) & (coming == Mode.RAMP), _FOOT_OF_RAMP_COPIES, 1)
    chosen = np.repeat(np.arange(len(times)), kept * copies)
    return features[chosen], modes[chosen]


def field_examples(rig: Rig, seed: int, index: int) -> tuple[Array, Array]:
    drive = _field_drive(rig, seed, index, held_out=False)
    recording, rng = field_recording(drive), drive.rng(WINDOW_STREAM)
    times, features, modes = _windows(recording, rng, in_clips=index % 2 == 0)
    seen = _from_changes(times, modes)[0] >= np.array([_FIELD_ONSET_TIME[mode] for mode in Mode])[modes]
    after_bump = times - np.maximum.accumulate(np.where(modes == Mode.BUMP, times, -np.inf)) < _BOUNCE_TIME
    is_ramp = drive.mode[(times / STEP).astype(int)] == Mode.RAMP
    at_hidden_ramp = (np.minimum(*_from_changes(times, is_ramp)) < _BOUNCE_TIME) & (Mode.RAMP not in modes)
    bouncing = (modes == Mode.CRUISE) & (after_bump | at_hidden_ramp)
    kept = seen & ~bouncing & (rng.random(len(times)) < np.where(after_bump, 2, 1) * _FRACTION_OF_FIELD)
    return features[kept], modes[kept]


def _windows(sensed: SensedDrive, rng: np.random.Generator, *, in_clips: bool) -> tuple[Array, Array, Array]:
    """Times, features and modes. In clips the filters start afresh, since a recording may start at any moment."""
    stamps_ns = sensed.stamps_ns
    modes = sensed.drive.mode[(stamps_ns / NS_PER_S / STEP).astype(int)]
    starts = np.cumsum(rng.uniform(*_CLIP_TIME, 50 * in_clips) / IMU_PERIOD).astype(int)
    starts = starts[starts < len(modes)]
    starts = starts[modes[starts] != Mode.RAMP]  # nothing would tell that slope from a tilted mount
    split = (np.split(series, starts) for series in (stamps_ns, sensed.samples, field_speeds(sensed)))
    clips = [FeatureStream().add(*clip) for clip in zip(*split, strict=True)]
    due_ns, features, _ = (np.concatenate(parts) for parts in zip(*clips, strict=True))
    return due_ns / NS_PER_S, features, modes[np.searchsorted(stamps_ns, due_ns)]


def _from_changes(times: Array, modes: Array) -> tuple[Array, Array]:
    """The time since the last change of mode, and until the next."""
    changes = np.concatenate([[-np.inf], times[1:][np.diff(modes) != 0], [np.inf]])
    following = np.searchsorted(changes, times, side="right")
    return times - changes[following - 1], changes[following] - times
