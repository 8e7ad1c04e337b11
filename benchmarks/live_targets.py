"""The targets through `flywheel bench`, on the independent plant, beside the offline simulator on the same drive."""

import math
import socket
from dataclasses import dataclass, field

import numpy as np
import rclpy
import rclpy.node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Imu

import independent_plant
from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.feedforward.selection import Source, with_only
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.nodes.messages import imu_message
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Accelerate, Brake, Bump, Ramp, Scenario, Turn
from flywheel_sim.plant.trace import ROW
from flywheel_sim.runs.offline import simulate
from flywheel_tools.evaluation.hard_cases import high_bump
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.variations import off_file, on_mount
from live import RIG, bench_graph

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
    listen, peer = free_loopback_addresses(2)
    times = np.arange(round(case.drive.duration / RIG.period)) * RIG.period
    motion = np.column_stack([np.interp(times, case.drive.time, column) for column in case.drive.motion.T])
    imu, message = node.create_publisher(Imu, "/flywheel/imu/data_raw", 100), Imu()
    on_topic = case.housing_until == 0
    publish = (lambda stamp_ns, sample: imu.publish(imu_message(stamp_ns, sample, message))) if on_topic else None
    options = [f"--rig={case.rig}", *["--imu=topic"] * on_topic]
    with bench_graph(listen, peer, *options) as (_, memory), socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(peer)
        link.connect(listen)
        offsets, losses = independent_plant.play(
            case.plant, motion, case.drive.rotor_speed, link, case.housing_until, publish
        )
        memory.mailbox.quit = True  # this plant cannot spin down
    node.destroy_publisher(imu)
    return offsets[times >= case.counted_from].max(), losses[times >= case.counted_from].mean()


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
