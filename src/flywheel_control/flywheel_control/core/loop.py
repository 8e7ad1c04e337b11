"""The control loop's parts, and what it remembers between samples. Only the control step changes it."""

from typing import Final

import numpy as np

from flywheel_control.core.allocation import Allocation
from flywheel_control.core.command_hold import CommandHold
from flywheel_control.core.controller import Controller
from flywheel_control.core.controller.signals import ControllerInputs, ControllerOutputs
from flywheel_control.core.controller_choice import ControllerChoice
from flywheel_control.core.excitation import Excitation
from flywheel_control.core.faults import Faults
from flywheel_control.core.feedforward.imu_intake import ImuIntake
from flywheel_control.core.feedforward.selection import Feedforward
from flywheel_control.core.feedforward.synchronous import SynchronousNotch
from flywheel_control.core.feedforward.unbalance import Unbalance
from flywheel_control.core.frame_order import FrameOrder
from flywheel_control.core.gain_guard import GainGuard
from flywheel_control.core.gain_region import GainRegion
from flywheel_control.core.handover import Handover
from flywheel_control.core.monitors.clearance_check import ClearanceCheck
from flywheel_control.core.monitors.coil_check import CoilCheck
from flywheel_control.core.monitors.displacement_check import DisplacementCheck
from flywheel_control.core.monitors.force_balance import ForceBalance
from flywheel_control.core.monitors.gyroscopic_speed import GyroscopicSpeed
from flywheel_control.core.monitors.response_check import ResponseCheck
from flywheel_control.core.monitors.ringing import Ringing
from flywheel_control.core.monitors.speed_bound import SpeedBound
from flywheel_control.core.monitors.speed_check import SpeedCheck
from flywheel_control.core.monitors.suspicion import Suspicion
from flywheel_control.core.monitors.tilt_limit import TiltLimit
from flywheel_control.core.own_controller import OwnController
from flywheel_control.core.parameters import Parameters
from flywheel_control.core.reference import Reference
from flywheel_control.core.supervisor import Supervisor
from flywheel_control.core.virtual_sensor import VirtualSensor
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.records import Array, Record, UInt64


class ControlLoop(Record):
    parameters: Final[Parameters]
    gain_region: Final[GainRegion]
    # The parts, in the order in which a frame passes them.
    order: FrameOrder = FrameOrder()
    handover: Handover
    speed_check: SpeedCheck
    coil_check: CoilCheck
    speed_bound: SpeedBound
    imu_intake: ImuIntake = ImuIntake()
    displacement_check: DisplacementCheck
    virtual_sensor: VirtualSensor
    clearance_check: ClearanceCheck
    faults: Faults = Faults()
    supervisor: Supervisor = Supervisor()
    ringing: Ringing
    feedforward: Feedforward
    guard: GainGuard
    response_check: ResponseCheck
    unbalance: Unbalance
    notch: SynchronousNotch
    own_notch: SynchronousNotch  # for the user's controller
    reference: Reference = Reference()
    inputs: ControllerInputs = ControllerInputs()
    choice: ControllerChoice
    controller: Controller  # the designed one
    own_controller: OwnController
    outputs: ControllerOutputs = ControllerOutputs()
    allocation: Allocation
    excitation: Excitation = Excitation()
    gyroscopic_speed: GyroscopicSpeed
    force_balance: ForceBalance
    tilt_limit: TiltLimit
    suspicion: Suspicion = Suspicion()
    hold: CommandHold = CommandHold()
    # Signals between the parts.
    inherits_spin_down: bool = False
    too_fast: bool = False  # for the spin permit
    touching: int = 0  # channels
    commanded: Array = np.zeros(CHANNEL_COUNT)  # A
    flowed: Array = np.zeros(CHANNEL_COUNT)  # A, since the controller's last step
    since_step: float = 0.0  # s, likewise
    recovery_time: float = 0.0  # s left on fallback gains
    gains_serial: UInt64 = 0  # of what has been taken from the mailbox
    request_serial: UInt64 = 0
