"""A scenario, driven: the motion of the flywheel's housing, and the true driving mode."""

from dataclasses import dataclass

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.inference import modes
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, RPM
from flywheel_sim.driving.course import STEP, Course, plan_course
from flywheel_sim.driving.road import road_sections
from flywheel_sim.driving.scenario import Bump, Charge, MotorEvent, Scenario
from flywheel_sim.driving.vehicle import HEAVE, PITCH, ROLL, Ride, Vehicle

BUMP_RESPONSE_TIME = 0.4  # s after a wheel has left an obstacle
_BLOCK = 2**16  # steps worked out at a time, so that a long drive needs little more memory than its result

# Each source of chance has a stream of its own, so that changing one leaves the others alone.
ROAD_STREAM, IMU_STREAM, BENCH_STREAM = range(3)


@dataclass(frozen=True)
class Drive:
    """Series at STEP from time 0. The housing's motion is in body axes."""

    duration: float
    seed: int
    rotor_speed: float  # rad/s, that the motor is asked for
    motion: Array  # [time, 6]: specific force (m/s²), then angular rate (rad/s)
    speed: Array  # m/s
    mode: Array
    initial_rotor_speed: float = 0.0  # rad/s; a rotor that spins from the start is also levitated
    speed_changes: tuple[tuple[float, float], ...] = ()  # in order: from when (s) the motor is asked for what (rad/s)
    speed_signal: bool = True  # whether the vehicle reports its speed

    @property
    def time(self) -> Array:
        return np.arange(len(self.mode)) * STEP

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])


def drive(scenario: Scenario, vehicle: Vehicle, rig: Rig) -> Drive:
    course = plan_course(scenario)
    if scenario.on_table:
        motion, slope = np.tile([0.0, 0.0, GRAVITY, 0.0, 0.0, 0.0], (len(course.time), 1)), np.zeros(len(course.time))
    else:
        motion, slope = _body_motion(scenario, vehicle, course)
    if any(rig.position_m):
        _move_to(rig.position_m, motion)
    rotor_speed = rig.motor.nominal_speed_rpm if scenario.rotor_speed_rpm is None else scenario.rotor_speed_rpm
    return Drive(
        duration=scenario.duration_s,
        seed=scenario.seed,
        rotor_speed=rotor_speed * RPM,
        motion=motion,
        speed=course.speed,
        mode=_true_modes(scenario, vehicle, course, slope),
        initial_rotor_speed=rotor_speed * RPM * scenario.start_at_speed,
        speed_changes=_speed_changes(scenario, rotor_speed),
        speed_signal=scenario.speed_signal,
    )


def _speed_changes(scenario: Scenario, rotor_speed_rpm: float) -> tuple[tuple[float, float], ...]:
    changes, asked = [], rotor_speed_rpm
    events = [(index, event) for index, event in enumerate(scenario.events) if isinstance(event, MotorEvent)]
    for index, event in sorted(events, key=lambda item: item[1].at_s):
        target = event.to_speed_rpm or (event.to_fraction or 0.0) * rotor_speed_rpm
        is_charge = isinstance(event, Charge)
        if target < asked if is_charge else target > asked:
            raise InputError(
                f"events[{index}]: expected at {'least' if is_charge else 'most'} the {asked:g} r/min asked for by "
                f"then, found {target:g}"
            )
        changes.append((event.at_s, target * RPM))
        asked = target
    return tuple(changes)


def _body_motion(scenario: Scenario, vehicle: Vehicle, course: Course) -> tuple[Array, Array]:
    """The motion at the body's centre of mass, and the road's slope."""
    motion, slopes = np.empty((len(course.time), 6)), np.empty(len(course.time))
    starts, rng = range(0, len(motion), _BLOCK), np.random.default_rng([scenario.seed, ROAD_STREAM])
    with_next_row = [slice(start, start + _BLOCK + 1) for start in starts]
    ride = None
    for rows, road in zip(with_next_row, road_sections(scenario, course, vehicle, rng, with_next_row), strict=True):
        block, front = slice(rows.start, rows.stop - 1), course.distance[rows]
        heights = np.concatenate([road.heights(front), road.heights(front - vehicle.wheelbase_m)]).T
        slope = slopes[block] = road.slope(course.distance[block], vehicle.wheelbase_m)
        forward = course.acceleration[block] + GRAVITY * np.sin(slope)
        sideways = course.speed[block] * course.yaw_rate[block]
        ride = ride or Ride(vehicle, heights[0], STEP)
        position, velocity, acceleration = ride.advance(heights, forward, sideways)

        # Heights count along the road, so speeding up on a slope is no acceleration away from its surface.
        normal = acceleration[:, HEAVE] - course.acceleration[block] * slope + GRAVITY * np.cos(slope)
        pitch, roll = position[:, PITCH], position[:, ROLL]
        motion[block, :3] = _into_body(forward, sideways, normal, pitch + slope, roll)
        motion[block, 3:] = _into_body(np.zeros_like(pitch), velocity[:, PITCH], course.yaw_rate[block], pitch, roll)
        motion[block, 3] += velocity[:, ROLL]
    return motion, slopes


def _move_to(position: tuple[float, ...], motion: Array) -> None:
    """Add the tangential and centripetal acceleration of a point away from the centre of mass."""
    for start in range(0, len(motion), _BLOCK):
        force, rate = motion[start : start + _BLOCK, :3], motion[start : start + _BLOCK, 3:]
        before = min(start, 1)  # the derivative needs a row on either side
        change = np.gradient(motion[start - before : start + _BLOCK + 1, 3:], STEP, axis=0)[before : before + _BLOCK]
        force += np.cross(change, position)
        force += np.cross(rate, np.cross(rate, position))


def _into_body(x: Array, y: Array, z: Array, pitch: Array, roll: Array) -> Array:
    """A vector as seen from axes that have pitched and then rolled."""
    x, z = x * np.cos(pitch) - z * np.sin(pitch), x * np.sin(pitch) + z * np.cos(pitch)
    y, z = y * np.cos(roll) + z * np.sin(roll), z * np.cos(roll) - y * np.sin(roll)
    return np.stack([x, y, z], axis=1)


def _true_modes(scenario: Scenario, vehicle: Vehicle, course: Course, slope: Array) -> Array:
    """Where definitions overlap, the briefer event wins: brake, bump, turn, ramp."""
    mode = np.full(len(slope), Mode.CRUISE, np.uint8)
    mode[np.abs(slope) > modes.RAMP_SLOPE] = Mode.RAMP
    mode[np.abs(course.yaw_rate) > modes.TURN_YAW_RATE] = Mode.TURN
    for bump in scenario.events:
        if isinstance(bump, Bump) and abs(bump.height_m) >= modes.BUMP_HEIGHT:
            front = course.distance_at(bump.at_s)
            for reached in (front, front + vehicle.wheelbase_m):
                left = reached + bump.length_m + vehicle.contact_patch_m
                start, end = np.searchsorted(course.distance, [reached, left], side="right")
                mode[start : end + round(BUMP_RESPONSE_TIME / STEP)] = Mode.BUMP
    mode[course.acceleration < -modes.BRAKE_DECELERATION] = Mode.BRAKE
    return mode
