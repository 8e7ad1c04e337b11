"""What one excitation's samples show: their periodic spectra, their noise, and whether the amplifiers kept up."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from flywheel_control.core.excitation import PERIOD_SAMPLES
from flywheel_control.core.feedforward.unbalance import LEARNING_RATE
from flywheel_control.link.frames import HOUSING_MOTION_VALID, largest_displacement
from flywheel_control.machine.axes import CHANNEL_COUNT, D
from flywheel_control.machine.responses import lag
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import MOST_HARMONICS
from flywheel_control.records import Array
from flywheel_tools.commissioning.multisine import LINES, line_spacing

_NEAR_SPEED = 5 * LEARNING_RATE  # rad/s; within it, unbalance compensation cancels the test current
_NEAR_HARMONIC = 0.15  # lines; within it, runout repeats with the test current, and cannot be told from it
_MOST_SATURATED = 0.02  # of the samples
_CLIPPED_CREST = 0.7  # of a linear amplifier's


@dataclass(frozen=True)
class Run:
    """Spectra are [line, channel]."""

    excitation: Array  # A
    command: Array  # A: the law's current and the excitation together
    command_variance: Array
    displacement: Array  # m
    housing: Array  # m: how the housing sensors move along x and y, and tilt at the bearings. Zero without them
    steady_current: Array  # A, for each channel
    speeds: Array  # rad/s, signed
    peak_displacement: float
    lowest_d: Array  # of each group
    saturated: Array  # for each channel

    @classmethod
    def of(cls, rig: Rig, waves: Array, samples: Array) -> "Run":
        frames, commands = samples["frame"], samples["command"]["current"].astype(float)
        motion = np.hstack([frames["specific_force"][:, :2], frames["angular_rate"][:, :2]])
        motion = np.where(np.isfinite(motion) & (frames["flag_bits"][:, None] & HOUSING_MOTION_VALID != 0), motion, 0)
        spectra, variance = _periodic_spectra(frames, np.hstack([commands, frames["displacement"], motion]))
        command, displacement, housing = np.split(spectra, [CHANNEL_COUNT, 2 * CHANNEL_COUNT], axis=1)
        centred = frames["displacement"][::7] - rig.displacement_sensor.centre_m
        return cls(
            excitation=np.fft.rfft(waves, axis=0),
            command=command,
            command_variance=variance[:, :CHANNEL_COUNT],
            displacement=displacement,
            housing=_housing_displacement(rig, housing),
            steady_current=commands.mean(axis=0),
            speeds=samples["speed"] * math.copysign(1, np.nanmedian(frames["speed"])),
            peak_displacement=max(map(largest_displacement, centred)),
            lowest_d=samples["gains"][:, :, D].min(axis=0),
            saturated=_saturated(rig, frames, commands),
        )


def unseen_width(rig: Rig) -> float:
    """To each side of the rotor's speed (rad/s)."""
    return max(_NEAR_SPEED, 1.5 * line_spacing(rig))


def clear_of_rotation(rig: Rig, speed: float) -> Array:
    """For each line, whether unbalance and runout leave it to the test current."""
    spacing = line_spacing(rig)
    harmonics = abs(speed) / spacing * np.arange(1, MOST_HARMONICS + 1)
    distances = np.abs(LINES[:, None] - harmonics)
    is_clear = (distances[:, 0] * spacing > unseen_width(rig)) & (distances.min(axis=1) > _NEAR_HARMONIC)
    return is_clear | (abs(speed) < spacing / MOST_HARMONICS)


def _periodic_spectra(frames: Array, values: Array) -> tuple[Array, Array]:
    """Of the mean period, and their variance. Placed by sequence number, a lost sample costs only itself."""
    place = frames["sequence"] % PERIOD_SAMPLES
    counts = np.maximum(np.bincount(place, minlength=PERIOD_SAMPLES), 1)

    def split(columns: Array) -> tuple[Array, Array]:
        columns = columns - columns.mean(axis=0)
        period = np.column_stack([np.bincount(place, column, PERIOD_SAMPLES) / counts for column in columns.T])
        return period, columns - period[place]

    period, scatter = split(values)
    # What turns with the rotor would leak into every line. It is fitted to the part that does not repeat.
    angles = np.outer(np.nan_to_num(frames["angle"].astype(float), posinf=0, neginf=0), range(1, MOST_HARMONICS + 1))
    turning_period, turning_scatter = split(np.hstack([np.cos(angles), np.sin(angles)]))
    gram = turning_scatter.T @ turning_scatter + 1e-3 * len(values) * np.eye(2 * MOST_HARMONICS)
    turning = np.linalg.solve(gram, turning_scatter.T @ scatter)
    period, scatter = period - turning_period @ turning, scatter - turning_scatter @ turning

    whole = len(values) // PERIOD_SAMPLES
    parts = scatter[: whole * PERIOD_SAMPLES].reshape(whole, PERIOD_SAMPLES, -1)
    variance = (np.abs(np.fft.rfft(parts, axis=1)) ** 2).mean(axis=0) / (len(values) / PERIOD_SAMPLES - 1)
    return np.fft.rfft(period, axis=0), np.maximum(variance, uniform_filter1d(variance, 5, axis=0))


def _housing_displacement(rig: Rig, motion: Array) -> Array:
    """From the spectra of two accelerations and two rates."""
    if not (sensors := rig.housing_sensors):
        return 0 * motion
    frequency = np.maximum(LINES, 1)[:, None] * line_spacing(rig)
    lever = (rig.rotor.upper_plane_m - rig.rotor.lower_plane_m) / 2
    return motion * [1, 1, lever, lever] / (1j * frequency) ** [2, 2, 1, 1] / lag(frequency, sensors.bandwidth_hz)


def _saturated(rig: Rig, frames: Array, commands: Array) -> Array:
    """By the rig file's limits, or by measured currents whose steepest steps are cut off."""
    amplifier = rig.amplifier
    decay = math.exp(-2 * math.pi * amplifier.bandwidth_hz * rig.period)
    linear = commands[0] + lfilter([1 - decay], [1, -decay], commands - commands[0], axis=0)
    steps = np.diff(linear, axis=0)
    voltage = amplifier.coil_inductance_h * steps / rig.period + amplifier.coil_resistance_ohm * linear[1:]
    at_limit = (np.abs(voltage) > amplifier.max_voltage_v) | (np.abs(commands[1:]) > 0.999 * amplifier.max_current_a)

    def crest(of: Array) -> Array:
        return np.quantile(np.abs(of), 0.999, axis=0) / of.std(axis=0)

    with np.errstate(invalid="ignore", divide="ignore"):  # frames may hold anything
        measured = np.diff(frames["current"].astype(float), axis=0)[np.diff(frames["sequence"]) == 1]
        return (at_limit.mean(axis=0) > _MOST_SATURATED) | (crest(measured) < _CLIPPED_CREST * crest(steps))
