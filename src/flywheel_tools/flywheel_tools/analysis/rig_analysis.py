"""The whole analysis of a rig, on its fallback gains or on the user's own controller."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.core.gain_region import SPEED_BANDS, GainRegion
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.linear_loop import linear_controller, linear_plant
from flywheel_control.design.own_gains import gain_table
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import CHANNELS
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.analysis.envelope import LoadEnvelope, load_envelope
from flywheel_tools.analysis.loop import Loop, loop_at, zone
from flywheel_tools.analysis.obstacles import BestSensitivity, NeededVoltage, best_reachable, needed_voltage
from flywheel_tools.analysis.operation import peaks_in_operation
from flywheel_tools.analysis.poles import CriticalSpeed, Poles, critical_speeds, whirl_poles
from flywheel_tools.analysis.unbalance import UnbalanceResponse, unbalance_response

_BEFORE_STEP = 1 * RPM  # a speed this far below a step in the gains lets an interpolation follow that step
_UNBALANCE_SPEEDS, _VOLTAGE_SPEEDS = 192, 25


@dataclass(frozen=True)
class Analysis:
    """In SI units, with speeds in rad/s. What needs a controller is empty or None for a rig that has none."""

    rig: Rig
    refusal: str | None  # why the loop would not start
    permitted_speed: float
    shortfall: str | None  # why that is less than the top speed
    region: GainRegion | None
    gains: Array | None  # in force, [speed band, group, P or D]
    # At the speeds analysed.
    speeds: Array
    plant: ScheduledSystem
    controller: ScheduledSystem | None  # its linear part
    loops: list[Loop]
    peaks_in_operation: Array  # [speed, channel]: the peak sensitivity with all that the linear part leaves out
    # From standstill to the top speed, whichever are analysed.
    poles: list[Poles]
    critical_speeds: list[CriticalSpeed]
    unbalance: UnbalanceResponse | None
    envelope: LoadEnvelope
    # What shows a refusal or a shortfall.
    loops_beyond: list[Loop]  # above the permitted speed
    best_sensitivity: BestSensitivity | None
    needed_voltage: NeededVoltage | None

    @property
    def channels(self) -> tuple[str, ...]:
        return CHANNELS[: self.rig.channel_count]

    @property
    def is_stable(self) -> bool:
        """At every speed analysed. False without a controller."""
        return bool(self.loops) and all(loop.poles.is_stable for loop in self.loops)

    @property
    def refuses_own_control(self) -> bool:
        """Whether the fault lies with the user's controller or gains, rather than with the rig."""
        return bool((self.refusal and self.region is not None) or (self.rig.controller and not self.is_stable))

    @property
    def peak_sensitivity(self) -> dict[str, float]:
        """Each channel's worst at its coil, of the linear part. Infinite unless the loop is stable."""
        peaks = np.full(len(self.channels), math.inf)
        if self.is_stable:
            peaks = np.max([loop.peaks for loop in self.loops], axis=0)
        return dict(zip(self.channels, peaks.tolist(), strict=True))

    @property
    def zone(self) -> str | None:
        """Of ISO 14839-3, for a stable loop."""
        return zone(max(self.peak_sensitivity.values())) if self.is_stable else None


def analyze(rig: Rig, speed: float | None = None) -> Analysis:
    """At one speed (rad/s), or from standstill to the permitted speed. A refused rig gets a result too."""
    top_speed = rig.motor.top_speed_rpm * RPM
    if speed is not None and not 0 <= speed <= 2 * top_speed:
        raise InputError(f"expected a speed from 0 to twice motor.top_speed_rpm, found {speed / RPM:g} r/min")
    region, gains, refusal, permitted, shortfall = None, None, None, 0.0, None
    try:
        region = admissible_region(rig)
        gains, permitted, shortfall = gain_table(rig), permitted_speed(rig), speed_shortfall(rig)
    except InputError as error:
        refusal = error
    has_controller = not refusal or rig.controller is not None

    sweep = sweep_speeds(rig, gains, permitted)
    speeds = np.array([speed]) if speed is not None else sweep if refusal else sweep[sweep <= permitted]
    plant_at, controller_at = (
        functools.cache(functools.partial(each, rig)) for each in (linear_plant, linear_controller)
    )

    @functools.cache
    def poles_at(speed: float) -> Poles:
        return whirl_poles(plant_at(speed), controller_at(speed), speed)

    def loops_at(chosen: Array) -> list[Loop]:
        return [loop_at(plant_at(each), controller_at(each), poles_at(each)) for each in chosen if has_controller]

    loops, swept = loops_at(speeds), [poles_at(each) for each in sweep if has_controller]
    stable = np.array([each.speed for each in itertools.takewhile(lambda each: each.is_stable, swept)])
    criticals, unbalance = critical_speeds(poles_at, stable) if len(stable) else [], None
    if not refusal and len(stable) > 1:
        fine = np.union1d(np.linspace(0, stable[-1], _UNBALANCE_SPEEDS + 1)[1:], [each.speed for each in criticals])
        unbalance = unbalance_response(rig, _scheduled(controller_at, stable), fine)
    is_designed = rig.controller is None
    lacks_voltage = is_designed and (region is None or (shortfall and region.ends_for_voltage))
    voltage_speeds, cross = np.linspace(0, top_speed, _VOLTAGE_SPEEDS), None if region is None else region.cross
    return Analysis(
        rig=rig,
        refusal=str(refusal) if refusal else None,
        permitted_speed=permitted,
        shortfall=shortfall,
        region=region,
        gains=gains,
        speeds=speeds,
        plant=_scheduled(plant_at, speeds),
        controller=_scheduled(controller_at, speeds) if has_controller else None,
        loops=loops,
        peaks_in_operation=np.array([peaks_in_operation(rig, loop) for loop in loops if not refusal]),
        poles=swept,
        critical_speeds=criticals,
        unbalance=unbalance,
        envelope=load_envelope(rig, sweep, unbalance),
        loops_beyond=loops_at(sweep[sweep > permitted]) if shortfall and speed is None else [],
        best_sensitivity=best_reachable(rig, refusal) if refusal and region is None and is_designed else None,
        needed_voltage=needed_voltage(rig, voltage_speeds, cross) if lacks_voltage else None,
    )


def sweep_speeds(rig: Rig, gains: Array | None, permitted: float) -> Array:
    """The ends of the gains' speed bands, the permitted speed, and those that a user's controller is given at."""
    top_speed = rig.motor.top_speed_rpm * RPM
    ends = np.linspace(0, top_speed, SPEED_BANDS + 1)
    more: Array = np.array([])
    if rig.controller is not None:
        more = rig.controller.speeds[rig.controller.speeds < top_speed]
    elif gains is not None:
        steps = np.flatnonzero(np.diff(gains, axis=0).any(axis=(1, 2))) + 1
        ends[steps] *= 1 + 1e-12  # so that rounding cannot put one in the band below
        more = ends[steps] - _BEFORE_STEP
    speeds = np.unique([permitted, *ends, *more])
    return speeds[np.diff(speeds, prepend=-math.inf) > 1e-6]


def _scheduled(system_at: Callable[[float], StateSpace], speeds: Array) -> ScheduledSystem:
    systems = list(map(system_at, speeds))
    a, b, c, d = (np.array([getattr(system, name) for system in systems]) for name in "abcd")
    return ScheduledSystem(a, b, c, d, systems[0].period, speeds)
