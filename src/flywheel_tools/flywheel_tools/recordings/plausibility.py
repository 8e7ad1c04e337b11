"""Checks the units and axes of IMU samples against gravity, against each other and against the vehicle's speed."""

import itertools
from collections.abc import Iterable

import numpy as np
from scipy.ndimage import uniform_filter1d

from flywheel_control.compiled import compiled
from flywheel_control.imu import rate_unit
from flywheel_control.imu.rate_unit import RateUnit
from flywheel_control.imu.resampling import IMU_PERIOD, IMU_PERIOD_NS, Resampler
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY
from flywheel_tools.recordings.headings import SPEED, UNITS

SLIGHT_TILT_DEG, MOST_TILT_DEG = 12, 40
_BEYOND_ANY_CAR = 2.0  # g
_CLEAR_CORRELATION = 0.7
_SPEED_TOLERANCE = 1.15  # of a unit's factor
_SURE_SLOPE, _CLEAR_SLOPE = 0.03, 0.06  # standard errors, as fractions of the slope
_CHANGE_TIME = 4  # s
_MOST_BLOCKS = 30  # that are read for evidence
_LEAST_IN_DEGREES = 0.5  # s of evidence
_OFF_THE_ROAD = 0.3 * GRAVITY  # a change of the mean vertical force, as when a sensor is turned by hand
# The usual one for each axis that may point up or down.
_MOUNTINGS = "forward,left,up forward,right,down right,up,back left,down,back up,left,back down,right,back"
_QUARTER_TURN = {"forward": "left", "left": "back", "back": "right", "right": "forward", "up": "up", "down": "down"}


def is_live(values: Array) -> Array:
    """Which of a sensor's rows are evidence: not those that are missing, zero or frozen."""
    return (np.abs(values) < 1e9).all(axis=1) & values.any(axis=1) & (values != np.roll(values, 1, axis=0)).any(axis=1)


def tilt_deg(force: Array, axes: str) -> float:
    """Between a specific force along the sensor's axes, and up as that mounting has it."""
    cosine = body_from_sensor(axes)[2, :3] @ force / max(np.linalg.norm(force), 1e-9)
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def likeliest_axes(force: Array, samples: Array) -> str:
    """Gravity tells up. Turns tell left, since a car's lateral acceleration has the sign of its yaw rate."""
    mountings = [min(_MOUNTINGS.split(), key=lambda axes: tilt_deg(force, axes))]
    for _ in range(3):
        mountings.append(",".join(_QUARTER_TURN[name] for name in mountings[-1].split(",")))
    smooth = uniform_filter1d(samples, 25, axis=0)
    fits = [_correlation(*body_from_sensor(axes)[[1, 5]] @ smooth.T) for axes in mountings]
    return mountings[int(np.argmax(fits)) if max(fits) > _CLEAR_CORRELATION else 0]


def unit_without_gravity(blocks: Iterable[tuple[Array, Array]], speed_unit_size: float | None) -> str | None:
    """Of acceleration: None if nothing tells. Blocks are times (s) and samples, followed by any speed."""
    is_large = False
    for times, values in itertools.islice(blocks, _MOST_BLOCKS):
        if not (live := is_live(values[:, :3]) & np.isfinite(times)).any():
            continue
        if values.shape[1] > 6 and (ratio := _felt_per_speed_change(times[live].astype(float), values[live])):
            # A speed without a unit is in m/s, mph or km/h. Those span a factor of 3.6, and the units one of 9.81.
            ratio /= speed_unit_size or 3.6**-0.5
            for unit, expected in (("m/s2", 1), ("g", 1 / GRAVITY), ("mg", 1000 / GRAVITY)):
                if expected / 2.5 < ratio < expected * 2.5:
                    return unit
        peak = np.quantile(np.linalg.norm(values[live, :3], axis=1), 0.995)
        is_large |= _BEYOND_ANY_CAR < peak < 5 * GRAVITY
        if is_large and values.shape[1] == 6:
            break
    return "m/s2" if is_large else None


def speed_factor(blocks: Iterable[tuple[Array, Array]], *, has_gravity: bool) -> float | None:
    """What turns a speed into m/s, or None if nothing tells. Blocks are times (s), and samples followed by the speed.

    The samples are in SI units and body axes. The forward force follows the speed's derivative, once the gyroscope has
    taken the slope out. The lateral one follows the speed times the yaw rate, but less closely, since the body rolls.
    """
    along, across = np.empty((2, 0)), np.empty((2, 0))  # what the speed implies, and what the IMU feels
    for times, values in itertools.islice(blocks, _MOST_BLOCKS):
        known, live = np.isfinite(times) & np.isfinite(values[:, 6]), np.isfinite(times) & is_live(values[:, :3])
        if not (known.any() and live.any()):
            continue
        at, (forward, left, _, _, pitch_rate, yaw_rate, _) = times[live].astype(float), values[live].T
        speed = np.interp(at, times[known].astype(float), values[known, 6])
        forward = forward + has_gravity * GRAVITY * np.cumsum(pitch_rate * np.diff(at, prepend=at[0]))
        at, speed, forward, *turning = _means_by_second(at, speed, forward, speed * yaw_rate, left)
        pairs = np.array([np.diff(speed) / np.diff(at), (forward[1:] + forward[:-1]) / 2])
        along = np.hstack([along, pairs[:, _CHANGE_TIME:] - pairs[:, :-_CHANGE_TIME]])  # free of the gyroscope's drift
        across = np.hstack([across, turning])
        if factor := _clear_slope(along, _SURE_SLOPE):
            return factor
    return _clear_slope(along, _CLEAR_SLOPE) or _clear_slope(across, _SURE_SLOPE)


def _clear_slope(pairs: Array, relative_error: float) -> float | None:
    """The size of the regression's slope, if its standard error is small enough."""
    cause, force = pairs
    if len(cause) < 5 or np.ptp(force) < 1:
        return None
    explained = _correlation(cause, force) ** 2
    is_clear = 1 - explained < relative_error**2 * explained * (len(cause) - 2)
    return abs(float(np.polyfit(cause, force, 1)[0])) if is_clear else None


def speed_unit(factor: float) -> str | None:
    """Knots are too close to mph to be told from it by this, and rare on the road, so they have to be stated."""
    misfits = {unit: abs(np.log(factor / size)) for unit, size in UNITS[SPEED].items()}
    unit = min(misfits, key=lambda unit: misfits[unit])
    return unit if unit != "knots" and misfits[unit] < np.log(_SPEED_TOLERANCE) else None


def _means_by_second(times: Array, *columns: Array) -> list[Array]:
    """Of the times, and of each column."""
    seconds = np.unique(np.floor(times - times[0]), return_inverse=True)[1]
    return [np.bincount(seconds, each) / np.bincount(seconds) for each in (times, *columns)]


def _felt_per_speed_change(times: Array, values: Array) -> float | None:
    """The slope of acceleration over the speed's derivative, both as means over a second, on the axis that fits."""
    if not (known := np.isfinite(values[:, 6])).any():
        return None
    speeds = np.interp(times, times[known], values[known, 6])
    at, speed, *forces = _means_by_second(times, speeds, *values.T[:3])
    if len(at) <= 5:
        return None
    change, forces = np.diff(speed) / np.diff(at), [(force[1:] + force[:-1]) / 2 for force in forces]
    force = max(forces, key=lambda each: abs(_correlation(each, change)))
    is_clear = abs(_correlation(force, change)) > _CLEAR_CORRELATION and np.ptp(speed) > 2
    return float(np.std(force) / np.std(change)) if is_clear else None


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if len(first) > 2 and np.ptp(first) * np.ptp(second) > 1e-12 else 0.0


class RateCheck:
    """Live ingestion's test for a gyroscope in deg/s, summed over a recording."""

    def __init__(self) -> None:
        self._resampler, self._unit = Resampler(), rate_unit.RateUnit()
        self._tally = np.zeros(4, np.int64)  # the last stamp, samples since a gap, those for deg/s, those against

    def finds_degrees(self, stamps_ns: Array, samples: Array) -> bool:
        """So far. Samples are in body axes, with the force in m/s² and the rates as written."""
        live = is_live(samples[:, :3]) & (np.abs(samples[:, 3:]) < 1e9).all(axis=1)
        even = self._resampler.add(stamps_ns[live], samples[live].clip(-99, 99))
        _count_evidence(self._unit, self._tally, even.stamps_ns, even.samples)
        return bool(self._tally[2] * IMU_PERIOD > _LEAST_IN_DEGREES and self._tally[2] > self._tally[3])


@compiled
def _count_evidence(unit: RateUnit, tally: Array, stamps_ns: Array, samples: Array) -> None:
    for index, stamp_ns in enumerate(stamps_ns):
        tally[0], tally[1] = stamp_ns, tally[1] + 1 if stamp_ns == tally[0] + IMU_PERIOD_NS else 1
        unit.evidence, unit.in_degrees = 1.0, True  # from where only evidence moves it, either way
        rate_unit.step(unit, samples[index], tally[1])
        if unit.evidence > 1:
            tally[2] += 1
        elif 0 < unit.evidence < 1 or abs(unit.means[0, 2] - GRAVITY) > _OFF_THE_ROAD:
            tally[3] += 1
