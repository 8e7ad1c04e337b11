"""imu/data_raw in; imu/data out: checked, in SI units and body axes, uniformly resampled."""

import time

from sensor_msgs.msg import Imu

from flywheel_control.files.config import InputError
from flywheel_control.imu.ingestion import ImuIngestion, Reading
from flywheel_control.imu.pairing import ACCELEROMETER, Vector
from flywheel_control.imu.resampling import SAME_CLOCK
from flywheel_control.nodes.base import ERROR, OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.imu_bytes import ABSENT, UNKNOWN, ImuWriter, imu_reader
from flywheel_control.units import NS_PER_S

_STALE = 0.25  # s


class ImuIngest(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("imu_ingest")
        axes = self.setting(
            "axes", self.rig_setting().imu.axes, "Where the IMU's x, y and z point, if not as in the rig."
        )
        try:
            self._ingestion = ImuIngestion(axes)
        except ValueError as error:
            raise InputError(f"axes: {error}") from error
        self._newest_ns: int | None = None
        self._told: str | None = None
        self._output, self._imu_bytes = self.output(Imu, "imu/data"), ImuWriter()
        self._ingestion.add([])  # compiles now, rather than on the first sample
        self._readings: list[Reading] = []
        reader = imu_reader("linear_acceleration_covariance", "angular_velocity_covariance")
        self.inputs.add_fields(reader, "imu/data_raw", self._on_sample)

    def run(self) -> int:
        while True:
            self.spin_once()
            if self._readings:  # together, since that costs hardly more than one
                self._ingest()

    def _on_sample(self, stamp_ns: int, force: Vector, rate: Vector, *covariances: Vector) -> None:
        has_force, has_rate = covariances[0][0] != ABSENT[0], covariances[1][0] != ABSENT[0]
        self._readings.append((stamp_ns, force if has_force else None, rate if has_rate else None))

    def _ingest(self) -> None:
        (stamps_ns, samples, usable), self._readings = self._ingestion.add(self._readings, time.monotonic_ns()), []
        self._imu_bytes.set(angular_velocity_covariance=UNKNOWN if self._ingestion.has_gyroscope else ABSENT)
        rows = list(zip(stamps_ns.tolist(), samples.tolist(), usable.tolist(), strict=True))
        self._newest_ns = rows[-1][0] if rows else self._newest_ns
        # They go out close together, so that one wake-up serves a subscriber for all.
        for data in [self._imu_bytes(stamp_ns, sample) for stamp_ns, sample, is_usable in rows if is_usable]:
            self._output.publish(data)

    def diagnose(self) -> Diagnosis:
        newest_ns, self._newest_ns = self._newest_ns, None
        ingestion = self._ingestion
        values: dict[str, object] = {
            **ingestion.clock.counts,
            **ingestion.resampler.counts,
            "rate_bias_rad_s": ingestion.check.rate_bias.round(5).tolist(),
        }
        if newest_ns is None and ingestion.pairing.missing != ACCELEROMETER:
            return Diagnosis(WARN, "no usable IMU samples", values)
        problem = ingestion.error or ingestion.warning
        if problem and not self._told:
            self.get_logger().warning(problem)
        self._told = problem
        if newest_ns and abs(age := (self.get_clock().now().nanoseconds - newest_ns) / NS_PER_S) < SAME_CLOCK:
            values["sample_age_s"] = round(age, 3)
            problem = problem or (f"samples are {age:.1f} s old" if age > _STALE else None)
        return Diagnosis(
            ERROR if ingestion.error else WARN if problem else OK, problem or "samples are arriving", values
        )


def main() -> None:
    run_node(ImuIngest)


if __name__ == "__main__":
    main()
