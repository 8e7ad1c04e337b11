"""The black box's process. It lives as long as the loop and joins no graph, so it also records a lone spin-down."""

import functools
import gc
import os
import signal
import sys
import time
from pathlib import Path

from rclpy.serialization import serialize_message
from sensor_msgs.msg import Imu

from flywheel_control.imu.housing_imu import HousingImu
from flywheel_control.link.frames import HOUSING_MOTION_VALID
from flywheel_control.machine.rig import Rig
from flywheel_control.nodes import messages
from flywheel_control.nodes.bag_writer import BagWriter
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_control.nodes.status_message import StatusWriter
from flywheel_control.recording.black_box import BlackBox
from flywheel_control.records import Array
from flywheel_control.runtime.library import use_library
from flywheel_control.runtime.locks import claim
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import BearingCommand, BearingStatus, RotorState

_POLL_TIME = 0.1  # s
_BLOCK = 100  # samples in a message


def save_samples(rig: Rig, folder: Path, samples: Array) -> None:
    """The topics lie under /black_box, so that playing the bag can never speak for a live rotor."""
    period_ns, bag = round(rig.period * NS_PER_S), BagWriter(folder)
    start_ns = time.time_ns() - len(samples) * period_ns
    housing = HousingImu(1 / rig.period, rig.machine_from_body)
    status, imu_bytes = StatusWriter(rig), ImuWriter()
    is_valid = samples["frame"]["flag_bits"] & HOUSING_MOTION_VALID > 0
    has_housing_motion = is_valid.all() or not samples["took_imu"].any()
    for first in range(0, len(samples), _BLOCK):
        block = samples[first : first + _BLOCK]
        vehicle_imu = [(each["imu_stamp_ns"], each["imu"].tolist()) for each in block[block["took_imu"]]]
        imu = housing.add(block) if has_housing_motion else vehicle_imu
        status.describe(block)
        for topic, kind, data in (
            *(("imu/data", Imu, imu_bytes(*each)) for each in imu),
            ("rotor/state", RotorState, serialize_message(messages.rotor_state_message(block["frame"]))),
            ("bearing/command", BearingCommand, serialize_message(messages.command_message(block))),
            ("bearing/status", BearingStatus, status.serialized(status.stamp_ns)),
        ):
            bag.add(f"/black_box/{topic}", start_ns + first * period_ns, kind, data)
    bag.close()


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a shutdown is just what it should record
    use_library()
    options = LoopOptions.model_validate_json(sys.argv[1])
    lock, memory = claim(f"black-box-{options.listen}"), LoopMemory.attach(options.listen)
    if lock is None or memory is None or options.black_box is None:
        return
    os.nice(10)
    gc.freeze()  # the loop waits for the end of this process, which a last collection would delay
    folder, budget = (
        options.black_box / f"{options.listen.host}-{options.listen.port}",
        round(options.black_box_mb * 1e6),
    )
    box = BlackBox(memory, folder, budget, options.rig.period, functools.partial(save_samples, options.rig))
    while not memory.mailbox.quit and memory.loop_is_alive():
        box.poll()
        memory.mailbox.black_box_failing = box.unwritten > 0
        time.sleep(_POLL_TIME)
    box.close()


if __name__ == "__main__":
    main()
