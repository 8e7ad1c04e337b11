"""Puts a rig's control loop together, from its parts and the design's results."""

import functools
import math

import numpy as np

from flywheel_control.core.allocation import new_allocation
from flywheel_control.core.controller_choice import ControllerChoice
from flywheel_control.core.feedforward.selection import new_feedforward
from flywheel_control.core.feedforward.unbalance import new_unbalance
from flywheel_control.core.gain_guard import GainGuard
from flywheel_control.core.gain_region import GainRegion
from flywheel_control.core.handover import Handover
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.monitors.clearance_check import new_clearance_check
from flywheel_control.core.monitors.coil_check import new_coil_check
from flywheel_control.core.monitors.displacement_check import new_displacement_check
from flywheel_control.core.monitors.force_balance import new_force_balance
from flywheel_control.core.monitors.gyroscopic_speed import new_gyroscopic_speed
from flywheel_control.core.monitors.response_check import new_response_check
from flywheel_control.core.monitors.ringing import new_ringing
from flywheel_control.core.monitors.speed_bound import new_speed_bound
from flywheel_control.core.monitors.speed_check import new_speed_check
from flywheel_control.core.monitors.tilt_limit import new_tilt_limit
from flywheel_control.core.parameters import new_parameters
from flywheel_control.design.axis_model import axis_model
from flywheel_control.design.coupled_design import CoupledDesign
from flywheel_control.design.feedforward_loop import feedforward_design
from flywheel_control.design.gain_region import admissible_region, as_designed, lateral_design
from flywheel_control.design.law_response import closed_loop_stiffnesses, new_notch
from flywheel_control.design.linear_loop import new_controller
from flywheel_control.design.own_gains import gain_table
from flywheel_control.design.own_tables import new_own_controller
from flywheel_control.design.pid_terms import term_responses
from flywheel_control.design.sensor_loss import new_virtual_sensor
from flywheel_control.design.speed_limits import gyroscopic_allowance, highest_stable_speed, permitted_speed
from flywheel_control.link.frames import core_identity
from flywheel_control.machine.axes import AXIAL, FIRST_AXIS, GROUP_COUNT, RADIAL, RADIAL_CHANNEL_COUNT, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, copy_of

_HIGHEST_BANDWIDTH = 900.0  # rad/s, which keeps the probes below the resonance of a rotor on its backup bearings


def new_control_loop(rig: Rig) -> ControlLoop:
    """For a rotor on its backup bearings. Raises InputError if no gains hold the rig, or if the user's do not."""
    return copy_of(_assembled(as_designed(rig), core_identity(rig)))


@functools.lru_cache(maxsize=8)
def _assembled(rig: Rig, identity: int) -> ControlLoop:
    region, designed, highest_speed = admissible_region(rig), rig.without_own_control, highest_stable_speed(rig)
    # The natural frequency of the rotor on the stiffest gains.
    present = [RADIAL, TILT, *[AXIAL] * bool(rig.axial)]
    bandwidth = min(
        math.sqrt((region.p_range[0, :, 1] / rig.inertias[list(FIRST_AXIS)])[present].max()), _HIGHEST_BANDWIDTH
    )
    coupled = lateral_design(rig)
    closed_loop = functools.partial(closed_loop_stiffnesses, designed) if coupled else None
    own_loop = functools.partial(closed_loop_stiffnesses, rig) if rig.controller else None
    response_check = new_response_check(rig, bandwidth, closed_loop, own_loop)
    terms = [term_responses(rig, group, response_check.probe.frequencies).T for group in range(GROUP_COUNT)]
    return ControlLoop(
        parameters=new_parameters(rig),
        gain_region=region,
        handover=Handover(identity=identity),
        speed_check=new_speed_check(rig),
        coil_check=new_coil_check(rig),
        speed_bound=new_speed_bound(rig),
        displacement_check=new_displacement_check(rig),
        virtual_sensor=new_virtual_sensor(designed),
        clearance_check=new_clearance_check(rig),
        ringing=new_ringing(rig, _noise_currents(rig, region, coupled), region.d_range[0, :, 0, 0]),
        feedforward=new_feedforward(rig, *feedforward_design(rig)),
        response_check=response_check,
        unbalance=new_unbalance(rig),
        allocation=new_allocation(rig),
        guard=GainGuard(has_own=rig.gains is not None, own=gain_table(rig)),
        notch=new_notch(designed),
        own_notch=new_notch(rig),
        choice=ControllerChoice(has_own=rig.controller is not None, highest_speed=highest_speed + region.band_width),
        own_controller=new_own_controller(rig),
        controller=new_controller(rig, terms_at_tones=np.stack(terms, axis=1)),
        gyroscopic_speed=new_gyroscopic_speed(rig, bandwidth, closed_loop, own_loop),
        force_balance=new_force_balance(rig),
        tilt_limit=new_tilt_limit(permitted_speed(rig), gyroscopic_allowance(rig)),
    )


def _noise_currents(rig: Rig, region: GainRegion, coupled: CoupledDesign | None) -> Array:
    """The mean square (A²) that sensor noise drives through a radial and the axial coil, on the stiffest gains."""
    radial, axial, tilt = (
        axis_model(rig, group).noise_loss(region.p_range[0, group, 1], region.d_range[0, group, -1, 1])
        for group in range(GROUP_COUNT)
    )
    resistance = rig.amplifier.coil_resistance_ohm
    return np.array(
        [coupled.noise_current if coupled else (radial + tilt) / RADIAL_CHANNEL_COUNT / resistance, axial / resistance]
    )
