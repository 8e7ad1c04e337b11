"""Chooses a rig's controller, and finds its admissible gain region and fallback gains, from the rig file alone."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from flywheel_control.core.gain_region import P_POINTS, SPEED_BANDS, GainRegion
from flywheel_control.design.cautious import cautious_design
from flywheel_control.design.coupled_design import CoupledDesign, coupled_design
from flywheel_control.design.disk_cache import cached
from flywheel_control.design.feasibility import is_feasible
from flywheel_control.design.pid_region import pid_region
from flywheel_control.design.shortfall import OutOfZoneError
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import RADIAL, TILT, D, P
from flywheel_control.machine.identity import digest
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import VehicleImu

_DERIVATIVE_CORNERS = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # of the usual. They pass less noise, which leaves more voltage.
_LEAST_RANGE = 0.99  # of the designed P
_REFUSED = -1


class _Outcome(NamedTuple):
    bands: int  # of speed that hold gains, or _REFUSED
    is_out_of_zone: bool  # whether it is the sensitivity that limits it


def admissible_region(rig: Rig) -> GainRegion:
    """Raises InputError if no controller holds the rotor at standstill."""
    return _region(_shared(as_designed(rig)))


def highest_admissible_speed(region: GainRegion) -> float:
    """The highest rotor speed (rad/s) for which the region holds gains."""
    return float(region.bands * region.band_width)


def as_designed(rig: Rig) -> Rig:
    """With the design's choice for each key of the controller that the file leaves open."""
    motor = rig.motor.model_copy(update={"direction_confirmed": True})  # so that commissioning changes no choice
    return rig.model_copy(update=_choices(_shared(rig.model_copy(update={"motor": motor}))))


def lateral_design(rig: Rig) -> CoupledDesign | None:
    """None where the PID holds translation and tilt."""
    return _lateral_design(_shared(as_designed(rig)))


def _shared(rig: Rig) -> Rig:
    """Without the values that have no part in the design, so that rigs that differ only in those share one."""
    motor = rig.motor.model_copy(update={"housing_tilt_rate_rad_s": 1.0, "modes_known_to_rpm": None})
    return rig.without_own_control.model_copy(update={"motor": motor, "imu": VehicleImu(), "housing_sensors": None})


@functools.cache
def _choices(rig: Rig) -> dict[str, Any]:
    candidates = list(_candidates(rig))
    has_choice = len(candidates) > 1 and is_feasible(rig)
    if not has_choice or (rig.uses_pid and _outcome(rig, candidates[0]).bands == SPEED_BANDS):
        return candidates[0]
    return candidates[int(cached(__file__, digest(rig), lambda: np.array(_best(rig, candidates))))]


def _candidates(rig: Rig) -> Iterator[dict[str, Any]]:
    """The most welcome first."""
    notches = [rig.notches, *[()] * (rig.notches is None and bool(rig.notches_in_force))]
    corners = [rig.derivative_corner_hz]
    if rig.derivative_corner_hz is None:
        corners += [fraction * rig.derivative_corner for fraction in _DERIVATIVE_CORNERS]
    for zone in dict.fromkeys(("A", rig.sensitivity_zone)):
        if rig.uses_pid:
            for corner in corners:
                for each in notches:
                    yield {
                        "sensitivity_zone": zone,
                        "state_feedback": False,
                        "notches": each,
                        "derivative_corner_hz": corner,
                    }
        if rig.state_feedback is not False:
            yield {"sensitivity_zone": zone, "state_feedback": True}


def _best(rig: Rig, candidates: list[dict[str, Any]]) -> int:
    """The first that reaches the top speed, or else the one that comes nearest."""
    outcomes: dict[int, _Outcome] = {}
    for index, choices in enumerate(candidates):
        nearest = max(outcomes.values(), key=lambda outcome: outcome.bands, default=None)
        # State feedback is no remedy for a lack of voltage, nor for the axial bearing.
        if choices["state_feedback"] and nearest and not nearest.is_out_of_zone:
            continue
        outcomes[index] = _outcome(rig, choices)
        if outcomes[index].bands == SPEED_BANDS:
            break
    best = max(outcomes, key=lambda index: outcomes[index].bands)
    if outcomes[best].bands == _REFUSED:  # of the refusals, the last says best what is reachable
        return max(index for index in outcomes if _is_usual(rig, candidates[index]))
    return best


def _is_usual(rig: Rig, choices: dict[str, Any]) -> bool:
    return all(choices.get(key, value) == value for key, value in rig if key in ("notches", "derivative_corner_hz"))


def _outcome(rig: Rig, choices: dict[str, Any]) -> _Outcome:
    try:
        region = _region(rig.model_copy(update=choices))
    except InputError as error:
        return _Outcome(_REFUSED, isinstance(error, OutOfZoneError))
    return _Outcome(int(region.bands), not region.ends_for_voltage)


@functools.cache
def _lateral_design(rig: Rig) -> CoupledDesign | None:
    return None if rig.uses_pid else cautious_design(rig) if rig.cautious else coupled_design(rig)


@functools.cache
def _region(rig: Rig) -> GainRegion:
    """Kept on disk, since nearly every command and simulator asks for it."""
    stored = cached(__file__, f"region {digest(rig)}", lambda: np.array([_designed_region(rig)]).view(np.uint8))
    return stored.view(GainRegion.dtype).view(np.recarray)[0]


def _designed_region(rig: Rig) -> GainRegion:
    region = pid_region(rig)
    if design := _lateral_design(rig):
        gains = design.controller.designed_gains
        for group, (lowest, highest) in zip((RADIAL, TILT), design.p_factors, strict=True):
            p_factors = np.linspace(min(lowest, _LEAST_RANGE), highest, P_POINTS)
            region.p_range[:, group] = gains[group, P] * p_factors[[0, -1]]
            region.d_range[:, group] = gains[group, D] * np.sqrt(p_factors)[:, None]
            region.fallback[:, group] = gains[group]
        region.bands, region.unknown_speed_gains = round(design.highest_speed / region.band_width), gains[TILT]
    return region
