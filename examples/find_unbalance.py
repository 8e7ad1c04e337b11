"""Find the rotor's unbalance from a run-up, with only the signals that a bench measures.

Run it with `python examples/find_unbalance.py`. For a real run-up, take the signals from `flywheel.bag_signals`.

The loop hides the unbalance from the displacement at some speeds, and from the current at others. Newton's law takes
both, so it holds whatever the controller does. With x + i·y as one complex number, a rigid rotor of mass m at the speed
Ω obeys

    −m·Ω²·(U + e) = F

where U is the once-a-turn displacement, F is the bearings' once-a-turn force, and e is the eccentricity.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import flywheel

BAND_RPM = 1000  # each band of speeds gives one estimate
LOWEST_RPM = 2000  # below it, the unbalance force is small beside the noise

rig = flywheel.change_rig(flywheel.load_rig("reference"), {"rotor.eccentricity_m": 3.5e-6})
signals = flywheel.simulate(rig, Path(__file__).with_name("run_up.yaml")).signals
signals = signals[signals.rotor_speed_rpm >= LOWEST_RPM]
speed = signals.rotor_speed_rpm * np.pi / 30  # rad/s


def in_rotor_axes(column: str) -> pd.Series:
    """A pair of x and y signals as seen from the rotor, where their once-a-turn part stands still."""
    return (signals[column.format("x")] + 1j * signals[column.format("y")]) * np.exp(-1j * signals.rotor_angle_rad)


def lag(bandwidth_hz: float) -> pd.Series:
    """The response of a first-order lag, at the rotor's speed."""
    return 1 / (1 + 1j * speed / (2 * np.pi * bandwidth_hz))


# This rotor's centre of mass is half-way between two equal bearings, which have their sensors in their own planes.
upper, lower = in_rotor_axes("measured_displacement_upper_{}_m"), in_rotor_axes("measured_displacement_lower_{}_m")
displacement = (upper + lower) / 2 / lag(rig.displacement_sensor.bandwidth_hz)
current = in_rotor_axes("current_upper_{}_a") + in_rotor_axes("current_lower_{}_a")
bearing = rig.bearings[0]
force = 2 * bearing.kx * displacement + bearing.ki * current * lag(bearing.eddy_bandwidth_hz)

# Averaging over many turns leaves the once-a-turn part.
each_sample = -displacement - force / (rig.rotor.mass_kg * speed**2)
by_band = each_sample.groupby(signals.rotor_speed_rpm // BAND_RPM * BAND_RPM).mean()
eccentricity = each_sample.mean()

for start, estimate in by_band.items():
    print(f"From {start:.0f} r/min: {abs(estimate) * 1e6:.2f} µm at {np.angle(estimate, deg=True):5.1f}°")
print(f"Found (simulated): {abs(eccentricity) * 1e6:.2f} µm at {np.angle(eccentricity, deg=True):.1f}°")
print(f"True:              {rig.rotor.eccentricity_m * 1e6:.2f} µm at 0.0°, where the simulator always puts it")
print(f"To balance it, remove {abs(eccentricity) * rig.rotor.mass_kg * 1e6:.0f} g·mm at that angle.")
