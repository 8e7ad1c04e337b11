"""The cases of `real_machines.py` through `flywheel bench`, on the independent plant."""

import argparse

import numpy as np
import rclpy
import rclpy.node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from flywheel_bringup.shipped import find
from flywheel_control.core.faults import Fault
from flywheel_control.core.supervisor import Request, State, is_down
from flywheel_control.link.frames import SENSOR_DTYPE
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_control.units import GRAVITY, RPM
from flywheel_sim.plant.bench import spin_up_time
from independent_plant import Log, Plant, largest_displacement, machine_axes
from live import lockstep_graph
from real_machines import Run, off_its_file

_SETTLING_TIME = 3.0  # s at top speed
_SHOCK = 1.5  # of the radial bearings' largest force
_LEVEL = np.array([0, 0, GRAVITY, 0, 0, 0])
_LONGEST_LANDING = 20  # s, after the motor has stopped the rotor


def _peak(*logs: Log) -> str:
    return f"{max(log.largest[log.in_flight].max(initial=0) for log in logs) * 1e6:.1f}"


def _synchronous_current(rig: Rig, log: Log) -> float:
    """The larger of the radial bearings' (A), over the last second."""
    last = round(1 / rig.period)
    currents = log.current[-last:, [0, 2]] + 1j * log.current[-last:, [1, 3]]
    return float(np.abs(np.exp(-1j * log.angle[-last:]) @ currents / last).max())


def _at_top_speed(rig: Rig, plant: Rig, shock_duration: float = 0.01) -> tuple[Plant, float]:
    """Parked, with the time (s) that it needs to settle. A shock comes then, along the machine's x."""
    speed, at_speed = rig.motor.top_speed_rpm * RPM, rig.weight_carried_by == "magnets"  # a catch would let it sag
    settled = _SETTLING_TIME + (0.0 if at_speed else spin_up_time(rig, speed))
    shock = _SHOCK * plant.largest_forces[0] / plant.rotor.mass_kg * np.append(machine_axes(rig)[0], np.zeros(3))
    times = settled + np.cumsum([0, rig.period, shock_duration - rig.period, rig.period])
    return Plant(plant, times, _LEVEL + np.outer([0, 1, 1, 0], shock), speed, at_speed=at_speed), settled


def _current_without_rejection(rig: Rig) -> float:
    """No option switches the notch off, so this loop runs in our own process."""
    loop, (plant, settled) = TopicsLoop(rig), _at_top_speed(rig, off_its_file(rig))
    loop.core.notch.gains[:] = 0
    loop.ask(Request.LEVITATE)
    log = plant.run(settled, lambda frame: loop.step(np.frombuffer(frame, SENSOR_DTYPE))["command"].tobytes())
    return _synchronous_current(rig, log)


def ride(rig: Rig, node: rclpy.node.Node) -> dict[str, str]:
    """From lift-off to landing."""
    offline = Run(rig, off_its_file(rig))
    plant = Plant(off_its_file(rig), offline.drive.time, offline.drive.motion, offline.drive.rotor_speed)
    with lockstep_graph(rig, f"--rig={rig.name}") as (exchange, memory):
        run_up, speed = plant.run(offline.run_up_time, exchange), plant.speed
        events = [plant.run(seconds, exchange) for seconds in (2, 4, 3)]
        land = node.create_client(Trigger, "/flywheel/land")
        assert land.wait_for_service(10)
        land.call_async(Trigger.Request())
        run_down: list[Log] = []
        while not is_down(memory.status().state) and len(run_down) < offline.run_up_time + _LONGEST_LANDING:
            run_down.append(plant.run(1, exchange))
        status = memory.status()
        node.destroy_client(land)
    faults = ", ".join(fault.label for fault in Fault if status.faults.counts[fault]) or "none"
    rejection = _synchronous_current(rig, run_up) / _current_without_rejection(rig)
    return {
        "Speed reached (r/min)": f"{speed / RPM:.0f}",
        "Run-up and run-down (µm)": f"{_peak(run_up)}, {_peak(*run_down)}",
        "Bump, turn and braking at top speed (µm)": ", ".join(map(_peak, events)),
        "Faults, and the state at the end": f"{faults}; {State(status.state).label}",
        "Synchronous current, of that without rejection": f"{rejection:.3f}",
    }


def shock_recovery(rig: Rig, friction: float, duration: float) -> str:
    """The time (ms) from the shock's end until the readings stay within the displacement limit."""
    plant, settled = _at_top_speed(rig, off_its_file(rig).model_copy(update={"backup_friction": friction}), duration)
    with lockstep_graph(rig, f"--rig={rig.name}") as (exchange, _):
        plant.run(settled, exchange)
        log = plant.run(1, exchange)
    outside = largest_displacement(log.reading) > rig.offset_limit_m
    if outside[-len(outside) // 10 :].any():
        return "never"
    has_touched = log.largest.max() > rig.radial_clearance
    time = (np.flatnonzero(outside).max(initial=0) + 1) * rig.period - duration
    return f"{time * 1e3:.0f}{'' if has_touched else ' (no contact)'}"


def figures(rig: Rig, node: rclpy.node.Node) -> dict[str, str]:
    rows = ride(rig, node)
    for duration in (0.01, 0.02):
        row = f"Within the limit again after a {duration * 1e3:.0f} ms shock, with friction of 0.1 and 0.3 (ms)"
        rows[row] = ", ".join(shock_recovery(rig, friction, duration) for friction in (0.1, 0.3))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", nargs="+", default=["lab-shaft", "bus"], help="shipped rigs' names")
    names = parser.parse_args().rigs
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("operator")
    columns = [figures(load_rig(find("rig", name)), node) for name in names]
    print(f"| | {' | '.join(f'`{name}`' for name in names)} |\n|{'---|' * (len(names) + 1)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
