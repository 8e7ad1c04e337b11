"""Feeds the best healthy source forward.

Only changes of force are fed, and summed. So a source can come and go without a jolt, and its bias does not matter.
The sum and the controller's steady force together stay within what the bearings can give.
"""

from enum import IntEnum
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.faults import Fault, Faults, count
from flywheel_control.core.feedforward import housing_filter, imu_predictor, load_observer, source
from flywheel_control.core.feedforward.load_observer import LAST_STAGE
from flywheel_control.core.parameters import Parameters
from flywheel_control.link.frames import SensorFrame
from flywheel_control.machine.axes import AXIS_COUNT, GROUP_OF_AXIS, Z
from flywheel_control.machine.rig import SOFT_MOUNT_HZ, Rig
from flywheel_control.records import Array, Record, UInt8


class Source(IntEnum):
    """From worst to best."""

    NONE = 0
    IMU = 1
    HOUSING = 2

    @property
    def label(self) -> str:
        return self.name.lower()


# The housing's tolerance covers a gain not yet learnt. The IMU misses a jolt's start, and slow loads altogether.
_HOUSING_RESIDUAL = {"tolerated_fraction": 0.55, "memory": 0.2}
_IMU_RESIDUAL = {"tolerated_fraction": 1.2, "memory": 0.02}


class Feedforward(Record):
    controller_finds_load: Final[bool]  # by an observer of its own
    housing_filter: housing_filter.HousingFilter
    imu_predictor: imu_predictor.ImuPredictor
    observer: load_observer.LoadObserver = load_observer.LoadObserver()
    housing: source.SourceState
    imu: source.SourceState
    in_use: UInt8 = 0  # a Source
    force: Array = np.zeros(AXIS_COUNT)  # the result


def new_feedforward(rig: Rig, designed_filter: housing_filter.HousingFilter, is_fed: Array) -> Feedforward:
    housing_confirmed = rig.housing_sensors is not None and rig.housing_sensors.axes_confirmed
    moves_with_vehicle = all(mount is None or mount.frequency_hz >= SOFT_MOUNT_HZ for mount in rig.mounts)
    return Feedforward(
        controller_finds_load=not rig.uses_pid,
        housing_filter=designed_filter,
        imu_predictor=imu_predictor.new_imu_predictor(rig),
        housing=source.new_source(rig, is_fed, confirmed=housing_confirmed, **_HOUSING_RESIDUAL),
        imu=source.new_source(rig, is_fed, confirmed=rig.imu.axes_confirmed and moves_with_vehicle, **_IMU_RESIDUAL),
    )


def with_only(rig: Rig, kept: Source) -> Rig:
    """The same rig, with feedforward from one source or from none."""
    sensors = rig.housing_sensors
    return rig.model_copy(
        update={
            "imu": rig.imu.model_copy(update={"axes_confirmed": kept == Source.IMU}),
            "housing_sensors": sensors and sensors.model_copy(update={"axes_confirmed": kept == Source.HOUSING}),
        }
    )


@compiled
def pause(feedforward: Feedforward) -> None:
    """For while the rotor is not levitated, or the frames have a break."""
    feedforward.observer.running = feedforward.housing_filter.working = False
    source.idle(feedforward.housing)
    source.idle(feedforward.imu)
    feedforward.in_use = Source.NONE


@compiled
def feed(
    feedforward: Feedforward,
    parameters: Parameters,
    steady_force: Array,
    faults: Faults,
    frame: SensorFrame,
    speed: float,
    dt: float,
) -> bool:
    """Before the controller's step, with the steady force of its last one. Returns whether it isolated a source."""
    housing, imu, observer = feedforward.housing, feedforward.imu, feedforward.observer
    exceeded = False
    if housing.confirmed:
        housing_filter.step(feedforward.housing_filter, frame, dt)
    if not feedforward.housing_filter.working:
        source.idle(housing)
    elif source.step(housing, feedforward.housing_filter.slope, observer, parameters, speed, dt):
        exceeded = feedforward.in_use == Source.HOUSING
    if housing.healthy or not (imu.confirmed and feedforward.imu_predictor.working):
        source.idle(imu)
    elif source.step(imu, feedforward.imu_predictor.slope, observer, parameters, speed, dt):
        exceeded |= feedforward.in_use == Source.IMU
    if exceeded:
        _undo(feedforward, parameters, steady_force, faults)

    feedforward.in_use = Source.HOUSING if housing.healthy else Source.IMU if imu.healthy else Source.NONE
    if feedforward.in_use != Source.NONE:
        for axis in range(AXIS_COUNT):
            change = housing.change[axis] if housing.healthy else imu.change[axis]
            _hold(feedforward, parameters, steady_force, axis, steady_force[axis] + feedforward.force[axis] + change)
    return exceeded


@compiled
def isolate(feedforward: Feedforward, parameters: Parameters, steady_force: Array, faults: Faults) -> None:
    """After an excursion, which shows that the source in use is no help."""
    if feedforward.in_use != Source.NONE:
        source.isolate(feedforward.housing if feedforward.in_use == Source.HOUSING else feedforward.imu)
        _undo(feedforward, parameters, steady_force, faults)
    _leave_to_controller(feedforward)
    source.idle(feedforward.housing)
    source.idle(feedforward.imu)
    feedforward.housing_filter.working, feedforward.in_use = False, Source.NONE


@compiled
def _undo(feedforward: Feedforward, parameters: Parameters, steady_force: Array, faults: Faults) -> None:
    """Whatever false force has been fed, the observed load is what must be held. One turned down has fed none."""
    used = feedforward.housing if feedforward.in_use == Source.HOUSING else feedforward.imu
    count(faults, Fault.CONTRADICTED_FEEDFORWARD, 1)
    for axis in range(AXIS_COUNT):
        load, held = feedforward.observer.stages[LAST_STAGE, axis], steady_force[axis] + feedforward.force[axis]
        _hold(
            feedforward,
            parameters,
            steady_force,
            axis,
            held + used.attenuation.fraction[GROUP_OF_AXIS[axis]] * (load - held),
        )
    _leave_to_controller(feedforward)


@compiled
def _leave_to_controller(feedforward: Feedforward) -> None:
    """Its observer finds a steady load sooner than it would unlearn a false force."""
    for axis in range(AXIS_COUNT):
        feedforward.force[axis] *= not feedforward.controller_finds_load or axis == Z


@compiled
def _hold(feedforward: Feedforward, parameters: Parameters, steady_force: Array, axis: int, load: float) -> None:
    """Make up what the controller's steady force lacks to hold a load."""
    largest = parameters.largest_forces[axis]
    if feedforward.housing.is_fed[GROUP_OF_AXIS[axis]]:
        feedforward.force[axis] = clamp(load, -largest, largest) - steady_force[axis]
