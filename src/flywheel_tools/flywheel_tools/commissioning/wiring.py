"""The checks before the first lift-off: channel order, polarity, sensor centres and clearance."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.machine.axes import AXIAL_CHANNEL, CHANNEL_COUNT, CHANNELS, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_tools.commissioning.open_loop import OpenLoop
from flywheel_tools.terminal.progress import with_progress

_FIRST_CURRENT = 0.8  # of what should just pull the rotor off a backup bearing
_CURRENT_STEP = 1.4
_CROSSED = 1.2  # clearances between the two ends of a push; a whole crossing is 2
_CLEARLY_MOST = 0.7  # of the largest response, that the next may reach
_RAMP_TIME, _SETTLING_TIME, _READING_TIME = 0.08, 0.1, 0.06  # s
_TURN_TIME = 1.5  # s, once round the backup bearings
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
    clearance: Array  # m: upper, lower, axial


def push_each_coil(rig: Rig, bench: OpenLoop) -> list[Push]:
    return [_gentlest_push(rig, bench, coil) for coil in with_progress(range(CHANNEL_COUNT), "Pushing with each coil")]


def _gentlest_push(rig: Rig, bench: OpenLoop, coil: int) -> Push:
    bearing, most = rig.bearings[coil], rig.amplifier.continuous_current_a
    current = min(max(_FIRST_CURRENT * bearing.kx * bearing.clearance_m / bearing.ki, most / 20), most)
    while True:
        readings = []
        for sign in (-1, 1, -1, 1):
            bench.move_to(sign * current * np.eye(CHANNEL_COUNT)[coil], _RAMP_TIME)
            bench.hold(_SETTLING_TIME)
            readings.append(np.median(bench.hold(_READING_TIME)["displacement"], axis=0))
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


def measure_geometry(bench: OpenLoop, pushes: list[Push]) -> Geometry:
    """Roll the rotor once round its backup bearings, and fit a circle to what each plane's sensors read."""
    current = max(push.current for push in pushes[:RADIAL_CHANNEL_COUNT])
    angle = np.linspace(0, 2 * math.pi, bench.samples(_TURN_TIME))
    turn = current * np.stack([np.cos(angle), np.sin(angle)] * 2 + [0 * angle], axis=1)
    bench.move_to(turn[0], _RAMP_TIME)
    bench.hold(2 * _SETTLING_TIME)
    readings = bench.play(turn)["displacement"].astype(float)
    readings = readings[np.isfinite(readings).all(axis=1)]
    (upper, upper_radius), (lower, lower_radius) = _fit_circle(readings[:, :2]), _fit_circle(readings[:, 2:4])
    bottom, top = pushes[AXIAL_CHANNEL].ends[:, AXIAL_CHANNEL]
    return Geometry(
        np.array([*upper, *lower, (top + bottom) / 2]), np.array([upper_radius, lower_radius, (top - bottom) / 2])
    )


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
        CHANNELS, rig.bearings, geometry.centre, rig.displacement_sensor.centre_m, strict=True
    ):
        if abs(found - filed) > _TOLERANCE * bearing.clearance_m:
            problems.append(f"{name} has its centre at {found * 1e6:.0f} µm; the rig file has {filed * 1e6:.0f}")
    for name, bearing, found in zip(("upper", "lower", "axial"), rig.bearings[::2], geometry.clearance, strict=True):
        if abs(found / bearing.clearance_m - 1) > 2 * _TOLERANCE:
            problems.append(
                f"the {name} clearance reads {found * 1e6:.0f} µm; the rig file has {bearing.clearance_m * 1e6:.0f}. "
                "Check the sensors' scale, and the backup bearing"
            )
    return problems
