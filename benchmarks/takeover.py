"""Kills the loop under a rotor at 3000 r/min on a class B road, against the free-running emulator."""

import os
import signal
import time

import numpy as np

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.scenario import Scenario
from live import RIG, Player, bench_graph, cores_awake

KILLS = 10


def main() -> None:
    listen, peer = free_loopback_addresses(2)
    cruise = drive(Scenario(format_version=1, duration_s=200, speed_kmh=50), shipped_vehicle("car1"), RIG)
    outages, offsets = [], []
    with cores_awake(), bench_graph(listen, peer) as (_, memory):
        player, published = Player(peer, listen, cruise, lockstep=False), memory.published
        player.wait_for(20_000)
        observed = player.emulator.observed
        for _ in range(KILLS):
            while published.standby_pid in (0, published.loop_pid):
                time.sleep(0.1)
            time.sleep(0.5)
            observed.longest_outage = observed.peak_offset = 0
            os.kill(published.loop_pid, signal.SIGKILL)
            time.sleep(0.1)
            outages.append(observed.longest_outage * 1e3)
            offsets.append(observed.peak_offset * 1e6)
        speed = player.emulator.bench.rotor.speed
    player.stop()
    print(
        f"{KILLS} kills: no commands for {np.median(outages):.1f} ms (median), {max(outages):.1f} ms (worst). "
        f"Peak offset {max(offsets):.1f} µm; {observed.touchdowns} touchdowns; still at {speed * 30 / np.pi:.0f} r/min."
    )


if __name__ == "__main__":
    main()
