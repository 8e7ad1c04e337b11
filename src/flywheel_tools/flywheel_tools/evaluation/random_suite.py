"""Random drives with overlapping events, on rough roads, with machines that differ from their file."""

from typing import Any

import numpy as np

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.machine.rig import Rig
from flywheel_control.units import KM_H, MICROMETRE, RPM
from flywheel_sim.driving.drive import Drive, drive
from flywheel_sim.driving.scenario import Brake, Bump, Event, Ramp, Scenario, Turn
from flywheel_sim.plant.trace import peak_offset, touchdowns
from flywheel_sim.runs.lead_in import lead_in_time, starts_at_speed
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.paper_suite import CARS
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.offline.targets import force_fraction
from flywheel_tools.offline.variations import off_file
from flywheel_tools.terminal.progress import in_parallel

_STREAM = 2  # training draws from 0 and 1
_ONSETS = 2.5  # s within which all of a drive's events begin
_AFTER = 4.0  # s


def random_case(rig: Rig, seed: int, index: int) -> tuple[Rig, Drive]:
    """The machine that is really there, and its drive."""
    rng = np.random.default_rng([seed, _STREAM, index])
    plant = off_file(rig, rng.uniform(1, 1.3), *(tuple(pair) for pair in rng.uniform(0.8, 1.2, (2, 2))))
    rotor_speed = rng.uniform(0, min(rig.motor.top_speed_rpm * RPM / 2, permitted_speed(rig)))
    start, speed_kmh = lead_in_time(rig, rotor_speed, plant) + 0.5, rng.uniform(5, 50)
    speed, onsets = speed_kmh * KM_H, start + rng.uniform(0, _ONSETS, 5)
    events: list[Event] = [
        *(Bump(at_s=at, height_m=rng.uniform(0.02, 0.08), length_m=rng.uniform(0.3, 0.6)) for at in onsets[:2]),
        Turn(
            at_s=onsets[2],
            duration_s=rng.uniform(1, 3),
            radius_m=max(speed**2 / rng.uniform(1, 8), 6),
            direction=rng.choice(["left", "right"]),
        ),
        # Faster roads have longer blends.
        Ramp(
            at_s=onsets[3],
            slope_deg=rng.uniform(-20, 20),
            length_m=speed * rng.uniform(1, 3) + 4,
            blend_m=max(2, 0.3 * speed),
        ),
        Brake(at_s=onsets[4], to_speed_kmh=speed_kmh * rng.choice([0, 0.5]), deceleration_m_s2=rng.uniform(3, 9)),
    ]
    scenario = Scenario(
        format_version=1,
        duration_s=start + _ONSETS + _AFTER,
        speed_kmh=speed_kmh,
        rotor_speed_rpm=rotor_speed / RPM,
        start_at_speed=starts_at_speed(rig, rotor_speed),
        roughness=rng.choice(["A", "B", "C", "D"]),
        seed=int(rng.integers(2**32)),
        events=tuple(events[index] for index in rng.choice(5, rng.integers(2, 6), replace=False)),
    )
    return plant, drive(scenario, shipped_vehicle(rng.choice(CARS)), rig)


def score_random_drives(rig: Rig, networks: Networks, count: int, seed: int) -> dict[str, Any]:
    def run(index: int) -> tuple[float, float, int]:
        plant, driven = random_case(rig, seed, index)
        trace = simulate(rig, driven, networks.schedule(rig, driven), plant=plant)
        return force_fraction(plant, driven), peak_offset(trace), touchdowns(trace)

    forces, peaks, contacts = np.array(in_parallel(run, range(count), "Random drives")).T
    can_hold = forces <= 1
    held = peaks[can_hold] / MICROMETRE if can_hold.any() else np.zeros(1)
    return {
        "drives": count,
        "beyond_the_bearings_force": int((~can_hold).sum()),
        "touchdowns_beyond_the_force": int(np.count_nonzero(contacts[~can_hold])),
        "touchdowns": int(np.count_nonzero(contacts[can_hold])),
        "share_within_limit": round(float((peaks[can_hold] <= rig.offset_limit_m).sum() / max(can_hold.sum(), 1)), 4),
        "offset_um": {
            name: round(float(np.percentile(held, percent)), 2)
            for name, percent in (("median", 50), ("99%", 99), ("worst", 100))
        },
    }
