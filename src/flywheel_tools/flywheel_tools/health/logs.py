"""Each estimator over a log: one row out for each row in, from that row and those before it alone."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.config import InputError
from flywheel_control.imu import Resampler
from flywheel_control.imu_check import ImuCheck
from flywheel_control.rig import Rig
from flywheel_control.units import NS_PER_S
from flywheel_health import battery, motor_features, stress
from flywheel_health.fatigue import UPDATE_PERIOD, FatigueLife
from flywheel_health.model import HealthModel
from flywheel_health.motor import Heat, HeatWatch, MotorEstimator
from flywheel_tools.recordings.named_columns import Log

STRESS, SPEED = "stress_mpa", "speed_m_s"
MEGAPASCAL = 1e6

_SLOWEST_LOG, _SLOWEST_IMU = 60.0, 0.021  # s between rows
_STRONGEST = 3000.0  # MPa

Row = tuple[float, list[float], Array]  # the time, the estimates, and which inputs are out of range


class MotorLog:
    def __init__(self, model: HealthModel, rig: Rig) -> None:
        self._estimator, self._watch = MotorEstimator(model), HeatWatch(rig.health.motor)
        self._hottest, self.exceeded = np.full(len(model.card.outputs), np.nan), False
        self.columns = model.card.outputs

    def rows(self, log: Log) -> Iterator[Row]:
        for times, values in log.blocks(motor_features.INPUTS, _SLOWEST_LOG):
            for time, inputs, outside in zip(
                times.tolist(), values, self._estimator.model.outside(values), strict=True
            ):
                if self._estimator.add(time, inputs):
                    self._watch.add(time, self._estimator.parts())
                    self._hottest = np.fmax(self._hottest, self._estimator.temperatures)
                    self.exceeded |= self._watch.heat != Heat.FINE
                yield time, self._estimator.temperatures.tolist(), outside

    def summary(self) -> dict[str, Any]:
        return {f"hottest_{name}_c": value for name, value in zip(self.columns, self._hottest.tolist(), strict=True)}


class BatteryLog:
    columns, exceeded = ("soc", "predicted_voltage_v"), False

    def __init__(self, model: HealthModel, rig: Rig) -> None:
        self._estimator = battery.BatteryEstimator(model, rig.health.battery)

    def rows(self, log: Log) -> Iterator[Row]:
        estimator = self._estimator
        for times, values in log.blocks(battery.INPUTS, _SLOWEST_LOG):
            for time, inputs, outside in zip(times.tolist(), values, estimator.model.outside(values), strict=True):
                estimator.add(time, inputs)
                yield time, [estimator.soc, estimator.predicted_voltage], outside

    def summary(self) -> dict[str, Any]:
        return {"last_soc": float(self._estimator.soc)}


class FatigueLog:
    """A log with a measured stress is counted as it is."""

    columns = (STRESS, "damage", "remaining_km")

    def __init__(self, model: HealthModel, rig: Rig) -> None:
        self._life, self._estimator = FatigueLife(rig.health.fatigue), stress.StressEstimator(model)
        self._resampler, self._check = Resampler(), ImuCheck(rig.imu.axes)
        self._origin = self._last_time = self._stress = math.nan
        self._shown = [0.0, math.nan]

    @property
    def exceeded(self) -> bool:
        return self._life.alarm

    def rows(self, log: Log) -> Iterator[Row]:
        is_measured, has_speed = log.has(STRESS), log.has(SPEED)
        signals = [STRESS] if is_measured else list(stress.INPUTS)
        held: Row | None = None
        for times, values in log.blocks([*signals, *[SPEED] * has_speed], np.inf if is_measured else _SLOWEST_IMU):
            self._origin = np.fmin.reduce(times) if math.isnan(self._origin) else self._origin
            minutes = (np.nan_to_num(times - self._origin)) // UPDATE_PERIOD
            edges = np.flatnonzero(np.diff(minutes)) + 1
            for part_times, part in zip(np.split(times, edges), np.split(values, edges), strict=True):
                if (part_times[0] - self._origin) // UPDATE_PERIOD != (self._last_time - self._origin) // UPDATE_PERIOD:
                    self._update()
                if has_speed:
                    self._life.travel(part[:, -1], np.diff(part_times, prepend=self._last_time))
                self._last_time = part_times[-1]
                stresses, outside = (
                    self._measured(log, part[:, 0]) if is_measured else self._estimated(log, part_times, part[:, :6])
                )
                for time, value, flags in zip(
                    part_times.tolist(), (stresses / MEGAPASCAL).tolist(), outside, strict=True
                ):
                    if held:
                        yield held
                    held = time, [value, *self._shown], flags
        if held:  # the last row has the total
            self._update()
            yield held[0], [held[1][0], *self._shown], held[2]

    def summary(self) -> dict[str, Any]:
        return {"damage": self._life.damage, "distance_km": self._life.distance / 1000, "remaining_km": self._shown[1]}

    def _update(self) -> None:
        self._shown = [self._life.damage, self._life.remaining_distance / 1000]

    def _measured(self, log: Log, megapascals: Array) -> tuple[Array, Array]:
        if (largest := np.fmax.reduce(np.abs(megapascals))) > _STRONGEST:
            raise InputError(
                f"{log.path}: {STRESS} reaches {largest:g}, which no metal bears. Empty such cells, or check the unit"
            )
        self._life.add(megapascals * MEGAPASCAL)
        return megapascals * MEGAPASCAL, np.zeros((len(megapascals), len(stress.INPUTS)), bool)

    def _estimated(self, log: Log, times: Array, raw: Array) -> tuple[Array, Array]:
        elapsed = times - self._origin
        stamps_ns = np.round(np.where(np.abs(elapsed) < 1e9, elapsed + 1, 0) * NS_PER_S).astype(np.int64)
        even = self._resampler.add(stamps_ns, raw)
        samples, usable = self._check.correct(even.stamps_ns, even.samples)
        if len(usable) > 100 and not usable.any():
            raise InputError(f"{log.path}: {self._check.error}")
        stresses = self._estimator.add(even.stamps_ns[usable], samples[usable])
        self._life.add(stresses)
        # Each row shows the newest estimate that it has completed.
        newest = np.searchsorted(even.completed_ns[usable], stamps_ns, side="right")
        shown, self._stress = np.append(self._stress, stresses)[newest], np.append(self._stress, stresses)[-1]
        outside = np.vstack([np.zeros(6, bool), self._estimator.model.outside(samples[usable])])[newest]
        return shown, outside | ~np.isfinite(raw)


LOGS: dict[str, Any] = {"motor": MotorLog, "battery": BatteryLog, "fatigue": FatigueLog}
