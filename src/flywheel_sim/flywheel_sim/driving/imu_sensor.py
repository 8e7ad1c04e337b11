"""What the vehicle's IMU reports of a drive."""

import math

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.machine.sections import VehicleImu
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import IMU_STREAM, Drive
from flywheel_sim.lag import follow, lag_weights


def read_imu(drive: Drive, imu: VehicleImu) -> tuple[Array, Array]:
    """Stamps (ns) and samples [stamp, 6]. A sample is stamped on arrival, so its content is older by the latency."""
    period_ns = round(NS_PER_S / imu.rate_hz)
    stamps_ns = np.arange(period_ns, round(drive.duration * NS_PER_S) + 1, period_ns)

    sensed, time = stamps_ns / NS_PER_S - imu.latency_s, drive.time
    weights = lag_weights(imu.bandwidth_hz, STEP)
    filtered = (_lagged(np.ascontiguousarray(channel, float), *weights) for channel in drive.motion.T)
    samples = np.stack([np.interp(sensed, time, channel) for channel in filtered], axis=1)
    noise = np.repeat([imu.force_noise_density, imu.rate_noise_density], 3) * math.sqrt(imu.rate_hz / 2)
    return stamps_ns, samples * (1 + imu.scale_error) + noise * drive.rng(IMU_STREAM).standard_normal(samples.shape)


@compiled
def _lagged(values: Array, decay: float, mean_decay: float) -> Array:
    output = values.copy()
    for index in range(1, len(values)):
        output[index] = follow(output[index - 1], values[index - 1], values[index], decay, mean_decay)
    return output
