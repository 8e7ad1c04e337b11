"""Each channel's peak sensitivity with the other loops closed, as ISO 14839-3 has it, on the whole five-axis model."""

import itertools

import numpy as np

from flywheel_control import unbalance
from flywheel_control.compiled import Array
from flywheel_control.gain_set import checked_gain_set, checked_speed, nearest_member, speed_band
from flywheel_control.imu import AT_REST
from flywheel_control.linear import frequencies
from flywheel_control.responses import plant_response
from flywheel_control.rig import Rig
from flywheel_control.scheduler import SCHEDULER_WINDOW, GainScheduler
from flywheel_tools.evaluation.variations import off_file
from flywheel_tools.law_response import law_response
from flywheel_tools.tuning.gain_ladder import stiffest_gains

_SPEEDS = 25


def peak_sensitivities(rig: Rig, scheduler: GainScheduler) -> dict[str, float]:
    """The worst at any checked speed, over the resting, the fallback and the stiffest gains.

    The tolerances are also tried part of the way, so that a loop that becomes unstable shows as a high peak.
    """
    gain_set = checked_gain_set(rig)
    corners = [*itertools.product((0, 0.3), (-0.2, 0.2), (-0.2, 0.2)), (-0.15, 0, 0.15)]
    plants = [
        off_file(rig, 1 + share * mass, *[(1 + share * kx, 1 + share * ki)] * 2)
        for (mass, kx, ki), share in itertools.product(corners, (1 / 3, 2 / 3, 1))
    ]
    at_rest = np.tile(AT_REST, (1, SCHEDULER_WINDOW, 1))
    nominal = tolerances = 0.0
    for speed in np.linspace(0, checked_speed(gain_set), _SPEEDS):
        band = speed_band(gain_set, speed)
        resting = scheduler.gains(at_rest, np.zeros(1, int), np.array([speed]))[0]
        members = [
            np.array([nearest_member(gain_set, band, group, *pair) for group, pair in enumerate(gains)])
            for gains in resting
        ]
        near_spin = speed + unbalance.LEARNING_RATE * np.linspace(-8, 8, 32)
        frequency = np.concatenate([frequencies(rig), near_spin[near_spin > 1]])
        laws = np.array(
            [
                law_response(rig, gains, speed, frequency)
                for gains in (*members, gain_set.fallback[band], stiffest_gains(rig, speed))
            ]
        )
        peaks = [_peak(laws, plant_response(plant, frequency, speed)) for plant in (rig, *plants)]
        nominal, tolerances = max(nominal, peaks[0]), max(tolerances, *peaks)
    return {"nominal": round(nominal, 2), "worst_over_tolerances": round(tolerances, 2)}


def _peak(laws: Array, plant: Array) -> float:
    return float(np.abs(np.diagonal(np.linalg.inv(np.eye(5) + laws @ plant), axis1=-2, axis2=-1)).max())
