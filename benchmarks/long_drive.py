"""A long drive of the whole graph against the free-running emulator: memory, missed deadlines and outages."""

import argparse
import time

import psutil
import rclpy
import rclpy.node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from flywheel_bringup.shipped import find, shipped_vehicle
from flywheel_control.core.faults import Fault
from flywheel_control.core.supervisor import State
from flywheel_control.files.config import load
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Accelerate, Scenario
from flywheel_sim.emulation.emulator import drive_time
from live import RIG, Player, bench_graph, cores_awake


def repeated_tour(minutes: int) -> Scenario:
    tour = load(find("scenario", "tour"), Scenario)
    lap = (*tour.events, Accelerate(at_s=tour.duration_s, to_speed_kmh=tour.speed_kmh))
    events = tuple(
        event.model_copy(update={"at_s": event.at_s + 60 * minute}) for minute in range(minutes) for event in lap
    )
    return tour.model_copy(update={"duration_s": 60 * minutes, "events": events})


def lift_again(node: rclpy.node.Node) -> None:
    """As an operator would after a fault, so that the rest of the drive still counts."""
    for service in ("reset_fault", "levitate"):
        client = node.create_client(Trigger, f"/flywheel/{service}")
        client.wait_for_service(5)
        rclpy.spin_until_future_complete(node, client.call_async(Trigger.Request()), timeout_sec=5)
        node.destroy_client(client)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--black-box", default="long-drive", help="The folder that keeps the bag of any touchdown.")
    arguments = parser.parse_args()
    minutes, kept = arguments.minutes, f"--black-box={arguments.black_box}"
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    operator = rclpy.create_node("operator")
    listen, peer = free_loopback_addresses(2)
    driven = drive(repeated_tour(minutes), shipped_vehicle("car1"), RIG)
    with cores_awake(), bench_graph(listen, peer, kept) as (graph, memory):
        player = Player(peer, listen, driven, lockstep=False)
        loop = psutil.Process(int(memory.published.loop_pid))
        processes, observed = [*psutil.Process(graph.pid).children(), loop, *loop.children()], player.emulator.observed
        print(
            "| Minute | Memory (MB) | Missed deadlines | Longest outage (ms) "
            "| Most missed in 20 ms (ms) | Emulator's own stall (ms) | Peak offset (µm) | Touchdowns |"
        )
        print("|---" * 8 + "|")
        for minute in range(1, minutes + 1):
            while drive_time(player.emulator) < 60 * minute:
                time.sleep(0.5)
                if memory.status().state == State.FAULT:
                    lift_again(operator)
            megabytes = sum(process.memory_info().rss for process in processes) / 1e6
            print(
                f"| {minute} | {megabytes:.0f} | {observed.missed_deadlines / observed.samples:.2%} "
                f"| {observed.longest_outage * 1e3:.1f} | {observed.most_missed * 1e3:.1f} "
                f"| {observed.longest_own_stall * 1e3:.1f} "
                f"| {observed.peak_offset * 1e6:.1f} | {observed.touchdowns} |",
                flush=True,
            )
            observed.longest_outage = observed.most_missed = observed.longest_own_stall = observed.peak_offset = 0
        faults = memory.status().faults
        print(f"\nReal-time priority: {memory.published.real_time}.")
        print("Counted:", {fault.label: int(faults.counts[fault]) for fault in Fault if faults.counts[fault]})
    player.stop()


if __name__ == "__main__":
    main()
