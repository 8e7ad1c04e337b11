"""Each channel's peak sensitivity with the other loops closed, as ISO 14839-3 has it, on the whole five-axis model."""

import itertools

import numpy as np

from flywheel_control.core.feedforward import unbalance
from flywheel_control.core.gain_region import nearest_member, speed_band
from flywheel_control.design.axis_model import frequencies
from flywheel_control.design.gain_region import admissible_region, highest_admissible_speed
from flywheel_control.design.law_response import law_response
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.inference.scheduler import SCHEDULER_WINDOW, GainScheduler
from flywheel_control.machine.axes import CHANNEL_COUNT, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.responses import plant_response
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_tools.offline.variations import off_file
from flywheel_tools.tuning.gain_sweep import stiffest_gains

_SPEEDS = 25
_VEHICLE_SPEEDS = np.array([np.nan, 0.0])


def peak_sensitivities(rig: Rig, scheduler: GainScheduler) -> dict[str, float]:
    """The worst at any admissible speed, over the baseline, the fallback and the stiffest gains.

    The tolerances are also tried part of the way, so that a loop that becomes unstable shows as a high peak.
    """
    region = admissible_region(rig)
    corners = [*itertools.product((0, 0.3), (-0.2, 0.2), (-0.2, 0.2)), (-0.15, 0, 0.15)]
    plants = [
        off_file(rig, 1 + part * mass, *[(1 + part * kx, 1 + part * ki)] * 2)
        for (mass, kx, ki), part in itertools.product(corners, (1 / 3, 2 / 3, 1))
    ]
    at_rest = np.tile(AT_REST, (2, SCHEDULER_WINDOW, 1))
    channels = CHANNEL_COUNT if rig.axial else RADIAL_CHANNEL_COUNT
    nominal = tolerances = 0.0
    for speed in np.linspace(0, highest_admissible_speed(region), _SPEEDS):
        band = speed_band(region, speed)
        baseline = np.concatenate(scheduler.gains(at_rest, np.zeros(2, int), np.full(2, speed), _VEHICLE_SPEEDS))
        members = [
            np.array([nearest_member(region, band, group, *pair) for group, pair in enumerate(gains)])
            for gains in ([] if scheduler.mismatch(rig) else baseline)
        ]
        near_spin = speed + unbalance.LEARNING_RATE * np.linspace(-8, 8, 32)
        frequency = np.concatenate([frequencies(rig), near_spin[near_spin > 1]])
        laws = np.array(
            [
                law_response(rig, gains, speed, frequency)
                for gains in (*members, region.fallback[band], stiffest_gains(rig, speed))
            ]
        )
        peaks = [_peak(laws, plant_response(plant, frequency, speed), channels) for plant in (rig, *plants)]
        nominal, tolerances = max(nominal, peaks[0]), max(tolerances, *peaks)
    return {"nominal": round(nominal, 2), "worst_over_tolerances": round(tolerances, 2)}


def _peak(laws: Array, plant: Array, channels: int) -> float:
    sensitivity = np.linalg.inv(np.eye(channels) + (laws @ plant)[..., :channels, :channels])
    return float(np.abs(np.diagonal(sensitivity, axis1=-2, axis2=-1)).max())
