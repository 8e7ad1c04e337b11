"""The loads that the bearings' force and voltage allow at each speed, and those of the shipped scenarios."""

import math
from dataclasses import dataclass, replace

import numpy as np

from flywheel_bringup.shipped import CONFIG, shipped_vehicle
from flywheel_control.files.config import load
from flywheel_control.machine.axes import CHANNEL_COUNT, RADIAL_CHANNEL_COUNT, TILT_X, TILT_Y, X, Y, Z
from flywheel_control.machine.responses import lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Scenario
from flywheel_tools.analysis.unbalance import UnbalanceResponse
from flywheel_tools.offline.targets import holding_currents

LOAD_FREQUENCY_HZ = 15.0  # the wheels' own, above which a road hardly shakes a vehicle's body


@dataclass(frozen=True)
class Allowed:
    """Of one kind of load alone, at each speed."""

    by_force: Array  # steady
    by_voltage: Array  # as an amplitude at LOAD_FREQUENCY_HZ


@dataclass(frozen=True)
class ScenarioLoad:
    """The vehicle's peaks, in the machine's axes and without gravity at rest."""

    radial_acceleration: float  # m/s²
    axial_acceleration: float
    tilt_rate: float  # rad/s
    # The most that holding the rotor centred takes in any coil, of the amplifiers' limit, at each speed.
    current_fraction: Array
    voltage_fraction: Array


@dataclass(frozen=True)
class LoadEnvelope:
    speeds: Array  # rad/s
    radial_acceleration: Allowed  # m/s²
    axial_acceleration: Allowed | None  # None without an axial bearing
    tilt_rate: Allowed  # rad/s
    scenarios: dict[str, ScenarioLoad]


def load_envelope(rig: Rig, speeds: Array, unbalance: UnbalanceResponse | None) -> LoadEnvelope:
    """The rotor's weight and the settled once-a-turn current take their part first."""
    amplifier, frequency = rig.amplifier, 2 * math.pi * LOAD_FREQUENCY_HZ
    per_force = np.linalg.inv(rig.channels_from_axes) / rig.ki  # [axis, channel]
    weight = np.abs(rig.weight @ per_force)
    synchronous_current, synchronous_voltage = _synchronous(speeds, unbalance)
    spare_current = (amplifier.max_current_a - weight - synchronous_current).clip(0)
    spare_voltage = (amplifier.max_voltage_v - amplifier.coil_resistance_ohm * weight - synchronous_voltage).clip(0)
    eddy = np.abs([lag(np.array(frequency), bearing.eddy_bandwidth_hz) for bearing in rig.bearings])
    impedance = math.hypot(amplifier.coil_resistance_ohm, frequency * amplifier.coil_inductance_h)

    def allowed(axes: list[int], steady: float | Array, alternating: float | Array) -> Allowed:
        """From the force or moment for each unit of load."""
        currents = np.abs(per_force[axes]).max(axis=0)
        used = currents > 1e-9 * currents.max()
        force, fast_force = (
            (each[:, used] / currents[used]).min(axis=1) for each in (spare_current, spare_voltage / impedance * eddy)
        )
        by_force = np.divide(force, steady, out=np.full(len(speeds), math.inf), where=np.greater(steady, 0))
        return Allowed(by_force, fast_force / alternating)

    mass, momentum = rig.rotor.mass_kg, rig.rotor.polar_inertia_kg_m2 * speeds
    return LoadEnvelope(
        speeds=speeds,
        radial_acceleration=allowed([X, Y], mass, mass),
        axial_acceleration=allowed([Z], mass, mass) if rig.axial else None,
        tilt_rate=allowed([TILT_X, TILT_Y], momentum, momentum + rig.rotor.transverse_inertia_kg_m2 * frequency),
        scenarios={
            name: _scenario_load(rig, driven, speeds, synchronous_current, synchronous_voltage)
            for name, driven in _shipped_drives(rig).items()
        },
    )


def _synchronous(speeds: Array, unbalance: UnbalanceResponse | None) -> Array:
    """[current or voltage, speed, channel]. None is known of a rig without a controller."""
    amplitudes = np.zeros((2, len(speeds), CHANNEL_COUNT))
    if unbalance:
        for amplitude, known in zip(amplitudes, (unbalance.settled.current, unbalance.settled.voltage), strict=True):
            for channel in range(RADIAL_CHANNEL_COUNT):
                amplitude[:, channel] = np.interp(speeds, unbalance.speeds, known[:, channel // 2], left=0)
    return amplitudes


def _shipped_drives(rig: Rig) -> dict[str, Drive]:
    """Those on a road."""
    scenarios = {path.stem: load(path, Scenario) for path in sorted((CONFIG / "scenarios").glob("*.yaml"))}
    return {
        name: drive(each, shipped_vehicle(each.vehicle), rig) for name, each in scenarios.items() if not each.on_table
    }


def _scenario_load(rig: Rig, driven: Drive, speeds: Array, taken_current: Array, taken_voltage: Array) -> ScenarioLoad:
    amplifier, motion = rig.amplifier, driven.motion @ rig.machine_from_body.T
    force, rate = motion[:, : Z + 1] - rig.level_force, motion[:, Z + 1 :]
    still, spinning = (holding_currents(rig, replace(driven, rotor_speed=speed)) for speed in (0.0, 1.0))
    currents = np.array([still, spinning - still])
    voltages = amplifier.coil_resistance_ohm * currents + amplifier.coil_inductance_h * np.gradient(
        currents, STEP, axis=1
    )
    return ScenarioLoad(
        radial_acceleration=float(np.hypot(force[:, X], force[:, Y]).max()),
        axial_acceleration=float(np.abs(force[:, Z]).max()),
        tilt_rate=float(np.hypot(rate[:, X], rate[:, Y]).max()),
        current_fraction=(_peaks(currents, speeds) + taken_current).max(axis=1) / amplifier.max_current_a,
        voltage_fraction=(_peaks(voltages, speeds) + taken_voltage).max(axis=1) / amplifier.max_voltage_v,
    )


def _peaks(signals: Array, speeds: Array) -> Array:
    """[speed, channel], of a signal at standstill and its growth with speed. The peak is convex in the speed."""
    knots = np.linspace(0, speeds.max(), 9)
    still, per_speed = np.ascontiguousarray(signals.swapaxes(1, 2))
    peaks = np.array([np.abs(still + knot * per_speed).max(axis=1) for knot in knots])
    return np.column_stack([np.interp(speeds, knots, each) for each in peaks.T])
