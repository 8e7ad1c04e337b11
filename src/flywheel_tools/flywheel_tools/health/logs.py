"""Each estimator over a log: one row out for each row in, from that row and those before it alone."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.resampling import FROZEN_SAMPLES, IMU_PERIOD, Resampler
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_health import battery, motor_features, stress
from flywheel_health.fatigue import UPDATE_PERIOD, FatigueLife
from flywheel_health.imu_rate import SLOWEST_IMU, raw_period
from flywheel_health.model import HealthModel
from flywheel_health.motor import Heat, HeatWatch, MotorEstimator
from flywheel_tools.recordings.named_columns import Log

STRESS, SPEED = "stress_mpa", "speed_m_s"
MEGAPASCAL = 1e6

_SLOWEST_LOG = 60.0  # s between rows
_FIRST_ROWS = 60  # whose estimates are void if the coolant's first readings prove wrong
_STRONGEST = 3000.0  # MPa
_LONGEST_GAUGE_GAP = 3.0  # of its usual steps


Row = tuple[float, list[float], Array, Array]  # the time, the estimates, the inputs out of range, and those not used


def _one_by_one(log: Log, names: tuple[str, ...], model: HealthModel) -> Iterator[tuple[float, Array, Array]]:
    for times, values in log.blocks(names, _SLOWEST_LOG):
        yield from zip(times.tolist(), values, model.outside(values), strict=True)


class MotorLog:
    def __init__(self, model: HealthModel, rig: Rig) -> None:
        self._estimator, self._watch = MotorEstimator(model), HeatWatch(rig.health.motor)
        self._hottest, self.exceeded = np.full(len(model.card.outputs), np.nan), False
        self.columns, self.notices = model.card.outputs, list[str]()

    def rows(self, log: Log) -> Iterator[Row]:
        check, problems, validated = self._estimator.check, Counter[str](), 0
        for time, inputs, outside in _one_by_one(log, motor_features.INPUTS, self._estimator.model):
            is_new = self._estimator.add(time, inputs)
            if check.coolant.is_revised and problems.total() < _FIRST_ROWS:
                self._hottest[:], self.exceeded = np.nan, False
            problems[check.problem] += 1
            validated += check.is_validated
            if is_new:
                self._watch.add(time, self._estimator.parts())
                self._hottest = np.fmax(self._hottest, self._estimator.temperatures)
                self.exceeded |= self._watch.heat != Heat.FINE
            yield time, self._estimator.temperatures.tolist(), outside, check.implausible
        del problems[""]
        if problems.total() > validated:
            raise InputError(f"{log.path}: {next(iter(problems))}. Expected r/min, N·m, A and V")
        self.notices += [f"In {problems.total()} rows, {first}." for first in list(problems)[:1]]

    def summary(self) -> dict[str, Any]:
        return {f"hottest_{name}_c": value for name, value in zip(self.columns, self._hottest.tolist(), strict=True)}


class BatteryLog:
    columns, exceeded = ("soc", "predicted_voltage_v"), False

    def __init__(self, model: HealthModel, rig: Rig) -> None:
        self._estimator = battery.BatteryEstimator(model, rig.health.battery)
        self.notices: list[str] = []

    def rows(self, log: Log) -> Iterator[Row]:
        estimator, check, problems = self._estimator, self._estimator.check, Counter[str]()
        for time, inputs, outside in _one_by_one(log, battery.INPUTS, estimator.model):
            estimator.add(time, inputs)
            problems[check.current_problem or check.voltage_problem] += 1
            yield time, [estimator.soc, estimator.predicted_voltage], outside, check.implausible
        sound = problems.pop("", 0)
        if check.current_problem or problems.total() > sound:
            raise InputError(f"{log.path}: {check.current_problem or problems.most_common(1)[0][0]}")
        self.notices += [f"In {count} rows, {problem}." for problem, count in problems.most_common(1)]

    def summary(self) -> dict[str, Any]:
        return {"last_soc": float(self._estimator.soc)}


class FatigueLog:
    """A log with a measured stress is counted as it is."""

    columns = (STRESS, "damage", "remaining_km")

    def __init__(self, model: HealthModel, rig: Rig) -> None:
        self._life, self._estimator = FatigueLife(rig.health.fatigue), stress.StressEstimator(model)
        self._resampler, self._check = Resampler(), ImuCheck(rig.imu.axes)
        self._origin = self._last_time = self._stress = math.nan
        self._shown, self._imu_period = [0.0, math.nan], IMU_PERIOD
        self._gauge_repeats, self._gauge_time, self._gauge_step = stress.Repeats(), math.nan, math.nan
        self._counted = 0.0  # s whose stress has been counted
        self._last_speed = np.array([math.nan, 0.0])  # its time, and what had been counted by then
        self._logged = 0.0  # s

    @property
    def notices(self) -> list[str]:
        if self._logged - self._counted < max(1.0, 0.01 * self._logged):
            return []
        return [
            f"The stress is missing or frozen for {self._logged - self._counted:.0f} of {self._logged:.0f} s. "
            "Neither damage nor distance is counted there."
        ]

    @property
    def exceeded(self) -> bool:
        return self._life.alarm

    def rows(self, log: Log) -> Iterator[Row]:
        is_measured, has_speed = log.has(STRESS), log.has(SPEED)
        signals = [STRESS] if is_measured else list(stress.INPUTS)
        held: Row | None = None
        for times, values in log.blocks([*signals, *[SPEED] * has_speed], np.inf if is_measured else SLOWEST_IMU):
            self._origin = np.fmin.reduce(times) if math.isnan(self._origin) else self._origin
            minutes = (np.nan_to_num(times - self._origin)) // UPDATE_PERIOD
            edges = np.flatnonzero(np.diff(minutes)) + 1
            for part_times, part in zip(np.split(times, edges), np.split(values, edges), strict=True):
                if (part_times[0] - self._origin) // UPDATE_PERIOD != (self._last_time - self._origin) // UPDATE_PERIOD:
                    self._update()
                self._logged += float(np.nansum(np.diff(part_times, prepend=self._last_time).clip(0, _SLOWEST_LOG)))
                self._last_time = part_times[-1]
                stresses, counted, outside, rejected = (
                    self._measured(log, part_times, part[:, 0])
                    if is_measured
                    else self._estimated(log, part_times, part[:, :6])
                )
                if has_speed:
                    self._travel(part_times, part[:, -1], self._counted + counted)
                self._counted += counted[-1]
                for time, value, *flags in zip(
                    part_times.tolist(), (stresses / MEGAPASCAL).tolist(), outside, rejected, strict=True
                ):
                    if held:
                        yield held
                    held = time, [value, *self._shown], flags[0], flags[1]
        if held:  # the last row has the total
            self._update()
            yield held[0], [held[1][0], *self._shown], held[2], held[3]

    def summary(self) -> dict[str, Any]:
        return {"damage": self._life.damage, "distance_km": self._life.distance / 1000, "remaining_km": self._shown[1]}

    def _update(self) -> None:
        self._shown = [self._life.damage, self._life.remaining_distance / 1000]

    def _travel(self, times: Array, speeds: Array, counted: Array) -> None:
        """The speed may have fewer rows than the stress."""
        is_given = np.isfinite(times + speeds)
        marks = np.vstack([self._last_speed, np.column_stack([times, counted])[is_given]])
        self._life.travel(speeds[is_given], *np.diff(marks, axis=0).T)
        self._last_speed = marks[-1]

    def _measured(self, log: Log, times: Array, megapascals: Array) -> tuple[Array, Array, Array, Array]:
        """For each row: the stress, the time counted up to it, and the flags of a `Row`."""
        if (largest := np.fmax.reduce(np.abs(megapascals))) > _STRONGEST:
            raise InputError(
                f"{log.path}: {STRESS} reaches {largest:g}, which no metal bears. Empty such cells, or check the unit"
            )
        self._life.add(megapascals * MEGAPASCAL)
        is_given, counted = np.isfinite(times + megapascals), np.zeros(len(times))
        if is_given.any():
            steps, self._gauge_time = np.diff(times[is_given], prepend=self._gauge_time), times[is_given][-1]
            if (steps > 0).sum() > 2:
                self._gauge_step = float(np.median(steps[steps > 0]))
            is_live = self._gauge_repeats.add(megapascals[is_given, None]) < FROZEN_SAMPLES
            is_unbroken = (steps > 0) & ~(steps > _LONGEST_GAUGE_GAP * self._gauge_step)
            counted[is_given] = np.where(is_live & is_unbroken, steps, 0)
        no_flags = np.zeros((len(times), len(stress.INPUTS)), bool)
        return megapascals * MEGAPASCAL, counted.cumsum(), no_flags, no_flags

    def _estimated(self, log: Log, times: Array, raw: Array) -> tuple[Array, Array, Array, Array]:
        elapsed = times - self._origin
        stamps_ns = np.round(np.where(np.abs(elapsed) < 1e9, elapsed + 1, 0) * NS_PER_S).astype(np.int64)
        rejected = stress.implausible(raw) & np.isfinite(raw)  # before a spike is interpolated into its neighbours
        if len(raw) > 100 and (fraction := rejected[:, 3:].any(axis=1).mean()) > 0.05:
            raise InputError(
                f"{log.path}: gx, gy or gz is beyond any vehicle's in {fraction:.0%} of rows; expected rad/s"
            )
        # An accelerometer that is wrong throughout goes on to the check of gravity, which says how.
        is_used = ~rejected.any(axis=1) | (rejected[:, :3].any(axis=1).all() and not self._counted)
        even = self._resampler.add(stamps_ns[is_used], raw[is_used])
        samples, usable = self._check.correct(even.stamps_ns, even.samples)
        if len(usable) > 100 and not usable.any():
            raise InputError(f"{log.path}: {self._check.error}")
        self._imu_period = raw_period(even) or self._imu_period
        stresses = self._estimator.add(even.stamps_ns[usable], samples[usable], self._imu_period)
        self._life.add(stresses)
        is_counted = np.isfinite(stresses) & ~self._estimator.is_frozen & (self._imu_period <= SLOWEST_IMU)
        # Each row shows the newest estimate that it has completed.
        newest = np.searchsorted(even.completed_ns[usable], stamps_ns, side="right")
        shown, self._stress = np.append(self._stress, stresses)[newest], np.append(self._stress, stresses)[-1]
        outside = np.vstack([np.zeros(6, bool), self._estimator.model.outside(samples[usable])])[newest]
        rejected[:, :3] |= np.append(False, self._estimator.is_frozen)[newest, None]
        counted = IMU_PERIOD * np.append(0, is_counted.cumsum())[np.maximum.accumulate(newest)]
        return shown, counted, outside | ~np.isfinite(raw), rejected


LOGS: dict[str, Any] = {"motor": MotorLog, "battery": BatteryLog, "fatigue": FatigueLog}
