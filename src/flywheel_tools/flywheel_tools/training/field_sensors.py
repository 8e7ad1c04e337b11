"""What a logger or a phone makes of a drive: at any rate, askew, biased and rattling, and perhaps with no gyroscope."""

import math
from dataclasses import replace

import numpy as np
from scipy import signal
from scipy.spatial.transform import Rotation

from flywheel_control.imu.resampling import resample
from flywheel_control.inference.modes import Mode
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, KM_H, NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive
from flywheel_sim.driving.speed_sensor import SpeedSensor, read_speed
from flywheel_tools.training.random_drives import LOGGER_STREAM, SPEED_SIGNAL_STREAM, SensedDrive

# Fractions of the loggers. A cheap one is slow, uncalibrated and rattling, all at once.
_WITHOUT_GYROSCOPE, _WITHOUT_GRAVITY, _UNCALIBRATED, _CHEAP, _LOOSE = 0.5, 0.15, 0.25, 0.15, 0.5
_WITHOUT_SPEED, _WRONG_SPEED = 0.5, 0.3  # the second is of those that have one
_LARGEST_RATE_BIAS = np.array([0.12, 0.12, 0.045])  # rad/s; more in yaw could not be told from a turn


def field_recording(drive: Drive) -> SensedDrive:
    """Its true modes are those that this logger can tell."""
    motion, modes, rng = drive.motion.copy(), drive.mode.copy(), drive.rng(LOGGER_STREAM)
    if rng.random() < _WITHOUT_GRAVITY:  # the logger has taken it out, and the reader has put 1 g back
        motion[:, 0] = np.gradient(drive.speed, STEP) + _low_pass(motion[:, 0], 20) - _low_pass(motion[:, 0], 2)
        motion[:, 2] += GRAVITY - _low_pass(motion[:, 2], 0.1)
    motion = _on_mount(motion, rng)

    is_cheap = rng.random() < _CHEAP
    rate_hz = _log_uniform(rng, *((17, 30) if is_cheap else (17, 200) if rng.random() < 0.85 else (250, 1000)))
    jitter = rng.uniform(0, 0.3)
    times = np.cumsum(rng.uniform(1 - jitter, 1 + jitter, round(drive.duration * rate_hz))) / rate_hz
    motion = _low_pass(motion, _log_uniform(rng, 15, 200))  # whatever the rate, so that much of it aliases
    samples = np.stack([np.interp(times, drive.time, channel) for channel in motion.T], axis=1)
    samples += _vibration(times, np.interp(times, drive.time, drive.speed), rng, is_cheap=is_cheap)
    bias = rng.normal(0, np.repeat([0.5, 0.045] if is_cheap or rng.random() < _UNCALIBRATED else [0.15, 0.002], 3))
    bias[3:] = bias[3:].clip(-_LARGEST_RATE_BIAS, _LARGEST_RATE_BIAS)
    samples = samples * rng.normal(1, np.repeat([0.02, 0.01], 3)) + bias
    samples[:, 3:] += samples[:, 3:] @ rng.normal(0, 0.025 if is_cheap else 0.005, (3, 3))  # between the axes
    if not is_cheap and rng.random() < _WITHOUT_GYROSCOPE:
        samples[:, 3:] = 0
        modes[(modes == Mode.TURN) | (modes == Mode.RAMP)] = Mode.CRUISE
    within = times < drive.duration
    even = resample((times[within] * NS_PER_S).astype(np.int64), samples[within])
    return SensedDrive(replace(drive, mode=modes), even.stamps_ns, even.samples)


def field_speeds(sensed: SensedDrive) -> Array:
    """The speed at each sample: none, or from any wheel or satellite receiver, which may go wrong."""
    rng, stamps_ns = sensed.drive.rng(SPEED_SIGNAL_STREAM), sensed.stamps_ns
    if rng.random() < _WITHOUT_SPEED:
        return np.full(len(stamps_ns), np.nan)
    sensor = SpeedSensor(
        rate_hz=_log_uniform(rng, 2, 100),
        latency=_log_uniform(rng, 0.01, 0.25),
        resolution=_log_uniform(rng, 0.01, 1) * KM_H,
        scale_error=rng.normal(0, 0.02),
        dead_band=rng.uniform(0, 2) * KM_H,
    )
    speeds = read_speed(sensed.drive, sensor).at(stamps_ns)
    if rng.random() < _WRONG_SPEED:
        first = rng.integers(len(speeds)) if rng.random() < 0.5 else 0
        later = speeds[first:]
        speeds[first:] = (later / KM_H, later * KM_H, -later, np.nanmean(later), 0, np.nan)[rng.integers(6)]
    return speeds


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
    if rng.random() < _LOOSE:  # it sways, and more so when the body bounces
        sway = signal.lfilter(*signal.butter(1, (0.3, 3), "band", fs=1 / STEP), rng.standard_normal(len(motion)))
        motion[:, 0] += sway / sway.std() * rng.uniform(0, 0.5) + rng.normal(0, 0.25) * (motion[:, 2] - GRAVITY)
    return motion @ np.kron(np.eye(2), mount)


def _vibration(times: Array, speeds: Array, rng: np.random.Generator, *, is_cheap: bool) -> Array:
    """The engine's hum, and a rattle that comes and goes, grows with the speed and shifts the sensor's bias."""
    force = _log_uniform(rng, *((1.5, 5) if is_cheap else (0.05, 0.8) if rng.random() < 0.85 else (0.8, 3)))
    rate = min(force * _log_uniform(rng, 0.01, 0.2), 0.1)
    sizes = np.repeat([force, rate], 3) * rng.uniform([0.4, 0.4, 0.7, 0.3, 0.5, 0.1], [1, 1, 1.2, 1.2, 1.2, 0.4])
    knots = np.arange(0, times[-1] + 1)
    engine_turns = np.cumsum(rng.uniform(22, 110) * rng.uniform(0.8, 1.2, len(knots)))
    engine_phase = 2 * math.pi * np.interp(times, knots, engine_turns)
    hum = np.sin(engine_phase[:, None] + rng.uniform(0, 2 * math.pi, 6)) * rng.random()
    unrest = np.interp(times, knots, rng.lognormal(0, 0.45, len(knots))) * np.sqrt(0.15 + np.minimum(speeds / 15, 1))
    knocks = rng.standard_t(_log_uniform(rng, 3, 30), (len(times), 6)) * 0.85
    return sizes * (hum + unrest[:, None] * (knocks + rng.normal(0, 0.12, 6)))
