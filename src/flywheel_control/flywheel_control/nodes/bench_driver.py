"""Publishes the frames in the loop's ring as rotor/state and, if asked, their housing motion as imu/data_raw."""

import time

from sensor_msgs.msg import Imu

from flywheel_control.imu.housing_imu import HousingImu
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS
from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode, run_node
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_control.nodes.messages import rotor_state_message
from flywheel_control.records import Array
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.units import NS_PER_S
from flywheel_msgs.msg import RotorState

_LATENESS_NS = 700_000  # by which a frame may be late, and still be there when this node wakes


class BenchDriver(FlywheelNode):
    def __init__(self) -> None:
        super().__init__("bench_driver")
        self._listen = self.address_setting("listen", "of the loop whose ring to read.")
        rig = self.rig_setting()
        self._memory: LoopMemory | None = None
        self._frames = self._imu_samples = 0
        self._states = self.output(RotorState, "rotor/state")
        publishes_imu = self.setting("publish_imu", False, "Publish the frames' housing motion as imu/data_raw.")
        self._imu = self.output(Imu, "imu/data_raw") if publishes_imu else None
        self._imu_bytes = ImuWriter()
        self._housing = HousingImu(1 / rig.period, rig.machine_from_body) if publishes_imu else None

    def run(self) -> int:
        while True:
            next_ns = time.monotonic_ns() + SCHEDULER_PERIOD_NS
            if self._memory and len(samples := self._memory.new_samples()):
                # The networks run only at multiples of this period, so earlier samples lose nothing by waiting for one.
                next_ns += _LATENESS_NS - int(samples[-1]["frame"]["time_ns"]) % SCHEDULER_PERIOD_NS
                self._publish(samples)
            elif self._memory is None or not self._memory.loop_is_alive():
                self._memory = LoopMemory.attach(self._listen)
            self.spin_once(max(next_ns - time.monotonic_ns(), 0) / NS_PER_S)

    def _publish(self, samples: Array) -> None:
        self._frames += len(samples)
        if self._imu and self._housing:
            for data in [self._imu_bytes(*each) for each in self._housing.add(samples)]:  # to go out close together
                self._imu.publish(data)
                self._imu_samples += 1
        if self._states.get_subscription_count():
            self._states.publish(rotor_state_message(samples["frame"]))

    def diagnose(self) -> Diagnosis:
        frames, imu_samples, self._frames, self._imu_samples = self._frames, self._imu_samples, 0, 0
        if not frames:
            return Diagnosis(WARN, "no sensor frames" if self._memory else f"no loop on {self._listen}", {})
        if self._imu and not imu_samples:
            return Diagnosis(WARN, "the frames do not mark their housing motion as valid", {})
        return Diagnosis(OK, "frames are arriving", {})


def main() -> None:
    run_node(BenchDriver)


if __name__ == "__main__":
    main()
