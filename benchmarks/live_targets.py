"""The targets through `flywheel bench`, on the independent plant, beside the offline simulator on the same drive."""

import math
from dataclasses import dataclass, field

import rclpy
import rclpy.node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Imu

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.nodes.imu_bytes import ImuWriter
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Accelerate, Brake, Bump, Ramp, Scenario, Turn
from flywheel_sim.plant.trace import ROW
from flywheel_sim.runs.offline import simulate
from flywheel_tools.evaluation.hard_cases import high_bump
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.variations import off_file, on_mount
from independent_plant import Plant, vehicle_imu
from live import RIG, lockstep_graph

_EVENTS = (
    Bump(at_s=5, height_m=0.07),
    Accelerate(at_s=7, to_speed_kmh=24),
    Turn(at_s=9, duration_s=2, radius_m=6),
    Ramp(at_s=12.5, slope_deg=20, length_m=12),
    Brake(at_s=17),
)
HARSHEST = drive(Scenario(format_version=1, duration_s=19, speed_kmh=20, events=_EVENTS), shipped_vehicle("car1"), RIG)
CRUISE = drive(Scenario(format_version=1, duration_s=12, speed_kmh=50), shipped_vehicle("car1"), RIG)
BUMP, BUMP_AT = high_bump(RIG, "car1", 3000, wait=2)


@dataclass(frozen=True)
class Case:
    drive: Drive
    counted_from: float = 2.0  # s; the plant starts at full speed, with all its unbalance
    rig: str = "reference"
    plant: Rig = field(default_factory=lambda: RIG)
    housing_until: float = math.inf


CASES = {
    "Cruise at 50 km/h": Case(CRUISE),
    "The harshest bump, turn, ramp and braking": Case(HARSHEST),
    "The same, vehicle IMU only": Case(HARSHEST, housing_until=0),
    "The same, flexible rig": Case(HARSHEST, rig="flexible", plant=load_rig(find("rig", "flexible"))),
    "The same, 45 kg on a mount that the file omits": Case(HARSHEST, plant=on_mount(RIG, 45 / 22)),
    "Housing sensors fail 20 ms into the bump": Case(BUMP, housing_until=BUMP_AT + 0.02),
    "The bump at 12000 r/min": Case(high_bump(RIG, "car1", 12000)[0], 4.5),
    "The bump after a minute, mass +15 %, force per current −15 %": Case(
        high_bump(RIG, "car1", 3000, wait=60)[0], 61, plant=off_file(RIG, 1.15, (1, 0.85), (1, 0.85))
    ),
}


def live(case: Case, node: rclpy.node.Node) -> tuple[float, float]:
    driven, on_topic = case.drive, case.housing_until == 0
    plant = Plant(case.plant, driven.time, driven.motion, driven.rotor_speed, at_speed=True)
    readings = vehicle_imu(case.plant, driven.time, driven.motion) if on_topic else {}
    imu, imu_bytes = node.create_publisher(Imu, "/flywheel/imu/data_raw", 100), ImuWriter()
    with lockstep_graph(RIG, f"--rig={case.rig}", *["--imu=topic"] * on_topic) as (exchange, _):

        def with_imu(frame: bytes) -> bytes:
            plant.housing_motion_valid = (plant.samples + 1) * RIG.period < case.housing_until
            if plant.samples in readings:
                imu.publish(imu_bytes(round(plant.samples * RIG.period * 1e9), readings[plant.samples]))
            return exchange(frame)

        plant.run(case.counted_from, with_imu)
        log = plant.run(driven.duration - case.counted_from, with_imu)
    node.destroy_publisher(imu)
    return log.largest.max(), RIG.amplifier.coil_resistance_ohm * (log.current**2).sum(axis=1).mean()


def offline(case: Case) -> str:
    if 0 < case.housing_until < math.inf:
        return "–"
    rig, networks = load_rig(find("rig", case.rig)), Networks(SHIPPED_MODELS)
    schedule = None if networks.scheduler.mismatch(rig) else networks.schedule(rig, case.drive)
    fed = with_only(rig, Source.HOUSING if case.housing_until else Source.IMU)
    trace = simulate(fed, case.drive, schedule, plant=case.plant)
    return f"{trace['offset'][round(case.counted_from / ROW) :].max() * 1e6:.2f}"


def main() -> None:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("imu")
    print("| Case | Live (µm) | Offline (µm) | Live mean loss (W) |\n|---|---|---|---|")
    for name, case in CASES.items():
        offset, loss = live(case, node)
        print(f"| {name} | {offset * 1e6:.2f} | {offline(case)} | {loss:.3f} |", flush=True)


if __name__ == "__main__":
    main()
