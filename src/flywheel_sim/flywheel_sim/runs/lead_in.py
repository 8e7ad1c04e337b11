"""How the runs that tools make up get the rotor to its speed, before anything happens to it."""

from flywheel_control.design.gain_region import as_designed
from flywheel_control.machine.rig import Rig
from flywheel_sim.plant.bench import spin_up_time

# A rotor that would take longer to reach its speed may spin from the start instead. By then it has been caught, and its
# unbalance is learnt.
SETTLING_TIME = 2.0  # s


def starts_at_speed(rig: Rig, speed: float) -> bool:
    """A coupled rig's run-up is slow to simulate, and its critical speeds would count as the drive's displacement."""
    return not as_designed(rig).uses_pid and spin_up_time(rig, speed) > SETTLING_TIME


def lead_in_time(rig: Rig, speed: float, plant: Rig | None = None) -> float:
    """From the first sample until the rotor is steady at a speed (rad/s). `plant` is the machine, if not as filed."""
    return SETTLING_TIME if starts_at_speed(rig, speed) else spin_up_time(plant or rig, speed)
