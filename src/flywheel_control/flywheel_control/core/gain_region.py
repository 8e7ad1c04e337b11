"""The admissible gain region: the gains that the loop accepts, and its fallback gains. `design` fills it in.

For each band of rotor speed and each group, it is a range of P and, for each P, a range of D. I follows from both.
"""

from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.controller.cross_feedback import CrossFeedback
from flywheel_control.machine.axes import GAIN_NAMES, GAINS_SHAPE, GROUP_COUNT, GROUPS, D, P
from flywheel_control.records import Array, Record

SPEED_BANDS = 48
P_POINTS = 24  # evenly spaced, at which D's range is tabulated


class GainRegion(Record):
    band_width: Final[float]  # rad/s
    bands: int = 0  # how many, from standstill, hold gains
    ends_for_voltage: bool = False  # whether more voltage would give gains to the next band
    p_range: Array = np.zeros((SPEED_BANDS, GROUP_COUNT, 2))
    d_range: Array = np.zeros((SPEED_BANDS, GROUP_COUNT, P_POINTS, 2))
    fallback: Array = np.zeros((SPEED_BANDS, *GAINS_SHAPE))
    cross: Final[CrossFeedback]
    # For tilt, while only an upper bound on the speed is known.
    unknown_speed_cross: Final[CrossFeedback]
    unknown_speed_gains: Array = np.zeros(2)


@compiled
def speed_band(region: GainRegion, speed: float) -> int:
    """The band of a finite speed. Above the region's highest speed, the last band is the best there is."""
    return int(clamp(abs(speed) / region.band_width, 0.0, max(region.bands - 1.0, 0.0)))


@compiled
def nearest_member(region: GainRegion, band: int, group: int, p: float, d: float) -> tuple[float, float]:
    """Finite P and D, moved into the region: first P into its range, then D into the range for that P."""
    lowest, highest = region.p_range[band, group, 0], region.p_range[band, group, 1]
    p = clamp(p, lowest, highest)
    place = (p - lowest) / (highest - lowest) * (P_POINTS - 1)
    point = min(int(place), P_POINTS - 2)
    fraction, ranges = place - point, region.d_range
    low = (1 - fraction) * ranges[band, group, point, 0] + fraction * ranges[band, group, point + 1, 0]
    high = (1 - fraction) * ranges[band, group, point, 1] + fraction * ranges[band, group, point + 1, 1]
    return p, clamp(d, low, high)


@compiled
def distance_from_region(region: GainRegion, band: int, gains: Array) -> float:
    """The largest relative change that would bring finite gains into the region."""
    distance = 0.0
    for group in range(GROUP_COUNT):
        p, d = nearest_member(region, band, group, gains[group, P], gains[group, D])
        distance = max(distance, abs(gains[group, P] / p - 1), abs(gains[group, D] / d - 1))
    return distance


def trimmed(region: GainRegion, band: int, gains: Array) -> Array:
    return np.array([nearest_member(region, int(band), group, *gains[group]) for group in range(GROUP_COUNT)])


def describe_trimming(asked: Array, given: Array) -> str:
    """Empty if nothing has changed by more than rounding to three digits would."""
    changes = zip(GAIN_NAMES, asked.flat, given.flat, strict=True)
    return ", ".join(f"{name} {old:.4g} to {new:.4g}" for name, old, new in changes if abs(old / new - 1) > 0.005)


def describe_ranges(region: GainRegion) -> str:
    """The outer bounds of the admissible gain region."""
    p_range, d_range = region.p_range[: max(region.bands, 1)], region.d_range[: max(region.bands, 1)]
    ranges = (
        f"{name} P {p_range[:, group].min():.3g} to {p_range[:, group].max():.3g}, "
        f"D {d_range[:, group].min():.3g} to {d_range[:, group].max():.3g}"
        for group, name in enumerate(GROUPS)
    )
    return f"In SI units, at the widest: {'; '.join(ranges)}. D has to suit P, and tilt the speed."
