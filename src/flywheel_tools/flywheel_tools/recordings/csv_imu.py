"""The IMU samples of a CSV file, or of two where the gyroscope has its own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.config import InputError
from flywheel_control.imu import LONGEST_GAP_NS
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.csv_columns import ACCEL, GYRO
from flywheel_tools.recordings.csv_sensor import COLUMNS_HELP, CsvOptions, CsvSensor

_START_NS = NS_PER_S  # the first row's stamp; 0 would mean that it has none
_MOST_WAITING = 2_000_000  # gyroscope samples
_MOST_WITHOUT_RATES = 0.1  # of the rows


class CsvImu:
    def __init__(self, path: Path, options: CsvOptions, notices: list[str]) -> None:
        self._path, self._has_own_file = path, options.gyro_file is not None
        self._accel = CsvSensor(path, ACCEL, options, notices, bare_axes=True)
        if not self._accel.columns:
            raise InputError(
                f"{path}: no columns of acceleration. {COLUMNS_HELP}. A gyroscope's own file goes with --gyro"
            )
        alike = options.columns and re.sub(r"\ba([xyz])\b", r"g\1", options.columns.lower())
        gyro_options = replace(options, columns=alike) if options.gyro_file else options
        gyro = CsvSensor(options.gyro_file or path, GYRO, gyro_options, notices, bare_axes=self._has_own_file)
        if not gyro.columns and (options.gyro_file or options.gyro_unit):
            raise InputError(f"{options.gyro_file or path}: no columns of angular rate. {COLUMNS_HELP}")
        self._gyro = gyro if gyro.columns else None
        self.accel_unit, self.gyro_unit = self._accel.unit, gyro.unit
        self.description = (
            f"acceleration from {self._accel.describe()} in {self.accel_unit or 'm/s2'}; "
            + (f"angular rate from {gyro.describe()} in {gyro.unit or 'rad/s'}; " if self._gyro else "")
            + f"time {self._accel.clock.description}"
        )
        self._origin: np.longdouble | None = None

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Stamps (ns) and samples in SI, one for each row of acceleration."""
        rates = _Rates(self._gyro.blocks() if self._gyro and self._has_own_file else iter(()))
        for times, values in self._accel.blocks(None if self._has_own_file else self._gyro):
            if values.shape[1] == 6:
                rates.add(times, values[:, 3:])
                only_rates = np.isnan(values[:, :3]).all(axis=1) & np.isfinite(values[:, 3:]).all(axis=1)
                times, values = times[~only_rates], values[~only_rates]
            if self._origin is None and np.isfinite(times).any():
                self._origin = times[np.isfinite(times)][0]
            samples = np.hstack([values, np.full((len(values), 6 - values.shape[1]), np.nan if self._gyro else 0.0)])
            lacking = np.isnan(samples[:, 3:]).all(axis=1)
            samples[lacking, 3:] = rates.at(times)[lacking]
            unmatched = np.isnan(samples[lacking & np.isfinite(values[:, 0]), 3]).sum()
            if len(samples) > 100 and unmatched > _MOST_WITHOUT_RATES * len(samples):
                raise InputError(
                    f"{self._path}: many rows have no angular rate near their time. "
                    "Is the file of --gyro from this recording? Or leave the rates out with --columns"
                )
            if len(samples):
                yield self._stamps_ns(times), samples

    def _stamps_ns(self, times: Array) -> Array:
        elapsed_ns = (times - (self._origin or 0)) * NS_PER_S
        usable = np.abs(elapsed_ns) < 2**61
        return np.where(usable, np.round(np.where(usable, elapsed_ns, 0)).astype(np.int64) + _START_NS, 0)


class _Rates:
    """A gyroscope's samples, interpolated at the accelerometer's times. NaN where it has none near."""

    def __init__(self, blocks: Iterator[tuple[Array, Array]]) -> None:
        self._blocks, self._times, self._values = blocks, np.empty(0), np.empty((0, 3))

    def add(self, times: Array, values: Array) -> None:
        usable = np.isfinite(times) & np.isfinite(values).all(axis=1)
        times, values = np.append(self._times, times[usable].astype(float)), np.vstack([self._values, values[usable]])
        order = np.argsort(times, kind="stable")[-_MOST_WAITING:]
        self._times, self._values = times[order], values[order]

    def at(self, times: Array) -> Array:
        times = times.astype(float)
        last = np.nanmax(times, initial=-np.inf)
        while not (len(self._times) and self._times[-1] >= last) and (block := next(self._blocks, None)):
            self.add(*block)
        if not len(self._times):
            return np.full((len(times), 3), np.nan)
        values = np.stack([np.interp(times, self._times, axis) for axis in self._values.T], axis=1)
        after = np.searchsorted(self._times, times).clip(max=len(self._times) - 1)
        distance = np.minimum(np.abs(self._times[after] - times), np.abs(self._times[np.maximum(after - 1, 0)] - times))
        values[~(distance <= LONGEST_GAP_NS / NS_PER_S)] = np.nan
        kept = max(int(np.searchsorted(self._times, last)) - 1, 0)
        self._times, self._values = self._times[kept:], self._values[kept:]
        return values
