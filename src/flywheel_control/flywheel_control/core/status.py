"""What the control loop tells the outside of its state. Nodes, commands and the next loop read only this."""

import numpy as np

from flywheel_control.compiled import compiled, copy_into
from flywheel_control.core.faults import Faults
from flywheel_control.core.feedforward.imu_predictor import STALE
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.monitors import ringing
from flywheel_control.core.supervisor import STEADY_TIME, is_levitated
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.records import Array, Record, UInt8, UInt64

_NEAR_LIMIT = 0.9  # of the permitted speed


class Status(Record):
    state: UInt8 = 0
    wanted_up: bool = False
    steady: bool = False  # levitated near the centre, for long enough to spin
    stopping: bool = False
    inherits_spin_down: bool = False
    request_serial: UInt64 = 0  # of the last request that was carried out
    excitation_serial: int = 0  # of the last excitation that has ended
    faults: Faults = Faults()
    coil_heat: Array = np.zeros(CHANNEL_COUNT)  # of the I²t budget
    # Speeds are in rad/s.
    speed: float = 0.0
    direction: float = 1.0
    speed_bound: float = 0.0
    only_bound_is_known: bool = False
    encoder_isolated: bool = False
    permitted_speed: float = 0.0
    too_fast: bool = False
    highest_tilt_rate: float = 0.0
    held_back_by_tilt: bool = False
    feedforward: UInt8 = 0  # the source in use
    housing_isolated: bool = False
    imu_isolated: bool = False
    imu_too_late: bool = False
    ringing_level: float = 0.0  # of the mean square that counts as ringing
    gains_held_down: bool = False  # by ringing
    own_controller_waits: bool = False


def status_of(loop: ControlLoop, mailbox: Mailbox) -> Status:
    fill_status(status := Status(), loop, mailbox)
    return status


@compiled
def fill_status(status: Status, loop: ControlLoop, mailbox: Mailbox) -> None:
    supervisor, encoder, bound = loop.supervisor, loop.speed_check, loop.speed_bound.bound
    status.state, status.wanted_up = supervisor.state, supervisor.wanted_up
    status.steady, status.stopping = supervisor.steady_time >= STEADY_TIME, mailbox.stop
    status.inherits_spin_down, status.request_serial = loop.inherits_spin_down, loop.request_serial
    status.excitation_serial = loop.excitation.serial - (loop.excitation.samples_left > 0)
    status.faults = loop.faults
    copy_into(status.coil_heat, loop.coil_check.heat)

    status.speed, status.direction, status.speed_bound = encoder.speed, encoder.direction, bound
    status.only_bound_is_known = not encoder.turning and bound > encoder.landing_speed
    status.encoder_isolated, status.too_fast = encoder.isolated, loop.too_fast
    status.permitted_speed, status.highest_tilt_rate = loop.tilt_limit.permitted_speed, loop.tilt_limit.highest_rate
    is_lowered = status.permitted_speed < loop.tilt_limit.rated_speed
    status.held_back_by_tilt = is_lowered and encoder.speed > _NEAR_LIMIT * status.permitted_speed

    housing, imu, predictor = loop.feedforward.housing, loop.feedforward.imu, loop.feedforward.imu_predictor
    status.feedforward = loop.feedforward.in_use
    status.housing_isolated = not housing.healthy and housing.isolated_for > 0
    status.imu_isolated = not housing.healthy and imu.isolated_for > 0
    status.imu_too_late = not housing.healthy and imu.confirmed and predictor.age_on_arrival >= STALE
    status.ringing_level = ringing.level(loop.ringing)
    status.gains_held_down = ringing.holds_gains_down(loop.ringing, loop.gain_region)
    status.own_controller_waits = loop.choice.has_own and loop.choice.wait > 0 and is_levitated(supervisor)
