"""The IMU samples of a CSV file, or of two where the gyroscope has its own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.csv_sensor import COLUMNS_HELP, CsvOptions, CsvSensors
from flywheel_tools.recordings.csv_speed import CsvSpeed
from flywheel_tools.recordings.gyro_join import GyroJoin
from flywheel_tools.recordings.headings import ACCEL, GYRO
from flywheel_tools.recordings.time_base import RawBlock

_START_NS = NS_PER_S  # the first row's stamp; 0 would mean that it has none


class CsvImu:
    def __init__(self, path: Path, options: CsvOptions, speed_column: str | None, notices: list[str]) -> None:
        self.file = self._gyro = CsvSensors(path, [ACCEL] if options.gyro_file else [ACCEL, GYRO], options, notices)
        if options.gyro_file:
            alike = options.columns and re.sub(r"\ba([xyz])\b", r"g\1", options.columns.lower())
            self._gyro = CsvSensors(options.gyro_file, [GYRO], replace(options, columns=alike), notices)
        elif options.gyro_unit and not self._gyro.columns[GYRO]:
            raise InputError(f"{path}: no columns of angular rate. {COLUMNS_HELP}")
        self.speed = CsvSpeed.find(self.file, speed_column, options.speed_unit)
        self.units = self.file.units | self._gyro.units
        self.description = f"{self.file.describe(ACCEL)}{self._gyro.describe(GYRO)}time {self.file.clock().description}"

    def blocks(self) -> Iterator[RawBlock]:
        """One sample for each row of acceleration, in the file's units."""
        join, origin = GyroJoin(None if self._gyro is self.file else self._gyro.blocks()), np.nan
        speed = self.speed
        for times, values in self.file.blocks(*[speed.column] if speed else []):
            samples, cells = values[:, :6], values[:, 6] if speed else np.full(len(times), np.nan)
            keep = np.isnan(cells) | ~np.isnan(samples).all(axis=1)  # the speed may have rows of its own
            if self._gyro.columns[GYRO]:
                keep &= join.fill(times, samples)
            else:
                samples[:, 3:] = 0.0
            origin = next(iter(times[keep & np.isfinite(times)]), np.nan) if np.isnan(origin) else origin
            elapsed_ns = (times - origin) * NS_PER_S
            elapsed_ns[~(np.abs(elapsed_ns) < 2**61)] = -_START_NS
            stamps_ns = np.round(elapsed_ns).astype(np.int64) + _START_NS
            speeds = speed.at(stamps_ns, cells) if speed else cells
            if keep.any():
                yield RawBlock(stamps_ns[keep], samples[keep], speeds[keep])
