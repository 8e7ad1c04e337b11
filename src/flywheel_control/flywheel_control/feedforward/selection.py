"""Feeds the best healthy source forward.

Only changes of force are fed, and they go into the law's integral. So a source can come and go without a jolt, its bias
does not matter, and the bound on the integral holds for it too.
"""

from enum import IntEnum

from flywheel_control import law as bearing_law
from flywheel_control.compiled import Array, Record, compiled, new_record, record_type
from flywheel_control.faults import Fault, count
from flywheel_control.feedforward import housing_filter, imu_predictor, load_observer, source
from flywheel_control.rig import Rig


class Source(IntEnum):
    """From worst to best."""

    NONE = 0
    IMU = 1
    HOUSING = 2

    @property
    def label(self) -> str:
        return self.name.lower()


# The housing's share covers a gain that is still unlearnt. The IMU misses a jolt's start, and slow loads altogether.
_HOUSING_JUDGING = {"tolerated_share": 0.55, "memory": 0.2}
_IMU_JUDGING = {"tolerated_share": 1.2, "memory": 0.02}

FEEDFORWARD = record_type(
    housing_filter=housing_filter.HOUSING_FILTER,
    imu_predictor=imu_predictor.IMU_PREDICTOR,
    observer=load_observer.LOAD_OBSERVER,
    housing=source.SOURCE,
    imu=source.SOURCE,
    in_use="u1",  # a Source
)


def new_feedforward(rig: Rig) -> Record:
    housing_confirmed = rig.housing_sensors is not None and rig.housing_sensors.axes_confirmed
    return new_record(
        FEEDFORWARD,
        housing_filter=housing_filter.new_housing_filter(rig),
        imu_predictor=imu_predictor.new_imu_predictor(rig),
        housing=source.new_source(rig, confirmed=housing_confirmed, **_HOUSING_JUDGING),
        imu=source.new_source(rig, confirmed=rig.imu.axes_confirmed, **_IMU_JUDGING),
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
def pause(feedforward: Record) -> None:
    """For while the rotor is not floating, or the observer is blind."""
    feedforward.observer.running = feedforward.housing_filter.working = False
    source.idle(feedforward.housing)
    source.idle(feedforward.imu)
    feedforward.in_use = Source.NONE


@compiled
def feed(
    feedforward: Record, law: Record, parameters: Record, faults: Record, frame: Record, speed: float, dt: float
) -> None:
    """Before the law's step."""
    housing, imu, observer = feedforward.housing, feedforward.imu, feedforward.observer
    contradicted = False
    if housing.confirmed:
        housing_filter.step(feedforward.housing_filter, frame, dt)
    if not feedforward.housing_filter.working:
        source.idle(housing)
    elif source.step(housing, feedforward.housing_filter.slope, observer, parameters, speed, dt):
        contradicted = feedforward.in_use == Source.HOUSING
    if housing.healthy or not (imu.confirmed and feedforward.imu_predictor.working):
        source.idle(imu)
    elif source.step(imu, feedforward.imu_predictor.slope, observer, parameters, speed, dt):
        contradicted |= feedforward.in_use == Source.IMU
    if contradicted:
        _undo(feedforward, law, parameters, faults)

    feedforward.in_use = Source.HOUSING if housing.healthy else Source.IMU if imu.healthy else Source.NONE
    if feedforward.in_use != Source.NONE:
        for axis in range(5):
            change = housing.change[axis] if housing.healthy else imu.change[axis]
            bearing_law.set_integral(law, parameters, axis, law.integral[axis] + change)


@compiled
def observe(
    feedforward: Record, law: Record, parameters: Record, displacement: Array, current: Array, speed: float, dt: float
) -> None:
    """After the law's step."""
    if feedforward.housing.confirmed or feedforward.imu.confirmed:
        load_observer.step(feedforward.observer, law, parameters, displacement, current, speed, dt)


@compiled
def withdraw(feedforward: Record, law: Record, parameters: Record, faults: Record) -> None:
    """For a rotor that has strayed so far that the source in use is evidently no help."""
    if feedforward.in_use != Source.NONE:
        source.withdraw(feedforward.housing if feedforward.in_use == Source.HOUSING else feedforward.imu)
        _undo(feedforward, law, parameters, faults)
    source.idle(feedforward.housing)
    source.idle(feedforward.imu)
    feedforward.housing_filter.working, feedforward.in_use = False, Source.NONE


@compiled
def _undo(feedforward: Record, law: Record, parameters: Record, faults: Record) -> None:
    """Whatever false force has been fed, the integral should hold the load."""
    count(faults, Fault.CONTRADICTED_FEEDFORWARD, 1)
    for axis in range(5):
        bearing_law.set_integral(law, parameters, axis, feedforward.observer.stages[2, axis])
