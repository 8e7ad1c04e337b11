"""The IMU samples of a CSV file, or of two where the gyroscope has its own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.csv_sensor import COLUMNS_HELP, CsvOptions, CsvSensors
from flywheel_tools.recordings.gyro_join import GyroJoin
from flywheel_tools.recordings.headings import ACCEL, GYRO
from flywheel_tools.recordings.time_base import RawBlock

_START_NS = NS_PER_S  # the first row's stamp; 0 would mean that it has none


class CsvImu:
    def __init__(self, path: Path, options: CsvOptions, notices: list[str]) -> None:
        self.file = self._gyro = CsvSensors(path, [ACCEL] if options.gyro_file else [ACCEL, GYRO], options, notices)
        if options.gyro_file:
            alike = options.columns and re.sub(r"\ba([xyz])\b", r"g\1", options.columns.lower())
            self._gyro = CsvSensors(options.gyro_file, [GYRO], replace(options, columns=alike), notices)
        elif options.gyro_unit and not self._gyro.columns[GYRO]:
            raise InputError(f"{path}: no columns of angular rate. {COLUMNS_HELP}")
        self.units = self.file.units | self._gyro.units
        self.description = f"{self.file.describe(ACCEL)}{self._gyro.describe(GYRO)}time {self.file.clock().description}"

    def blocks(self) -> Iterator[RawBlock]:
        """One sample for each row of acceleration, in the file's units."""
        join, origin = GyroJoin(None if self._gyro is self.file else self._gyro.blocks()), np.nan
        for times, samples in self.file.blocks():
            if self._gyro.columns[GYRO]:
                keep = join.fill(times, samples)
                times, samples = times[keep], samples[keep]
            else:
                samples[:, 3:] = 0.0
            origin = next(iter(times[np.isfinite(times)]), np.nan) if np.isnan(origin) else origin
            elapsed_ns = (times - origin) * NS_PER_S
            elapsed_ns[~(np.abs(elapsed_ns) < 2**61)] = -_START_NS
            if len(samples):
                yield RawBlock(np.round(elapsed_ns).astype(np.int64) + _START_NS, samples)
