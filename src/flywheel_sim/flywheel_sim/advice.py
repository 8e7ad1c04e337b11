"""What the nodes would pass to the loop during an offline run: requests for gains, and IMU samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flywheel_control.compiled import Array, Record, compiled
from flywheel_control.gain_guard import REQUEST_SHAPE
from flywheel_control.imu import EvenSamples, resample
from flywheel_control.mailbox import put_imu
from flywheel_control.rig import Rig
from flywheel_control.units import NS_PER_S
from flywheel_sim.drive import Drive
from flywheel_sim.imu_sensor import read_imu

# From an IMU sample's stamp until it, or gains made from it, reach the loop: up to three topics, a network and the
# mailbox. The live simulation pays exactly the same, however busy the machine is.
TOPIC_DELAY_NS = 5_000_000


@dataclass(frozen=True)
class Schedule:
    """Requests for gains, with the stamps of the IMU samples that they were made from."""

    stamps_ns: Array
    gains: Array  # [request, source, group, term]; or [request, group, term], for every source

    @classmethod
    def fixed(cls, gains: Array, duration: float) -> "Schedule":
        stamps_ns = np.arange(0, round(duration * NS_PER_S), NS_PER_S // 50)
        return cls(stamps_ns, np.broadcast_to(gains, (len(stamps_ns), *gains.shape)))


class Advice(NamedTuple):
    gains_due_ns: Array
    gains: Array
    imu_due_ns: Array
    imu_stamps_ns: Array
    imu: Array
    delivered: Array  # how many of each


def new_advice(schedule: Schedule | None = None, imu: EvenSamples | None = None) -> Advice:
    schedule = schedule or Schedule(np.empty(0, np.int64), np.empty((0, *REQUEST_SHAPE)))
    gains = np.empty((len(schedule.gains), *REQUEST_SHAPE))
    gains[:] = schedule.gains if schedule.gains.ndim == gains.ndim else schedule.gains[:, None]
    stamps_ns, samples, completed_ns = imu or (np.empty(0, np.int64), np.empty((0, 6)), np.empty(0, np.int64))
    gains_due_ns = schedule.stamps_ns.astype(np.int64) + TOPIC_DELAY_NS
    return Advice(gains_due_ns, gains, completed_ns + TOPIC_DELAY_NS, stamps_ns, samples, np.zeros(2, np.int64))


def advice_for(rig: Rig, drive: Drive, schedule: Schedule | None) -> Advice:
    return new_advice(schedule, resample(*read_imu(drive, rig.imu)) if rig.imu.axes_confirmed else None)


def joined(earlier: Advice, later: Advice) -> Advice:
    """What has yet to be delivered of one, and then all of the other."""
    gains, imu = earlier.delivered
    firsts = (gains, gains, imu, imu, imu)
    parts = (np.concatenate([old[first:], new]) for old, new, first in zip(earlier, later, firsts, strict=False))
    return Advice._make([*parts, np.zeros(2, np.int64)])


@compiled
def deliver(advice: Advice, mailbox: Record, time_ns: int) -> int:
    """Put all that is due in the mailbox. Returns when there will be more."""
    next_ns = 2**62
    for index in range(advice.delivered[0], len(advice.gains)):
        if advice.gains_due_ns[index] > time_ns:
            next_ns = advice.gains_due_ns[index]
            break
        mailbox.gains[:] = advice.gains[index]
        mailbox.gains_serial += 1
        advice.delivered[0] += 1
    for index in range(advice.delivered[1], len(advice.imu)):
        if advice.imu_due_ns[index] > time_ns:
            return min(next_ns, advice.imu_due_ns[index])
        put_imu(mailbox, advice.imu[index], advice.imu_stamps_ns[index], 0.0, 0)
        advice.delivered[1] += 1
    return next_ns
