"""`flywheel emulate`: the hardware's end of the link, and of the serial IMU."""

import json
import math
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from flywheel_bringup.shipped import find, find_drive_files, shipped_vehicle
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.files.config import InputError, load
from flywheel_control.link.frames import largest_displacement
from flywheel_control.link.udp import Address, open_link
from flywheel_control.machine.mounting import body_from_sensor
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.records import Array
from flywheel_control.runtime.real_time import LOOP_PRIORITY, raise_priority
from flywheel_control.units import MICROMETRE, RPM
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import BENCH_STREAM, IMU_STREAM, Drive, drive
from flywheel_sim.driving.nudges import nudged
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.driving.vehicle import Vehicle
from flywheel_sim.emulation.emulator import Emulator, drive_time, new_emulator
from flywheel_sim.emulation.emulator_link import compile_play, play
from flywheel_sim.emulation.injection import Injection, has, parse_injections
from flywheel_sim.emulation.signal_faults import IMU_RANGE
from flywheel_sim.emulation.wt901_emulator import Wt901Emulator, check_device_path
from flywheel_tools.commands import options
from flywheel_tools.terminal.progress import console

_RESEND_TIME = 0.2  # s
_IMU_POLL_TIME = 0.002  # s
_LOG_PERIOD = 5.0  # s


def run(
    listen: Annotated[str, options.address("Where to send from: the loop's --peer.")] = options.BENCH_ADDRESS,
    peer: Annotated[str, options.address("Where to send to: the loop's --listen.")] = options.LOOP_ADDRESS,
    rig_name: options.Rig = "reference",
    scenario: Annotated[str | None, options.file("What the vehicle does.", "it stands still")] = None,
    nudge: Annotated[bool, typer.Option("--nudge", help="Nudge the housing, as `commission --nudge` asks.")] = False,
    speed_rpm: Annotated[
        float | None, options.number("What the motor aims for.", min=0, max=1e6, show_default="the scenario's")
    ] = None,
    duration: Annotated[
        float | None, options.number("Seconds from the first lift-off.", min=0.001, show_default="until Ctrl-C")
    ] = None,
    lockstep: Annotated[bool, typer.Option("--lockstep", help="Wait for each command, as hardware does not.")] = False,
    plain: Annotated[bool, typer.Option("--plain", help="Be a bench without the firmware core.")] = False,
    firmware_rig: Annotated[
        str | None, options.file("The rig that its core is made for, and tells the loop of.", "--rig, without telling")
    ] = None,
    imu_path: Annotated[
        Path | None, typer.Option("--imu", metavar="PATH", help="Also play a WT901, as a device at this path.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME@START+DURATION:CHANNEL", help="Inject a fault, such as lost@3+0.0025. May be repeated."
        ),
    ] = None,
    as_json: options.Json = False,
) -> int:
    addresses = Address.parse(listen), Address.parse(peer)
    rig = load_rig(find("rig", rig_name))
    if imu_path:
        check_device_path(imu_path)
    driven, injections = _drive(rig, scenario, nudge, speed_rpm), parse_injections(fault or [], rig.period)
    emulator = new_emulator(rig, driven, _firmware(rig, plain, firmware_rig), identifies=firmware_rig is not None)
    with open_link(*addresses, _RESEND_TIME) as connection:

        def play_in_real_time() -> None:
            if not lockstep and not raise_priority(LOOP_PRIORITY - 1):
                console.print("Running without real-time priority: a busy machine will cause missed deadlines.")
            arguments = (driven.motion, driven.rng(BENCH_STREAM), injections, duration or math.inf)
            play(connection.fileno(), emulator, *arguments, lockstep, np.zeros(0, np.int64))

        compile_play(emulator, driven)
        imu = Wt901Emulator(imu_path) if imu_path else None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(emulator, "quit", True))
        console.print(f"Emulating the rig '{rig.name}' on {addresses[0]}. The drive begins at the first lift-off.")
        player = threading.Thread(target=play_in_real_time)
        player.start()
        try:
            _accompany(player, emulator, rig, driven, imu)
        finally:
            emulator.quit = True
            player.join()
            if imu:
                imu.unplug()

    result = _result(emulator)
    print(json.dumps(result) if as_json else "\n".join(f"{name:<26}{value}" for name, value in result.items()))
    observed = emulator.observed
    return int(observed.peak_offset > rig.offset_limit_m or observed.dropped_time > 0 or observed.bad_commands > 0)


def _firmware(rig: Rig, plain: bool, firmware_rig: str | None) -> Rig | None:
    if plain and firmware_rig:
        raise InputError("--plain has no firmware core, so it cannot go with --firmware-rig")
    if firmware_rig:
        firmware = load_rig(find("rig", firmware_rig))
        if firmware.period != rig.period:
            raise InputError(f"{firmware_rig}: expected the sample rate of --rig, at which its core would run")
        return firmware
    try:
        return rig if not plain and admissible_region(rig) is not None else None
    except InputError as error:  # a machine that no controller holds can still be emulated
        console.print(f"This bench has no firmware core: {error}", markup=False)
        return None


def _drive(rig: Rig, scenario: str | None, nudge: bool, speed_rpm: float | None) -> Drive:
    if scenario and nudge:
        raise InputError("--nudge is for a vehicle that stands still, so it cannot go with --scenario")
    if scenario:
        scenario_file, vehicle_file = find_drive_files(scenario)
        described = load(scenario_file, Scenario)
        if speed_rpm is not None:  # the start and the changes of speed follow it
            described = described.model_copy(update={"rotor_speed_rpm": speed_rpm})
        return drive(described, load(vehicle_file, Vehicle), rig)
    if nudge:
        driven = nudged(rig.motor.nominal_speed_rpm * RPM, rig.axes)
    else:
        standing = Scenario(format_version=1, duration_s=1, speed_kmh=0, roughness="smooth")
        driven = drive(standing, shipped_vehicle(standing.vehicle), rig)
    return driven if speed_rpm is None else replace(driven, rotor_speed=speed_rpm * RPM)


def _accompany(
    player: threading.Thread, emulator: Emulator, rig: Rig, driven: Drive, imu: Wt901Emulator | None
) -> None:
    """Play the serial IMU and show progress, while the other thread plays the link."""
    rng, mounting = driven.rng(IMU_STREAM), body_from_sensor(rig.imu.axes)
    noise = np.repeat([rig.imu.force_noise_density, rig.imu.rate_noise_density], 3) * math.sqrt(rig.imu.rate_hz / 2)
    sample: Array = driven.motion[0] @ mounting
    next_log, progress = time.monotonic() + _LOG_PERIOD, _Progress(emulator)
    while player.is_alive():
        time.sleep(_IMU_POLL_TIME if imu else 0.05)
        if imu and has(emulator.kinds, Injection.IMU_DEAD):
            imu.unplug()
        elif imu:
            if not has(emulator.kinds, Injection.IMU_FROZEN):
                row = int(min(max((drive_time(emulator) - rig.imu.latency_s) / STEP, 0), len(driven.motion) - 1))
                motion = driven.motion[row] * (1 + rig.imu.scale_error) + noise * rng.standard_normal(6)
                motion *= np.tile([-1, -1, 1], 2) if has(emulator.kinds, Injection.IMU_TURNED) else 1
                motion[2] = IMU_RANGE if has(emulator.kinds, Injection.IMU_SPIKE) else motion[2]
                sample = motion @ mounting
            imu.plug_in()
            imu.step(time.monotonic(), sample)
        if time.monotonic() >= next_log:
            next_log += _LOG_PERIOD
            progress.show()


class _Progress:
    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._samples, self._backup_time, self._was_waiting = 0, 0.0, False

    def show(self) -> None:
        rotor, observed = self._emulator.bench.rotor, self._emulator.observed
        is_waiting, on_backup = observed.samples == self._samples, observed.backup_time - self._backup_time
        if not is_waiting:
            console.print(
                f"{max(drive_time(self._emulator), 0):7.1f} s  {rotor.speed / RPM:5.0f} r/min  "
                f"displacement {largest_displacement(rotor.displacement) / MICROMETRE:5.1f} µm  "
                f"{observed.missed_deadlines} missed"
                + (f"  {on_backup:.2f} s on the firmware core" if on_backup >= 0.01 else "")
            )
        elif not self._was_waiting:
            console.print("Waiting for a command. With --lockstep, time stands still until one comes.")
        self._samples, self._backup_time, self._was_waiting = observed.samples, observed.backup_time, is_waiting


def _result(emulator: Emulator) -> dict[str, float]:
    observed = emulator.observed
    return {
        "simulated": True,
        "drive_s": round(max(drive_time(emulator), 0), 3),
        "peak_offset_um": round(float(observed.peak_offset) / MICROMETRE, 2),
        "touchdowns": int(observed.touchdowns),
        "driven_after_touchdown_s": round(float(observed.driven_after_touchdown), 4),
        "final_speed_rpm": round(float(emulator.bench.rotor.speed) / RPM, 1),
        "landing_velocity_mm_s": round(float(observed.landing_velocity) * 1e3, 2),
        "de_energised_at_speed_s": round(float(observed.dropped_time), 4),
        "bad_commands": int(observed.bad_commands),
        "frames": int(observed.samples),
        "missed_deadlines": int(observed.missed_deadlines),
        "backup_in_charge_s": round(float(observed.backup_time), 4),
        "longest_outage_ms": round(float(observed.longest_outage) * 1e3, 2),
        "longest_own_stall_ms": round(float(observed.longest_own_stall) * 1e3, 2),
    }
