"""What the driver does in a scenario: speed, distance and steering over time."""

import math
from dataclasses import dataclass

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_control.units import KM_H
from flywheel_sim.driving.scenario import Accelerate, Brake, Scenario, Turn

STEP = 1e-3  # s, of every series that describes the vehicle

# Braking does not fade as a car comes to rest: it ends as fast as the tyres unwind.
STOP_TIME = 0.02  # s


@dataclass(frozen=True)
class Course:
    time: Array
    acceleration: Array
    speed: Array
    distance: Array
    yaw_rate: Array

    def distance_at(self, time: float) -> float:
        return float(np.interp(time, self.time, self.distance))


def smooth_step(fraction: Array) -> Array:
    """From 0 to 1 as `fraction` goes from 0 to 1, level at both ends."""
    return (1 - np.cos(math.pi * np.clip(fraction, 0, 1))) / 2


def plan_course(scenario: Scenario) -> Course:
    time = np.arange(math.ceil(scenario.duration_s / STEP) + 2) * STEP
    acceleration = _acceleration(scenario, time)
    speed = np.maximum(scenario.speed_kmh * KM_H + integral(acceleration, STEP), 0)
    curvature = np.zeros_like(time)
    for turn in scenario.events:
        if isinstance(turn, Turn):
            during = _between(turn.at_s, turn.at_s + turn.duration_s + turn.steering_time_s)
            steered = (time[during] - turn.at_s) / turn.steering_time_s
            steering = smooth_step(steered) - smooth_step(steered - turn.duration_s / turn.steering_time_s)
            curvature[during] += steering / turn.radius_m * (1 if turn.direction == "left" else -1)
    return Course(time, acceleration, speed, integral(speed, STEP), speed * curvature)


def _between(start: float, end: float) -> slice:
    return slice(int(start / STEP), int(min(end / STEP, 1e15)) + 2)


def _acceleration(scenario: Scenario, time: Array) -> Array:
    """Each change of speed is a trapezoid, or a triangle if it is over before the acceleration has fully risen."""
    acceleration = np.zeros_like(time)
    speed, free_from = scenario.speed_kmh * KM_H, 0.0
    changes = [(index, event) for index, event in enumerate(scenario.events) if isinstance(event, Brake | Accelerate)]
    for index, change in sorted(changes, key=lambda item: item[1].at_s):
        if change.at_s < free_from:
            raise InputError(f"events[{index}].at_s: expected at least {free_from:.2f}, when the speed is steady again")
        target = change.to_speed_kmh * KM_H
        sign, limit = (-1, change.deceleration_m_s2) if isinstance(change, Brake) else (1, change.acceleration_m_s2)
        if (difference := sign * (target - speed)) <= 0:
            side = "below" if sign < 0 else "above"
            raise InputError(f"events[{index}].to_speed_kmh: expected {side} the {speed / KM_H:g} km/h driven by then")
        ramps = np.array([change.rise_time_s, STOP_TIME if target == 0 else change.rise_time_s])
        reached = min(1.0, math.sqrt(2 * difference / (limit * ramps.sum())))
        peak, (rise, fall) = limit * reached, ramps * reached
        speed, free_from = target, change.at_s + difference / peak + (rise + fall) / 2
        during = _between(change.at_s, free_from)
        shape = np.minimum((time[during] - change.at_s) / rise, (free_from - time[during]) / fall)
        acceleration[during] += sign * peak * np.clip(shape, 0, 1)
    return acceleration


def integral(values: Array, step: float) -> Array:
    """From zero, by the trapezoidal rule. Importing SciPy's would delay each simulator's start."""
    return np.append(0.0, np.cumsum(step * (values[1:] + values[:-1]) / 2))
