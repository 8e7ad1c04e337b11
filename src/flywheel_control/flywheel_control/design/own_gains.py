"""The user's own gains, as the loop runs them: trimmed into the admissible gain region at each speed."""

import numpy as np

from flywheel_control.core.gain_guard import TRIM_LIMIT
from flywheel_control.core.gain_region import SPEED_BANDS, describe_ranges, describe_trimming, speed_band, trimmed
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM


def running_gains(rig: Rig, speed: float) -> Array:
    """[group, term]: the rig's own gains if it has them, and otherwise the fallback gains."""
    return gain_table(rig)[speed_band(admissible_region(rig), float(speed))]


def gain_table(rig: Rig) -> Array:
    """The same for every speed band. Raises InputError for gains that are far outside the region at every speed."""
    region = admissible_region(rig)
    if rig.gains is None:
        return region.fallback.copy()
    asked, bands = _asked(rig), np.arange(SPEED_BANDS).clip(max=max(region.bands - 1, 0))
    table = np.array([trimmed(region, band, asked[band]) for band in bands])
    if np.abs(asked[bands] / table - 1).max(axis=(1, 2)).min() > TRIM_LIMIT:
        raise InputError(
            f"gains: outside the admissible gain region of the rig '{rig.name}' at every speed. The nearest at "
            f"standstill: {describe_trimming(asked[0], table[0])}. {describe_ranges(region)}"
        )
    return table


def trimming(rig: Rig, speeds: list[float]) -> str | None:
    """What to tell the user if the loop does not run the rig's own gains as given, at one of these speeds (rad/s)."""
    if rig.gains is None:
        return None
    region, asked, table = admissible_region(rig), _asked(rig), gain_table(rig)
    speeds_by_text: dict[str, list[str]] = {}
    for speed in sorted(set(speeds)):
        band = speed_band(region, float(speed))
        if text := describe_trimming(asked[band], table[band]):
            speeds_by_text.setdefault(text, []).append(f"{speed / RPM:.0f}")
    parts = [f"at {' and '.join(each)} r/min, {text}" for text, each in speeds_by_text.items()]
    return f"trimmed into the admissible gain region: {'; '.join(parts)}" if parts else None


def _asked(rig: Rig) -> Array:
    assert rig.gains
    return np.where(np.isnan(rig.gains.as_array), admissible_region(rig).fallback, rig.gains.as_array)
