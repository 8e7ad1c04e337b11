"""Measures the levitated rotor's frequency response, by adding a quiet sum of sines to one channel after another."""

import math
import time
from dataclasses import dataclass

import numpy as np

from flywheel_control import link
from flywheel_control.compiled import Array
from flywheel_control.excitation import FADE_SAMPLES, LARGEST_SHARE, PERIOD_SAMPLES
from flywheel_control.gain_set import speed_band
from flywheel_control.loop_memory import LoopMemory
from flywheel_control.responses import plant_response
from flywheel_control.rig import Rig
from flywheel_tools.commissioning.polling import poll
from flywheel_tools.errors import RunError
from flywheel_tools.law_response import law_response
from flywheel_tools.progress import with_progress

_TONES = np.unique(np.geomspace(2, 0.12 * PERIOD_SAMPLES, 40).round().astype(int))  # cycles in one period
_PERIODS = 12  # after one for the rotor to settle
_OFFSET_SHARE = 0.4  # of the rig's limit, that the sines aim to move the rotor by
_LARGEST_BOOST = 6.0
_HIGH_BOOST = 3.5
_PHASE_TRIES = 300
_POLL_TIME = 0.02  # s
_STEADY_SPEED = 0.02  # the change allowed over a measurement, as a share of the permitted speed


@dataclass(frozen=True)
class Response:
    """Spectra [frequency, channel, excited channel]."""

    frequency: Array  # rad/s
    excitation: Array  # [frequency, channel], A
    command: Array  # A: the law's current and the excitation together
    displacement: Array  # m
    speed: float  # rad/s, signed
    peak_offset: float

    @property
    def sensitivity(self) -> Array:
        """[frequency, channel], with the other channels' loops closed, as ISO 14839-3 has it."""
        return np.diagonal(self.command, axis1=1, axis2=2) / self.excitation

    @property
    def plant(self) -> Array:
        """m/A, [frequency, sensor, coil]"""
        return self.displacement @ np.linalg.inv(self.command)


def measure(rig: Rig, memory: LoopMemory) -> Response:
    waves = [_wave(rig, memory, channel) for channel in range(5)]
    runs = [_excite(memory, channel, waves[channel]) for channel in with_progress(range(5), "Exciting each channel")]
    speeds = np.concatenate([run["speed"] for run in runs])
    if np.ptp(speeds) > _STEADY_SPEED * memory.controller.permitted_speed:
        raise RunError("the rotor's speed changed during the measurement; hold it steady and try again")
    speed = math.copysign(float(speeds.mean()), float(np.nanmedian(runs[0]["frame"]["speed"])))

    # Unbalance shakes the rotor once a turn, and would be taken for an answer to the sines next to it.
    frequency = _tone_frequencies(rig)
    clear = np.abs(frequency - abs(speed)) > 1.5 * frequency[0] / _TONES[0]
    tones = _TONES[clear]
    offsets = [
        link.offset(row) for run in runs for row in run["frame"]["displacement"][::7] - rig.displacement_sensor.centre_m
    ]
    return Response(
        frequency=frequency[clear],
        excitation=np.fft.rfft(waves).T[tones],
        command=np.stack([_spectrum(run, run["command"]["current"])[tones] for run in runs], axis=-1),
        displacement=np.stack([_spectrum(run, run["frame"]["displacement"])[tones] for run in runs], axis=-1),
        speed=speed,
        peak_offset=max(offsets),
    )


def _tone_frequencies(rig: Rig) -> Array:
    return 2 * math.pi * _TONES / (PERIOD_SAMPLES * rig.period)


def _wave(rig: Rig, memory: LoopMemory, channel: int) -> Array:
    """Sines that each move the rotor about equally. Slow ones need more current, since the integral fights them."""
    gain_set, speed = memory.controller.gain_set, float(memory.controller.speed_check.speed)
    frequency = _tone_frequencies(rig)
    plant = plant_response(rig, frequency, speed)
    law = law_response(rig, gain_set.fallback[speed_band(gain_set, speed)], speed, frequency)
    compliance = np.linalg.solve(np.eye(5) + plant @ law, plant)[:, channel, channel]  # m/A
    sizes = np.minimum(1 / np.abs(compliance), _LARGEST_BOOST / np.abs(compliance).max())
    sizes[np.abs(compliance).argmax() :] = sizes.min()
    sizes[: len(_TONES) // 3] *= 2  # only these show the negative stiffness
    sizes[-len(_TONES) // 5 :] *= _HIGH_BOOST  # and only these tell the delay from the eddy lag

    # Of many random phases, those with the lowest peaks allow the largest sines.
    spectra = np.zeros((_PHASE_TRIES, PERIOD_SAMPLES // 2 + 1), complex)
    spectra[:, _TONES] = sizes * np.exp(2j * math.pi * np.random.default_rng(0).random((_PHASE_TRIES, len(_TONES))))
    waves = np.fft.irfft(spectra)
    spectra[:, _TONES] *= compliance
    scales = np.minimum(
        _OFFSET_SHARE * rig.offset_limit_m / np.abs(np.fft.irfft(spectra)).max(axis=1),
        0.99 * LARGEST_SHARE * rig.amplifier.max_current_a / np.abs(waves).max(axis=1),
    )
    return waves[scales.argmax()] * scales.max()


def _excite(memory: LoopMemory, channel: int, wave: Array) -> Array:
    """The loop counts the samples down, so the excitation ends even if this process does not live to end it."""
    excitation, wanted = memory.controller.excitation, (_PERIODS + 1) * PERIOD_SAMPLES + FADE_SAMPLES
    excitation.wave, excitation.channel, excitation.level = wave, channel, 0
    memory.new_samples()
    parts, arriving = [], poll(memory, _POLL_TIME)
    try:
        excitation.samples_left = wanted
        while excitation.samples_left > 0:
            parts.append(next(arriving))
    finally:
        excitation.samples_left = 0
    time.sleep(_POLL_TIME)
    samples = np.concatenate([*parts, memory.new_samples()])
    samples = samples[samples["excited"]]
    if len(samples) < 0.9 * wanted:
        raise RunError(
            "the loop ended the excitation: the rotor went past its offset limit, or is no longer levitating"
        )
    return samples[PERIOD_SAMPLES:-FADE_SAMPLES]


def _spectrum(run: Array, values: Array) -> Array:
    """Of the mean period. Samples are placed by their sequence number, so a lost frame costs only itself."""
    place = run["frame"]["sequence"] % PERIOD_SAMPLES
    counts = np.maximum(np.bincount(place, minlength=PERIOD_SAMPLES), 1)
    period = [np.bincount(place, column - column.mean(), PERIOD_SAMPLES) / counts for column in values.astype(float).T]
    return np.fft.rfft(period).T
