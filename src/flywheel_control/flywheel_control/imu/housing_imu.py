"""The housing sensors of the link's frames, filtered and thinned to an IMU's rate."""

import numpy as np
import scipy

from flywheel_control.imu.resampling import IMU_PERIOD_NS, LONGEST_GAP_NS
from flywheel_control.link.frames import HOUSING_MOTION_VALID
from flywheel_control.records import Array

_BANDWIDTH = 80.0  # Hz, that of the IMU on which the networks were trained


class HousingImu:
    def __init__(self, sample_rate_hz: float) -> None:
        self._filter = scipy.signal.butter(3, _BANDWIDTH, fs=sample_rate_hz, output="sos")
        self._state: Array | None = None
        self._last_ns = 0

    def add(self, samples: Array) -> list[tuple[int, Array]]:
        """Stamps, in bench time, and IMU samples for the next samples of the loop's ring."""
        frames = samples["frame"][samples["in_order"]]
        with np.errstate(invalid="ignore"):
            motion = np.concatenate([frames["specific_force"], frames["angular_rate"]], axis=1).astype(float)
        valid = (frames["flag_bits"] & HOUSING_MOTION_VALID > 0) & (np.abs(motion) < 1e4).all(axis=1)
        if not valid.any():
            return []
        times_ns, motion = (frames["time_ns"][valid] % 2**62).astype(np.int64), motion[valid]
        if self._state is None or abs(int(times_ns[0]) - self._last_ns) > LONGEST_GAP_NS:
            self._state, self._last_ns = scipy.signal.sosfilt_zi(self._filter)[..., None] * motion[0], int(times_ns[0])
        filtered, self._state = scipy.signal.sosfilt(self._filter, motion, axis=0, zi=self._state)
        ticks = np.concatenate([[self._last_ns], times_ns]) // IMU_PERIOD_NS
        self._last_ns = int(times_ns[-1])
        return [(int(times_ns[index]), filtered[index]) for index in np.flatnonzero(np.diff(ticks))]
