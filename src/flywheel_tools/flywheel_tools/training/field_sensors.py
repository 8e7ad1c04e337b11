"""What a logger or a phone makes of a drive: at any rate, askew, biased and rattling, and perhaps with no gyroscope."""

import math
from dataclasses import replace

import numpy as np
from scipy import signal
from scipy.spatial.transform import Rotation

from flywheel_control.imu.resampling import resample
from flywheel_control.inference.modes import Mode
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_tools.training.random_drives import SensedDrive

_WITHOUT_GYROSCOPE, _WITHOUT_GRAVITY, _UNCALIBRATED = 0.35, 0.1, 0.3  # fractions of the loggers


def field_recording(drive: Drive, rng: np.random.Generator) -> SensedDrive:
    """Its true modes are those that this logger can tell."""
    motion, modes = drive.motion.copy(), drive.mode.copy()
    if rng.random() < _WITHOUT_GRAVITY:  # the logger has taken it out, and the reader has put 1 g back
        motion[:, 0] = np.gradient(drive.speed, STEP) + _low_pass(motion[:, 0], 20) - _low_pass(motion[:, 0], 2)
        motion[:, 2] += GRAVITY - _low_pass(motion[:, 2], 0.1)
    motion = _on_mount(motion, rng)

    rate_hz = _log_uniform(rng, 17, 200) if rng.random() < 0.85 else _log_uniform(rng, 250, 1000)
    jitter = rng.uniform(0, 0.3)
    times = np.cumsum(rng.uniform(1 - jitter, 1 + jitter, round(drive.duration * rate_hz))) / rate_hz
    motion = _low_pass(motion, _log_uniform(rng, 15, 200))  # whatever the rate, so that much of it aliases
    samples = np.stack([np.interp(times, drive.time, channel) for channel in motion.T], axis=1)
    samples += _vibration(times, np.interp(times, drive.time, drive.speed), rng)
    rate_bias = rng.normal(0, 0.025 if rng.random() < _UNCALIBRATED else 0.002, 3).clip(-0.045, 0.045)
    samples = samples * rng.normal(1, np.repeat([0.02, 0.01], 3)) + np.append(rng.normal(0, 0.15, 3), rate_bias)
    if rng.random() < _WITHOUT_GYROSCOPE:
        samples[:, 3:] = 0
        modes[(modes == Mode.TURN) | (modes == Mode.RAMP)] = Mode.CRUISE
    within = times < drive.duration
    even = resample((times[within] * NS_PER_S).astype(np.int64), samples[within])
    return SensedDrive(replace(drive, mode=modes), even.stamps_ns, even.samples)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _low_pass(values: Array, hertz: float) -> Array:
    return values[0] + signal.lfilter(*signal.butter(1, hertz, fs=1 / STEP), values - values[0], axis=0)


def _on_mount(motion: Array, rng: np.random.Generator) -> Array:
    """Tilted by a few degrees, on a bracket that rings."""
    frequency, damping = 2 * math.pi * _log_uniform(rng, 9, 120), rng.uniform(0.15, 0.6)
    bracket = signal.bilinear([frequency**2], [1, 2 * damping * frequency, frequency**2], 1 / STEP)
    motion = motion[0] + signal.lfilter(*bracket, motion - motion[0], axis=0)
    mount = Rotation.from_rotvec(rng.normal(0, math.radians(rng.uniform(0.5, 5)), 3)).as_matrix()
    return motion @ np.kron(np.eye(2), mount)


def _vibration(times: Array, speeds: Array, rng: np.random.Generator) -> Array:
    """The engine's hum, and a rattle that comes and goes and grows with the speed."""
    force = _log_uniform(rng, 0.05, 0.8) if rng.random() < 0.8 else _log_uniform(rng, 0.8, 4)
    rate = min(force * _log_uniform(rng, 0.01, 0.2), 0.1)
    sizes = np.repeat([force, rate], 3) * rng.uniform([0.4, 0.4, 0.7, 0.3, 0.5, 0.1], [1, 1, 1.2, 1.2, 1.2, 0.4])
    knots = np.arange(0, times[-1] + 1)
    engine_turns = np.cumsum(rng.uniform(22, 110) * rng.uniform(0.8, 1.2, len(knots)))
    engine_phase = 2 * math.pi * np.interp(times, knots, engine_turns)
    hum = np.sin(engine_phase[:, None] + rng.uniform(0, 2 * math.pi, 6)) * rng.random()
    unrest = np.interp(times, knots, rng.lognormal(0, 0.45, len(knots))) * np.sqrt(0.15 + np.minimum(speeds / 15, 1))
    return sizes * (hum + unrest[:, None] * rng.standard_normal((len(times), 6)))
