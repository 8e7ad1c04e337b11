"""Measures the levitated rotor's frequency response, by adding quiet sums of sines to its currents.

In one run for each channel, it gets the tones that identify the bearings. The others share all the remaining lines,
in turn, so that in the end every channel's sensitivity is known at every line. Peaks are then measured again.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.excitation import FADE_SAMPLES, PERIOD_SAMPLES, ExcitationRequest, new_request
from flywheel_control.core.gain_region import speed_band
from flywheel_control.core.status import Status
from flywheel_control.design.gain_region import admissible_region, as_designed
from flywheel_control.machine.axes import AXIAL, CHANNEL_COUNT, GROUP_COUNT, D
from flywheel_control.machine.rig import ZONE_LIMITS, Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.multisine import BAND, TONES, Multisines, line_spacing
from flywheel_tools.commissioning.peaks import Sensitivity
from flywheel_tools.commissioning.spectra import Run, clear_of_rotation
from flywheel_tools.terminal.errors import RunError
from flywheel_tools.terminal.progress import with_progress

Play = Callable[[ExcitationRequest], Generator[Array, None, None]]  # from a request to its samples, a few at a time

_PERIODS = 1, 12  # for the rotor to settle, and measured
# The most lines and the periods of each closer look. State feedback passes more noise than a PID, and may need all.
_ROUNDS = (48, (2, 5)), (256, (2, 12)), (96, (2, 12)), (32, (2, 12))
_NEARLY_RINGING, _LOOKS = 0.6, 6  # of the mean square that the loop takes for ringing; over so many looks at it
_LEVELS = (1.0, 0.4, 0.15)  # of the test currents, tried in turn
_STEADY_SPEED = 0.02  # the change allowed over a measurement, as a fraction of the permitted speed
_HELD_DOWN = 0.9  # of the fallback's D


@dataclass(frozen=True)
class Response:
    """Spectra are [frequency, channel, run], of the channels that the machine has."""

    frequency: Array  # rad/s
    excitation: Array  # [frequency, run], A, in the one channel that has that line
    command: Array  # A: the law's current and the excitation together
    displacement: Array  # m
    housing: Array  # m, as in a `Run`
    speed: float  # rad/s, signed
    steady_current: Array  # A, for each of the link's channels

    @property
    def plant(self) -> Array:
        """m/A, [frequency, sensor, coil]"""
        return self.displacement @ np.linalg.inv(self.command)


@dataclass(frozen=True)
class Measurement:
    response: Response  # at the tones, where each run excites the channel of its own number
    survey: Response  # at every line
    sensitivities: list[Sensitivity]  # of each channel, with the others' loops closed, as ISO 14839-3 has it
    saturated: Array  # for each channel
    gains_held_down: bool
    peak_displacement: float


def measure(rig: Rig, status: Callable[[], Status], play: Play) -> Measurement:
    multisines, runs = Multisines(rig, float(status().speed)), []
    count = len(channels(rig))
    sensitivities = [Sensitivity() for _ in range(count)]

    def excite(waves: dict[int, Array], lines: dict[int, Array], periods: tuple[int, int]) -> None:
        every = np.column_stack([waves.get(channel, np.zeros(PERIOD_SAMPLES)) for channel in range(CHANNEL_COUNT)])
        runs.append(run := _run(rig, status, play, every, *periods))
        is_clear = clear_of_rotation(rig, run.speeds.mean())
        for channel, excited in lines.items():
            at = excited[is_clear[excited]], channel
            size = run.excitation[at]
            sensitivities[channel].add(at[0], run.command[at] / size, run.command_variance[at] / np.abs(size) ** 2)

    between = np.setdiff1d(BAND, TONES)
    for toned in with_progress(range(count), "Exciting each channel"):
        lines = {(toned + 1 + turn) % count: between[between % (count - 1) == turn] for turn in range(count - 1)}
        waves = {channel: multisines.survey(channel, surveyed) for channel, surveyed in lines.items()}
        excite(waves | {toned: multisines.tones(toned)}, lines | {toned: TONES}, _PERIODS)
    rounds = _ROUNDS[:1] if as_designed(rig).uses_pid else _ROUNDS
    limits = dict.fromkeys((rig.max_sensitivity, ZONE_LIMITS["A"]))
    for channel in with_progress(range(count), "Refining the peaks"):
        sensitivity = sensitivities[channel]
        for limit, (most_lines, periods) in itertools.product(limits, rounds):
            if len(close := sensitivity.lines_to_refine(limit, most_lines)):
                sizes = np.abs(sensitivity.values[np.isin(sensitivity.lines, close)])
                excite({channel: multisines.close_up(channel, close, sizes)}, {channel: close}, periods)

    speeds = np.concatenate([run.speeds for run in runs])
    if np.ptp(np.abs(speeds)) > _STEADY_SPEED * max(status().permitted_speed, rig.motor.landing_speed_rpm * RPM):
        raise RunError("the rotor's speed changed during the measurement; hold it steady and try again")
    response, survey = (_at(lines, rig, runs[:count], float(speeds.mean(dtype=float))) for lines in (TONES, BAND))
    region = admissible_region(rig)
    fallback = region.fallback[speed_band(region, abs(response.speed))]
    groups = [group for group in range(GROUP_COUNT) if rig.axial or group != AXIAL]
    return Measurement(
        response=response,
        survey=survey,
        sensitivities=sensitivities,
        saturated=np.any([run.saturated for run in runs], axis=0)[:count],
        gains_held_down=any((run.lowest_d < _HELD_DOWN * fallback[:, D])[groups].any() for run in runs),
        peak_displacement=max(run.peak_displacement for run in runs),
    )


def _at(lines: Array, rig: Rig, runs: list[Run], speed: float) -> Response:
    lines, count = lines[clear_of_rotation(rig, speed)[lines]], len(runs)
    return Response(
        frequency=lines * line_spacing(rig),
        excitation=np.stack([run.excitation[lines].sum(axis=1) for run in runs], axis=-1),
        command=np.stack([run.command[lines, :count] for run in runs], axis=-1),
        displacement=np.stack([run.displacement[lines, :count] for run in runs], axis=-1),
        housing=np.stack([run.housing[lines] for run in runs], axis=-1),
        speed=speed,
        steady_current=np.mean([run.steady_current for run in runs], axis=0),
    )


def _run(rig: Rig, status: Callable[[], Status], play: Play, waves: Array, settling: int, measured: int) -> Run:
    """A sharp resonance builds up slowly. Before the loop would cut its gains, the run starts again, quieter.

    So it does if the loop ends it for its displacement, which a mode that the file lacks can make far too large.
    """
    wanted = (settling + measured) * PERIOD_SAMPLES + FADE_SAMPLES
    for level in _LEVELS:
        parts, loudness = [], deque([0.0] * _LOOKS, _LOOKS)
        with contextlib.closing(play(new_request(level * waves, wanted, rig.amplifier.max_current_a))) as arriving:
            for part in arriving:
                parts.append(part[part["excited"]])
                loudness.append(status().ringing_level)
                if level > _LEVELS[-1] and np.median(loudness) > _NEARLY_RINGING:
                    break
            else:
                if len(samples := np.concatenate(parts)) >= 0.9 * wanted:
                    return Run.of(rig, level * waves, samples[settling * PERIOD_SAMPLES : -FADE_SAMPLES])
                if not (rig.cautious and status().wanted_up):
                    break
                # No current at all, while the resonance dies away.
                deque(play(new_request(0 * waves, PERIOD_SAMPLES, rig.amplifier.max_current_a)), maxlen=0)
    raise RunError(
        "the loop ended the excitation: the rotor went past its displacement limit, or is no longer levitating"
    )
