"""The housing sensors of the link's frames, filtered and thinned to an IMU's rate."""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.imu.resampling import IMU_PERIOD_NS, LONGEST_GAP_NS
from flywheel_control.link.frames import HOUSING_MOTION_VALID
from flywheel_control.records import Array, Record

_BANDWIDTH = 80.0  # Hz, that of the IMU on which the networks were trained
_IMPOSSIBLE = 1e4


class _LowPass(Record):
    """A third-order Butterworth filter: a first-order and a second-order section, of trapezoidal integrators."""

    gain: Final[float]  # of an integrator, prewarped
    integrators: Array = np.zeros((6, 3))
    last_ns: int = -1


class HousingImu:
    def __init__(self, sample_rate_hz: float, machine_from_body: Array) -> None:
        self._machine_from_body = np.array(machine_from_body, float, order="C")
        self._filter = _LowPass(gain=math.tan(math.pi * _BANDWIDTH / sample_rate_hz))

    def add(self, samples: Array) -> list[tuple[int, list[float]]]:
        """Stamps, in bench time, and IMU samples in body axes, for the next samples of the loop's ring."""
        stamps_ns, motion = _thin(self._filter, self._machine_from_body, samples)
        return list(zip(stamps_ns.tolist(), motion.tolist(), strict=True))


@compiled
def _thin(low_pass: _LowPass, machine_from_body: Array, samples: Array) -> tuple[Array, Array]:
    stamps_ns, motion, row, count = np.empty(len(samples), np.int64), np.zeros((len(samples), 6)), np.empty(6), 0
    for sample in samples:
        frame = sample.frame
        is_valid = sample.in_order and frame.flag_bits & HOUSING_MOTION_VALID != 0
        for axis in range(6):
            row[axis] = frame.specific_force[axis] if axis < 3 else frame.angular_rate[axis - 3]
            is_valid &= abs(row[axis]) < _IMPOSSIBLE
        if not is_valid:
            continue
        time_ns = int(np.int64(frame.time_ns) & (2**62 - 1))
        if low_pass.last_ns < 0 or abs(time_ns - low_pass.last_ns) > LONGEST_GAP_NS:
            low_pass.last_ns = time_ns
            for axis in range(6):
                state = low_pass.integrators[axis]
                state[0], state[1], state[2] = row[axis], 0.0, row[axis]
        for axis in range(6):
            row[axis] = _filtered(low_pass.integrators[axis], low_pass.gain, row[axis])
        if time_ns // IMU_PERIOD_NS != low_pass.last_ns // IMU_PERIOD_NS:
            stamps_ns[count] = time_ns
            for body_axis in range(6):
                for axis in range(6):
                    motion[count, body_axis] += row[axis] * machine_from_body[axis, body_axis]
            count += 1
        low_pass.last_ns = time_ns
    return stamps_ns[:count], motion[:count]


@compiled
def _filtered(state: Array, gain: float, value: float) -> float:
    first = (gain * value + state[0]) / (1 + gain)
    rate = (gain * (first - state[2]) + state[1]) / (1 + gain + gain**2)
    output = gain * rate + state[2]
    state[0], state[1], state[2] = 2 * first - state[0], 2 * rate - state[1], 2 * output - state[2]
    return output
