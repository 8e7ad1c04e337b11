"""What a recording's sample rate and its missing sensors hide from a replay."""

from dataclasses import replace

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_control.units import MICROMETRE, RPM
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.lead_in import lead_in_time
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.paper_suite import over_high_bump

WITHOUT_GYROSCOPE = "It has no angular rates: turns and ramps cannot be named, and the rotor feels no gyroscopic load."
WITHOUT_GRAVITY = "Gravity was put back as if the road were level, so the load of a slope is missing."

_HOP_HZ = 15  # the top of a wheel's bounce on its tyre


def hidden_by_rate(rig: Rig, rate: float, rotor_speed: float) -> str:
    """With a yardstick: one simulated bump on fallback gains, as it is and as this rate would record it."""
    true = over_high_bump(rig, "car1", rotor_speed / RPM, lead_in_time(rig, rotor_speed) + 0.5)
    sampled = np.arange(0, true.duration + 1 / rate, 1 / rate)
    columns = [np.interp(true.time, sampled, np.interp(sampled, true.time, column)) for column in true.motion.T]
    whole, seen = (peak_offset(simulate(rig, each)) for each in (true, replace(true, motion=np.stack(columns, axis=1))))
    missed = "the wheels' hop, sharp jolts and vibration" if rate / 2 < _HOP_HZ else "the sharpest jolts, and vibration"
    return (
        f"{rate:.0f} Hz hides motion above {min(rate / 2, 500):.0f} Hz: {missed}. "
        "So the true displacement may be larger. The straight lines between samples also add jolts of their own. "
        f"A simulated 70 mm bump gives {whole / MICROMETRE:.1f} µm, and "
        f"{seen / MICROMETRE:.1f} µm as this rate records it."
    )
