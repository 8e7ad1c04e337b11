"""The checks before the first lift-off: channel order, polarity, sensor centres and clearance."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.bearing_force import differential_force
from flywheel_control.machine.axes import (
    AXIAL_CHANNEL,
    CHANNEL_COUNT,
    CHANNELS,
    RADIAL_CHANNEL_COUNT,
    TRANSLATION_COUNT,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_tools.commissioning.channels import channels
from flywheel_tools.commissioning.open_loop import OpenLoop
from flywheel_tools.terminal.progress import with_progress

_FIRST_CURRENT = 0.8  # of what should just pull the rotor off a backup bearing
_CURRENT_STEP = 1.4
_CROSSED = 1.2  # clearances between the two ends of a push; a whole crossing is 2
_CLEARLY_MOST = 0.7  # of the largest response, that the next may reach
_RAMP_TIME, _SETTLING_TIME, _READING_TIME = 0.08, 0.1, 0.06  # s
_TURN_TIME = 1.5  # s, once round the backup bearings
_HOLDING_FORCE = 1.5  # of a bearing's share of the weight
_TOLERANCE = 0.05  # of the clearance, for centres; twice that for the clearance itself


@dataclass(frozen=True)
class Push:
    """How the sensors responded to one coil's push each way."""

    current: float
    ends: Array  # [backward, forward][channel]

    @property
    def swing(self) -> Array:
        return np.nan_to_num(self.ends[1] - self.ends[0])


@dataclass(frozen=True)
class Geometry:
    centre: Array  # m, as read on each channel
    clearance: Array  # m: upper, lower, and axial if there is one


def push_each_coil(rig: Rig, bench: OpenLoop) -> list[Push]:
    return [
        _gentlest_push(rig, bench, coil) for coil in with_progress(range(len(channels(rig))), "Pushing with each coil")
    ]


def _gentlest_push(rig: Rig, bench: OpenLoop, coil: int) -> Push:
    bearing, most = rig.bearings[coil], rig.amplifier.continuous_current_a
    current = min(max(_FIRST_CURRENT * bearing.kx * bearing.clearance_m / bearing.ki, most / 20), most)
    while True:
        readings = []
        for sign in (-1, 1, -1, 1):
            bench.move_to(sign * current * np.eye(CHANNEL_COUNT)[coil], _RAMP_TIME)
            bench.hold(_SETTLING_TIME)
            readings.append(np.median(bench.hold(_READING_TIME)["displacement"][:, : len(channels(rig))], axis=0))
        # The first push starts from wherever the rotor lay, so only the later ones count.
        push = Push(current, np.array([readings[2], (readings[1] + readings[3]) / 2]))
        second, first = np.sort(np.abs(push.swing))[-2:]
        if (first > _CROSSED * bearing.clearance_m and second < _CLEARLY_MOST * first) or current >= most:
            return push
        current = min(current * _CURRENT_STEP, most)


def wiring_problems(rig: Rig, pushes: list[Push]) -> list[str]:
    """From outside, a coil's fault looks like its sensor's, so each message names the channel."""
    sensors = [int(np.abs(push.swing).argmax()) for push in pushes]
    problems = []
    for coil, (push, sensor) in enumerate(zip(pushes, sensors, strict=True)):
        name, other, swing = CHANNELS[coil], CHANNELS[sensor], push.swing[sensor]
        if abs(swing) < 0.5 * rig.bearings[coil].clearance_m or (sensor != coil and sensors[sensor] == sensor):
            problems.append(f"{name} does not respond to {push.current:.1f} A: check its amplifier, coil and sensor")
            continue
        if sensor != coil and sensors[sensor] != coil:
            problems.append(f"{name} is swapped: its coil moves the sensor of {other}")
        elif sensor > coil:
            problems.append(f"{name} and {other} are swapped: each coil moves the other's sensor")
        if swing < 0:
            problems.append(f"{name} is reversed: a positive current gives a negative displacement")
    return problems


def measure_geometry(rig: Rig, bench: OpenLoop, pushes: list[Push]) -> Geometry | None:
    """Move the rotor once round its backup bearings, and fit a circle to its path in each plane. None if it stuck."""
    radial = slice(RADIAL_CHANNEL_COUNT)
    currents = np.repeat(np.reshape([push.current for push in pushes[radial]], (2, 2)).max(axis=1), 2)
    readings = _visit_poles(rig, bench, currents) if rig.bias[radial].any() else _roll(bench, currents)
    to_bearings = (rig.channels_from_axes @ np.linalg.inv(rig.sensors_from_axes))[radial, radial]
    path = readings[np.isfinite(readings[:, radial]).all(axis=1), radial].astype(float) @ to_bearings.T
    if not len(path) or (np.ptp(path, axis=0) < 0.5 * rig.clearances[radial]).any():
        return None
    (upper, upper_radius), (lower, lower_radius) = _fit_circle(path[:, :2]), _fit_circle(path[:, 2:])
    centre, clearance = [*np.linalg.solve(to_bearings, [*upper, *lower])], [upper_radius, lower_radius]
    if rig.axial:
        bottom, top = pushes[AXIAL_CHANNEL].ends[:, AXIAL_CHANNEL]
        centre, clearance = [*centre, (top + bottom) / 2], [*clearance, (top - bottom) / 2]
    return Geometry(np.array(centre), np.array(clearance))


def _roll(bench: OpenLoop, currents: Array) -> Array:
    angle = np.linspace(0, 2 * math.pi, bench.samples(_TURN_TIME))
    turn = np.append(currents, 0) * np.stack([np.cos(angle), np.sin(angle)] * 2 + [0 * angle], axis=1)
    bench.move_to(turn[0], _RAMP_TIME)
    bench.hold(2 * _SETTLING_TIME)
    return bench.play(turn)["displacement"]


def _visit_poles(rig: Rig, bench: OpenLoop, currents: Array) -> Array:
    """A biased magnet pulls so hard from close by that the backup bearing yields, so it is read on less current."""
    load = np.zeros(CHANNEL_COUNT)
    load[:TRANSLATION_COUNT] = (rig.level_force - rig.carried_force) * rig.rotor.mass_kg
    shares = np.linalg.solve(rig.channels_from_axes.T, load)[:RADIAL_CHANNEL_COUNT]
    weights = np.repeat(np.linalg.norm(shares.reshape(2, 2), axis=1), 2)
    holding = [_holding_current(rig, channel, currents[channel], weight) for channel, weight in enumerate(weights)]
    readings = []
    for direction in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        along = np.tile(direction, 2)
        carrying = shares / rig.ki[:RADIAL_CHANNEL_COUNT] * (along == 0)  # or it slides off a pole at the side
        for size in (currents, holding):
            bench.move_to(np.append(along * size + carrying, 0), _RAMP_TIME)
            bench.hold(2 * _SETTLING_TIME)
        readings.append(np.median(bench.hold(_READING_TIME)["displacement"], axis=0))
    return np.array(readings)


def _holding_current(rig: Rig, channel: int, most: float, weight: float) -> float:
    """The least that keeps the rotor against a pole, by the rig file."""
    if not rig.bias[channel]:
        return most
    magnet = rig.ki[channel], rig.bias[channel], rig.air_gaps[channel], rig.clearances[channel]
    tried = np.linspace(0, most, 20).tolist()
    return next((each for each in tried if differential_force(*magnet, each) > _HOLDING_FORCE * weight), most)


def _fit_circle(points: Array) -> tuple[Array, float]:
    scale = np.abs(points).max()
    scaled = points / scale
    *centre, offset = np.linalg.lstsq(
        np.column_stack([2 * scaled, np.ones(len(points))]), (scaled**2).sum(axis=1), rcond=None
    )[0]
    return scale * np.array(centre), scale * math.sqrt(offset + np.dot(centre, centre))


def geometry_problems(rig: Rig, geometry: Geometry) -> list[str]:
    problems = []
    for name, bearing, found, filed in zip(
        channels(rig), rig.bearings, geometry.centre, rig.displacement_sensor.centre_m, strict=False
    ):
        if abs(found - filed) > _TOLERANCE * bearing.clearance_m:
            problems.append(f"{name} has its centre at {found * 1e6:.0f} µm; the rig file has {filed * 1e6:.0f}")
    for name, bearing, found in zip(("upper", "lower", "axial"), rig.bearings[::2], geometry.clearance, strict=False):
        if abs(found / bearing.clearance_m - 1) > 2 * _TOLERANCE:
            problems.append(
                f"the {name} clearance reads {found * 1e6:.0f} µm; the rig file has {bearing.clearance_m * 1e6:.0f}. "
                "Check the sensors' scale, and the backup bearing"
            )
    return problems
