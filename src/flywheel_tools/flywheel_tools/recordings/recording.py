"""A bag or a CSV file as a stream of IMU samples and vehicle speeds in SI units, checked against gravity and itself."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.imu.resampling import LONGEST_GAP_NS
from flywheel_control.imu.vehicle_speed import FASTEST
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_control.records import Array
from flywheel_control.units import GRAVITY, NS_PER_S
from flywheel_tools.recordings import plausibility
from flywheel_tools.recordings.bag import Bag, is_bag
from flywheel_tools.recordings.bag_imu import BagImu
from flywheel_tools.recordings.csv_imu import CsvImu
from flywheel_tools.recordings.csv_sensor import COLUMNS_HELP, CsvOptions
from flywheel_tools.recordings.csv_speed import CsvSpeed
from flywheel_tools.recordings.headings import ACCEL, GYRO, SPEED, UNITS
from flywheel_tools.recordings.time_base import retimed

_START_TIME = 1.0  # s
_SHUTDOWN_TIME = 3.0  # s, by which a recorder may outlast the drivers
_CHANNELS = ("ax", "ay", "az", "gx", "gy", "gz")
_FASTEST = 50_000  # Hz
_MOST_WEIGHTLESS, _MOST_REPEATED = 0.05, 0.3  # of the samples
_LOOK_AHEAD = 50  # blocks, for one in which the sensor works


@dataclass(frozen=True)
class ReadOptions:
    axes: str | None = None
    no_gravity: bool = False
    topic: str | None = None
    definition: Path | None = None
    csv: CsvOptions = field(default_factory=CsvOptions)
    vehicle_speed: str | None = None  # its topic or its column's heading, or NO_SOURCE


class Recording:
    def __init__(self, path: Path, options: ReadOptions, usual_axes: str = BODY_AXES) -> None:
        """`usual_axes` hold unless the options or the recording name others."""
        for file in (path, options.definition, options.csv.gyro_file):
            if file and not (file.is_file() or (file == path and file.is_dir())):
                raise InputError(f"{file}: no such file")
        self.path, self.options = path, options
        self.notices: list[str] = []
        self.samples = 0  # read so far
        self.bag = Bag(path, self.notices, options.definition) if is_bag(path) else None
        self._source = source = self._open()
        self.description, self.topic = source.description, source.topic if isinstance(source, BagImu) else ""
        self._accel_unit = options.csv.accel_unit or source.units.get(ACCEL)
        self._gyro_unit = options.csv.gyro_unit or source.units.get(GYRO)
        self._scale = np.repeat([UNITS[ACCEL][self._accel_unit or "m/s2"], UNITS[GYRO][self._gyro_unit or "rad/s"]], 3)
        self._offset, self._rate_check = np.zeros(6), plausibility.RateCheck()
        self._needs: dict[str, str] = {}  # options that the file lacks, each with the evidence
        self._speed, self._speed_scale, self._has_had_speed = source.speed, 1.0, False
        self._mount(
            options.axes or (BODY_AXES if isinstance(source, BagImu) and source.is_in_body_axes else usual_axes)
        )

        self._blocks = retimed(source.blocks(), self.notices)
        stamps_ns, samples = self._first_working()
        self._check_time(stamps_ns)
        self.has_gyroscope = bool(samples[:, 3:].any())
        live = plausibility.is_live(samples[:, :3])
        self._check_acceleration(samples[live] if np.count_nonzero(live) >= 3 else samples)
        if self._needs:  # the gyroscope's unit may show only later, and the message is to name every option
            for _ in self.blocks() if not self._gyro_unit else ():
                pass
            raise self._ask()
        self._scale_speed()

    @property
    def speed_source(self) -> str | None:
        """Where the vehicle's speed is read from."""
        return self._speed.description if self._speed else None

    def blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        """Stamps (ns), samples in the sensor's axes and with gravity, and the vehicle's speeds. There is one pass."""
        for stamps_ns, samples, speeds in self._blocks:
            self.samples += len(samples)
            with np.errstate(all="ignore"):
                samples = samples * self._scale + self._offset
                in_degrees = not self._gyro_unit and self._rate_check.finds_degrees(
                    stamps_ns, samples @ self.mounting.T
                )
            if in_degrees:
                converted = samples @ self.mounting.T * np.repeat([1, UNITS[GYRO]["deg/s"]], 3)
                if plausibility.RateCheck().finds_degrees(stamps_ns, converted):
                    raise self._refuse("its angular rates are too large even for deg/s. Convert raw counts to a unit")
                self._needs["--gyro-unit deg/s"] = (
                    "read as rad/s, its angular rates turn the sensor far more than its acceleration shows"
                )
                raise self._ask()
            self.has_gyroscope = self.has_gyroscope or bool(np.nan_to_num(samples[:, 3:]).any())
            speeds = np.where(np.abs(speeds) * self._speed_scale <= FASTEST, speeds * self._speed_scale, np.nan)
            self._has_had_speed = self._has_had_speed or bool(np.isfinite(speeds).any())
            yield stamps_ns, samples, speeds
        if self._speed and not self._has_had_speed:
            if problem := self._speed.problem:
                self.notices.append(f"The vehicle's speed from {self.speed_source} was not used: {problem}.")
            self._speed = None

    @property
    def silent_end(self) -> float:
        """Once all blocks have been taken: for how long (s) a bag's other topics outlast its IMU."""
        silence = self._source.silent_end if isinstance(self._source, BagImu) else 0.0
        return silence if silence > _SHUTDOWN_TIME else 0.0

    def _scale_speed(self) -> None:
        if isinstance(speed := self._speed, CsvSpeed):
            if notice := speed.find_unit(self.mounting * self._scale, has_gravity=not self.options.no_gravity):
                self.notices.append(notice)
            self._speed, self._speed_scale = (speed, UNITS[SPEED][speed.unit]) if speed.unit else (None, np.nan)

    def _refuse(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    def _ask(self) -> InputError:
        return self._refuse(f"{'; and '.join(self._needs.values())}. Give {' '.join(self._needs)}")

    def _open(self) -> BagImu | CsvImu:
        csv = self.options.csv
        if self.bag and csv != CsvOptions(accel_unit=csv.accel_unit, gyro_unit=csv.gyro_unit):
            raise self._refuse("--columns, --time-unit, --sample-rate, --gyro and --speed-unit are for CSV files only")
        if not self.bag and (self.options.topic or self.options.definition):
            raise self._refuse("--topic and --definition are for bags only")
        if self.bag:
            return BagImu(self.bag, self.options.topic, self.options.vehicle_speed, self.notices)
        return CsvImu(self.path, csv, self.options.vehicle_speed, self.notices)

    def _mount(self, axes: str) -> None:
        try:
            self.axes, self.mounting = axes, body_from_sensor(axes)
        except ValueError as error:
            raise InputError(f"--axes: {error}") from error

    def _first_working(self) -> tuple[Array, Array]:
        """The whole samples of the first block in which the accelerometer works, or else of the first with any."""
        seen, found = [], None
        for stamps_ns, samples, speeds in itertools.islice(self._blocks, _LOOK_AHEAD):
            seen.append((stamps_ns, samples, speeds))
            whole = (np.abs(samples) < 1e9).all(axis=1) & (stamps_ns != 0)
            works = np.count_nonzero(plausibility.is_live(samples[whole, :3])) > 100
            if works or (found is None and np.count_nonzero(whole) >= 3):
                found = stamps_ns[whole], samples[whole]
            if works:
                break
        if found is None:
            empty = [name for at, name in enumerate(_CHANNELS) if seen and np.isnan(seen[0][1][:, at]).all()]
            cause = f"; it has no values of {', '.join(empty)}" * bool(empty)
            cause += "; the two files' times may not overlap" * bool(self.options.csv.gyro_file)
            raise self._refuse(f"holds fewer than three whole IMU samples{cause}. {' '.join(self.notices)}".strip())
        self._blocks = itertools.chain(seen, self._blocks)
        return found

    def _check_time(self, stamps_ns: Array) -> None:
        steps = np.diff(stamps_ns)
        if not self.bag and np.count_nonzero(steps < -LONGEST_GAP_NS) > 3:
            raise self._refuse(f"its time keeps jumping back, as a fraction of a second would. {COLUMNS_HELP}")
        if not self.bag and (repeated := np.mean(steps == 0)) > _MOST_REPEATED:
            raise self._refuse(
                f"{repeated:.0%} of its rows repeat the time before, as when a spreadsheet has rounded it. "
                "Export it again; or, if each row is the next sample of one sensor, give --sample-rate"
            )
        step_ns = float(np.median(steps[steps > 0])) if (steps > 0).any() else np.inf
        self.rate = NS_PER_S / float(np.mean(steps[(steps >= 0) & (steps < 10 * step_ns)])) if step_ns < np.inf else 0.0
        if step_ns > LONGEST_GAP_NS or self.rate > _FASTEST:
            hint = "" if self.bag else " If that is wrong, give --time-unit or --sample-rate."
            raise self._refuse(f"sampled at {self.rate:.3g} Hz; expected 4 to {_FASTEST}.{hint}")

    def _check_acceleration(self, samples: Array) -> None:
        """Each option that is lacking is noted and then assumed, so that the next check holds too."""
        forces = samples[:, :3] * self._scale[:3]
        # A sensor that is moved later on is judged by its start. Ingestion notes the rest.
        usual, at_start = np.median(forces, axis=0), np.median(forces[: round(_START_TIME * self.rate)], axis=0)
        force = at_start if self._is_gravity(at_start) and not self._is_gravity(usual) else usual
        size, sizes = float(np.linalg.norm(force)), np.linalg.norm(forces, axis=1)
        found = f"read in {self._accel_unit or 'm/s2'}, its usual acceleration is {size:.3g} m/s²"
        unit = next((unit for unit in ("g", "mg") if abs(size * UNITS[ACCEL][unit] / GRAVITY - 1) < 0.15), None)
        unit = unit if not self._accel_unit and np.median(sizes) < 1.6 * size else None  # else a bias in m/s²
        if self.options.no_gravity and (size > 0.5 * GRAVITY or (unit and abs(size - 1) < 0.07)):
            raise self._refuse(f"{found}, as with gravity in {unit or 'm/s2'}, which contradicts --no-gravity")
        if self.options.no_gravity or (size < 0.5 * GRAVITY and not unit):
            if not self.options.no_gravity:
                self._needs["--no-gravity"] = f"{found}, as if the logger had taken gravity out"
            self._offset[:3] = GRAVITY * self.mounting[2, :3]
            self._check_unit_without_gravity()
            return
        if unit == "g" and self.bag:  # a known fault of some ROS drivers
            self.notices.append("The IMU reports acceleration in g, not m/s²; it was converted.")
        elif unit:
            self._needs[f"--accel-unit {unit}"] = f"its usual acceleration is {size:.3g}, as gravity is in {unit}"
        elif not 0.7 < size / GRAVITY < 1.3:
            raise self._refuse(f"{found}, where gravity alone gives 9.81. Check --accel-unit and the sensor's scale")
        self._scale[:3] *= UNITS[ACCEL][unit or "m/s2"]
        if (weightless := np.mean(sizes < 0.2 * size)) > _MOST_WEIGHTLESS:
            raise self._refuse(
                f"{weightless:.0%} of its samples lack gravity, as if they were another sensor's. "
                "Give each sensor columns of its own, or a file of its own with --gyro"
            )
        if (tilt := plausibility.tilt_deg(force, self.axes)) > plausibility.MOST_TILT_DEG:
            axes = plausibility.likeliest_axes(force, samples)
            if (least := plausibility.tilt_deg(force, axes)) > plausibility.MOST_TILT_DEG:
                raise self._refuse(f"the sensor is tilted by {least:.0f}° or more from any --axes. Mount it straighter")
            self._needs[f"--axes {axes}"] = (
                f"gravity contradicts the axes {self.axes}: up reads ({force[0]:.1f}, {force[1]:.1f}, {force[2]:.1f}) "
                f"along the sensor's x, y and z{', as if upside down' * (tilt > 140)} "
                "(gravity cannot tell which way is forward, so check that against the mounting)"
            )
            self._mount(axes)
        elif tilt > plausibility.SLIGHT_TILT_DEG:
            self.notices.append(
                f"The sensor is tilted by {tilt:.0f}° from --axes {self.axes}; so is the simulated housing."
            )

    def _is_gravity(self, force: Array) -> bool:
        is_upright = plausibility.tilt_deg(force, self.axes) <= plausibility.MOST_TILT_DEG
        return is_upright and bool(0.7 < np.linalg.norm(force) / GRAVITY < 1.3)

    def _check_unit_without_gravity(self) -> None:
        if not isinstance(self._source, CsvImu):
            return
        file = self._source.file
        speeds = (each for each in file.headings if each.kind == SPEED and file.varies(each))
        speed = self._source.speed.column if self._source.speed else next(speeds, None)
        if self._accel_unit and not speed:
            return
        blocks = file.blocks(*[speed] if speed else [])
        unit = plausibility.unit_without_gravity(blocks, UNITS[SPEED].get(speed.unit or "") if speed else None)
        if self._accel_unit:
            if unit not in (None, "m/s2", self._accel_unit):
                self.notices.append(f"The changes of speed fit acceleration in {unit}, not in {self._accel_unit}.")
        elif unit is None:
            self._needs["--accel-unit UNIT"] = "without gravity, nothing shows whether its unit is m/s2, g or mg"
            self._scale[:3] = GRAVITY  # so that a turn is not blamed on the gyroscope
        elif unit != "m/s2":
            self._needs[f"--accel-unit {unit}"] = f"its changes of speed show that the acceleration is in {unit}"
            self._scale[:3] = UNITS[ACCEL][unit]
