"""What the nodes would pass to the loop during an offline run: requests for gains, and IMU samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.gain_guard import REQUEST_SHAPE
from flywheel_control.core.mailbox import Mailbox, put_imu
from flywheel_control.imu.resampling import EvenSamples, resample
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.drive import Drive
from flywheel_sim.driving.imu_sensor import read_imu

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


class NodeInputs(NamedTuple):
    gains_due_ns: Array
    gains: Array
    imu_due_ns: Array
    imu_stamps_ns: Array
    imu: Array
    delivered: Array  # how many of each


def new_node_inputs(schedule: Schedule | None = None, imu: EvenSamples | None = None) -> NodeInputs:
    schedule = schedule or Schedule(np.empty(0, np.int64), np.empty((0, *REQUEST_SHAPE)))
    gains = np.empty((len(schedule.gains), *REQUEST_SHAPE))
    gains[:] = schedule.gains if schedule.gains.ndim == gains.ndim else schedule.gains[:, None]
    stamps_ns, samples, completed_ns = imu or (np.empty(0, np.int64), np.empty((0, 6)), np.empty(0, np.int64))
    gains_due_ns = schedule.stamps_ns.astype(np.int64) + TOPIC_DELAY_NS
    return NodeInputs(gains_due_ns, gains, completed_ns + TOPIC_DELAY_NS, stamps_ns, samples, np.zeros(2, np.int64))


def node_inputs_for(rig: Rig, drive: Drive, schedule: Schedule | None) -> NodeInputs:
    return new_node_inputs(schedule, resample(*read_imu(drive, rig.imu)) if rig.imu.axes_confirmed else None)


def joined(earlier: NodeInputs, later: NodeInputs) -> NodeInputs:
    """What has yet to be delivered of one, and then all of the other."""
    gains, imu = earlier.delivered
    firsts = (gains, gains, imu, imu, imu)
    parts = (np.concatenate([old[first:], new]) for old, new, first in zip(earlier, later, firsts, strict=False))
    return NodeInputs._make([*parts, np.zeros(2, np.int64)])


@compiled
def deliver(node_inputs: NodeInputs, mailbox: Mailbox, time_ns: int) -> int:
    """Put all that is due in the mailbox. Returns when there will be more."""
    next_ns = 2**62
    for index in range(node_inputs.delivered[0], len(node_inputs.gains)):
        if node_inputs.gains_due_ns[index] > time_ns:
            next_ns = node_inputs.gains_due_ns[index]
            break
        mailbox.gains[:] = node_inputs.gains[index]
        mailbox.gains_serial += 1
        node_inputs.delivered[0] += 1
    for index in range(node_inputs.delivered[1], len(node_inputs.imu)):
        if node_inputs.imu_due_ns[index] > time_ns:
            return min(next_ns, node_inputs.imu_due_ns[index])
        put_imu(mailbox, node_inputs.imu[index], node_inputs.imu_stamps_ns[index], 0.0, 0)
        node_inputs.delivered[1] += 1
    return next_ns
