"""Designs the test currents: sums of sines on the lines of a periodic spectrum, too quiet to disturb the loop."""

import math

import numpy as np

from flywheel_control.core.excitation import LARGEST_FRACTION, PERIOD_SAMPLES
from flywheel_control.core.gain_region import speed_band
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.design.gain_region import admissible_region, as_designed
from flywheel_control.design.law_response import law_response
from flywheel_control.machine.axes import AXIAL, AXIAL_CHANNEL, CHANNEL_COUNT, RADIAL, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array

# Lines count cycles in one period.
LINES = np.arange(PERIOD_SAMPLES // 2 + 1)
BAND = LINES[2 : round(0.48 * PERIOD_SAMPLES) + 1]
TONES = np.unique(np.geomspace(2, 0.12 * PERIOD_SAMPLES, 40).round().astype(int))  # that identify the model

# Of the rig's limit, by which each kind of wave may move the rotor.
_TONES_DISPLACEMENT, _SURVEY_DISPLACEMENT, _CLOSE_DISPLACEMENT = 0.4, 0.2, 0.3
_VOLTAGE_FRACTION = 0.5
_RINGING_FRACTION = 0.2  # of the mean square current that the loop takes for ringing
_RINGING_FROM = 0.02 * PERIOD_SAMPLES  # the line below which it does not listen
_TILT = 0.3  # of the survey's spectrum, from 0 for a flat one to 1 for that of the noise
_LARGEST_BOOST = 6.0
_HIGH_BOOST = 3.5
_PHASE_TRIES = 300
_CLIPPINGS, _CLIP_LEVEL = 40, 1.6  # of the RMS


def line_spacing(rig: Rig) -> float:
    """rad/s"""
    return 2 * math.pi / (PERIOD_SAMPLES * rig.period)


def coil_response(rig: Rig) -> tuple[Array, Array]:
    """At each line, the coil's current and voltage for a command of 1 A, if the amplifier does not saturate."""
    amplifier, z = rig.amplifier, np.exp(2j * math.pi * LINES / PERIOD_SAMPLES)
    decay = math.exp(-2 * math.pi * amplifier.bandwidth_hz * rig.period)
    current = (1 - decay) / (z - decay)
    return current, current * (amplifier.coil_inductance_h * (z - 1) / rig.period + amplifier.coil_resistance_ohm)


class Multisines:
    """Each method gives one period of a channel's current (A)."""

    def __init__(self, rig: Rig, speed: float) -> None:
        region = admissible_region(rig)
        frequency = np.maximum(LINES, 0.5) * line_spacing(rig)
        plant = plant_response(rig, frequency, speed)
        law = law_response(rig, region.fallback[speed_band(region, speed)], speed, frequency)
        self._rig, self._loud = rig, new_control_loop(rig).ringing.loud[[RADIAL] * RADIAL_CHANNEL_COUNT + [AXIAL]]
        identity = np.eye(CHANNEL_COUNT)
        self._compliance = np.diagonal(np.linalg.solve(identity + plant @ law, plant), axis1=1, axis2=2).T  # m/A
        self._sensitivity = np.abs(np.diagonal(np.linalg.inv(identity + law @ plant), axis1=1, axis2=2)).T
        self._noise_gain = np.linalg.norm(law, axis=2).T  # A/m
        self._current, self._voltage = coil_response(rig)

    def tones(self, channel: int) -> Array:
        """Sines that each move the rotor about equally. Slow ones need more current, since the integral fights them."""
        compliance = np.abs(self._compliance[channel, TONES])
        sizes = np.minimum(1 / compliance, _LARGEST_BOOST / compliance.max())
        sizes[compliance.argmax() :] = sizes.min()
        sizes[: len(TONES) // 3] *= 2  # only these show the negative stiffness
        sizes[-len(TONES) // 5 :] *= _HIGH_BOOST  # and only these tell the delay from the eddy lag

        # Of many random phases, those with the lowest peaks allow the largest sines.
        spectra = np.zeros((_PHASE_TRIES, len(LINES)), complex)
        spectra[:, TONES] = sizes * _random_turns((_PHASE_TRIES, len(TONES)))
        scales = self._largest_scale(channel, spectra, _TONES_DISPLACEMENT)
        spectrum = spectra[scales.argmax()] * scales.max()
        if not as_designed(self._rig).uses_pid:  # state feedback's sensitivity peaks where the loop detects ringing
            quiet = self._quiet_scale(channel, spectrum * self._sensitivity[channel])
            spectrum[LINES > _RINGING_FROM] *= min(quiet, 1.0)
        return np.fft.irfft(spectrum)

    def survey(self, channel: int, lines: Array) -> Array:
        """Strong where the sensors' noise is, which is where the rotor hardly moves."""
        sizes, compliance = self._noise_gain[channel, lines] ** _TILT, np.abs(self._compliance[channel, lines])
        spectrum = _with_low_crest(lines, sizes)
        spectrum *= min(self._largest_scale(channel, spectrum, math.inf), self._quiet_scale(channel, spectrum))
        # Only the lines that move the rotor give way to the limit on that.
        moves = np.abs(spectrum[lines]) * compliance
        while self._largest_scale(channel, spectrum, _SURVEY_DISPLACEMENT) < 0.8:
            lowered = np.minimum(moves, 0.7 * moves.max())
            spectrum[lines] *= lowered / moves
            moves = lowered
        return np.fft.irfft(spectrum) * min(float(self._largest_scale(channel, spectrum, _SURVEY_DISPLACEMENT)), 1.0)

    def close_up(self, channel: int, lines: Array, sensitivity: Array) -> Array:
        """For a few lines, at which the loop is known to magnify a current by about `sensitivity`."""
        spectrum, magnified = _with_low_crest(lines, np.ones(len(lines))), np.ones(len(LINES))
        magnified[lines] = np.maximum(sensitivity, 1)
        alone = 1.0 if channel == AXIAL_CHANNEL else math.sqrt(2)  # a radial resonance shows in two of four channels
        quiet = alone * self._quiet_scale(channel, spectrum * magnified)
        unforeseen = max((sensitivity / self._sensitivity[channel, lines]).max(), 1)
        largest = self._largest_scale(channel, spectrum, _CLOSE_DISPLACEMENT) / unforeseen
        return np.fft.irfft(spectrum) * min(largest, quiet)

    def _largest_scale(self, channel: int, spectra: Array, displacement_fraction: float) -> Array:
        """Within the limits on displacement, current and voltage."""
        amplifier = self._rig.amplifier
        limits = (
            (displacement_fraction * self._rig.offset_limit_m, self._compliance[channel]),
            (0.99 * LARGEST_FRACTION * amplifier.max_current_a, 1),
            (_VOLTAGE_FRACTION * amplifier.max_voltage_v, self._voltage),
        )
        return np.min([limit / np.abs(np.fft.irfft(spectra * gain)).max(axis=-1) for limit, gain in limits], axis=0)

    def _quiet_scale(self, channel: int, spectrum: Array) -> float:
        """Well within what the loop takes for ringing."""
        weighted = np.fft.irfft(spectrum * self._current * LINES**2 / (LINES**2 + _RINGING_FROM**2))
        return math.sqrt(_RINGING_FRACTION * self._loud[channel] / np.mean(weighted**2))


def _random_turns(shape: int | tuple[int, int]) -> Array:
    return np.exp(2j * math.pi * np.random.default_rng(0).random(shape))


def _with_low_crest(lines: Array, sizes: Array) -> Array:
    """By clipping the wave repeatedly, and keeping only the phases. Unlike a sweep, it is equally loud all along."""
    spectrum = np.zeros(len(LINES), complex)
    spectrum[lines] = sizes * _random_turns(len(lines))
    for _ in range(_CLIPPINGS):
        wave = np.fft.irfft(spectrum)
        clipped = wave.clip(-_CLIP_LEVEL * wave.std(), _CLIP_LEVEL * wave.std())
        spectrum[lines] = sizes * np.exp(1j * np.angle(np.fft.rfft(clipped)[lines]))
    return spectrum
