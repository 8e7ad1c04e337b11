"""The admissible gain region and the fallback gains of the groups that the PID holds.

Every member is stable, and within the rig's sensitivity limit, at both ends of its speed band, and the amplifiers have
the voltage to follow it.
"""

import itertools

import numpy as np
import scipy

from flywheel_control.core.controller.cross_feedback import CrossFeedback, factors
from flywheel_control.core.gain_region import P_POINTS, SPEED_BANDS, GainRegion
from flywheel_control.design.axis_model import NO_CROSS, AxisModel, axis_model
from flywheel_control.design.cross_feedback import candidates, for_unknown_speed
from flywheel_control.design.feasibility import check_feasible
from flywheel_control.design.shortfall import OutOfZoneError, limiting_keys, too_sensitive
from flywheel_control.design.voltage import SYNCHRONOUS_FRACTION, can_follow, synchronous_voltage
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import AXIAL, GROUPS, RADIAL, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import RPM

_GRID_SENSITIVITY = 0.975  # of the limit. It leaves room between the grid's points, and for the unbalance's force.
_HIGHEST_FREQUENCY, _FREQUENCY_COUNT = 0.25, 160  # √(P/inertia), in radians per sample
_LOWEST_FREQUENCY = 5.0  # times the model's lowest
_DAMPING_RATIOS = np.geomspace(0.3, 2.0, 96)

# Of the highest P. Softer gains may be stable, but a bump would put the rotor on its backup bearings.
_SOFTEST = 0.2
# Of the highest P and of D's range: stiff enough for a surprise, and back from the edge for a rig that differs from its
# file, with little D to feed a resonance.
_FALLBACK, _FALLBACK_DAMPING = 0.62, 0.15

_UNKNOWN_SPEED_SENSITIVITIES = (4.0, 5.0, 7.0, 10.0, 20.0)
_UNKNOWN_SPEED_SOFTEST = 0.4  # of the highest P at rest


def pid_region(rig: Rig) -> GainRegion:
    """Raises InputError if no gains hold the rotor at standstill."""
    band_width, separate = rig.motor.top_speed_rpm * RPM / SPEED_BANDS, rig.uses_pid
    cross, unknown_speed_cross = (
        (_choose_cross_feedback(rig), for_unknown_speed(rig)) if separate else [CrossFeedback()] * 2
    )
    region = GainRegion(band_width=band_width, cross=cross, unknown_speed_cross=unknown_speed_cross)
    groups = (AXIAL, RADIAL, TILT) if separate else (AXIAL,)
    models = {group: axis_model(rig, group, 0.0, factors(region.cross, 0)) for group in groups}
    at_rest = {group: _acceptable(rig, model) for group, model in models.items()}
    failed = [group for group, model in models.items() if not _store(region, slice(None), group, model, at_rest[group])]
    if failed:
        group = AXIAL if AXIAL in failed else max(failed, key=lambda group: best_sensitivity(models[group]).max())
        error = InputError if group == AXIAL else OutOfZoneError
        raise error(f"rig '{rig.name}': {_shortfall(rig, group, 0.0, models[group])}")
    check_feasible(rig)

    voltage = rig.amplifier.max_voltage_v
    for group, model in models.items():
        if group == AXIAL and not rig.axial:
            continue
        at_rest[group] &= can_follow(rig, group, *_grid(model), NO_CROSS, voltage)
        if not _store(region, slice(None), group, model, at_rest[group]):
            raise InputError(
                f"rig '{rig.name}': amplifier.max_voltage_v: {voltage:g} V cannot change the coils' current as fast as "
                f"any {GROUPS[group]} gains that hold this rotor ask. It needs more voltage, or less "
                "amplifier.coil_inductance_h or displacement_sensor.noise_m"
            )
    if separate:
        _fill_bands(rig, region, models, at_rest)
        region.unknown_speed_gains = _unknown_speed_gains(rig, region)
    return region


def pid_shortfall(rig: Rig, region: GainRegion) -> str:
    """Why the first speed band without gains has none, if not for voltage."""
    speeds = (region.bands + np.arange(2)) * region.band_width
    return _shortfall(
        rig, TILT, speeds[-1], *(axis_model(rig, TILT, each, factors(region.cross, each)) for each in speeds)
    )


def _shortfall(rig: Rig, group: int, speed: float, *models: AxisModel) -> str:
    sensitivity, model = best_sensitivity(*models), models[-1]
    excited = model.frequency[np.abs(model.closed_loop[-1] / model.open_loop).argmax()]  # by more of the D term
    if np.isfinite(peak := sensitivity.max()):  # of a region that is too small, there is nothing more exact to say
        peak = max(peak / _GRID_SENSITIVITY, rig.max_sensitivity + 0.01)
        why = too_sensitive(rig, group, peak, model.frequency[sensitivity.argmax()], speed, excited)
    else:
        why = f"none is stable. {limiting_keys(rig, group, excited, speed)}; check the units"
    return f"no {GROUPS[group]} PID gains hold this rotor: {why}"


def best_sensitivity(*models: AxisModel) -> Array:
    """At each frequency, for the gains that give the lowest peak on all the models. Infinite if none is stable."""
    p, d = _grid(models[0])
    if not (stable := np.all([model.holds(p, d, np.inf) for model in models], axis=0)).any():
        return np.array([np.inf])
    sensitivities = np.max([model.sensitivity(p[stable], d[stable]) for model in models], axis=0)
    return sensitivities[sensitivities.max(axis=1).argmin()]


def gains_in_zone(rig: Rig, model: AxisModel) -> tuple[Array, Array]:
    """P and D of each point of the grid that keeps the sensitivity limit."""
    (p, d), acceptable = _grid(model), _acceptable(rig, model)
    return p[acceptable], d[acceptable]


def _fill_bands(rig: Rig, region: GainRegion, models: dict[int, AxisModel], at_rest: dict[int, Array]) -> None:
    """From standstill up, while there are gains. Speed makes tilt whirl, and takes voltage from the radial coils."""
    radial, tilt, at_band_start = at_rest[RADIAL].copy(), at_rest[TILT], at_rest[TILT]
    voltage = rig.amplifier.max_voltage_v
    for band in range(SPEED_BANDS):
        speed = (band + 1) * region.band_width
        cross = factors(region.cross, speed)
        at_band_end = _acceptable(rig, axis_model(rig, TILT, speed, cross))
        tilt = _largest_region(at_band_start & at_band_end, touching=tilt)
        if not _store(region, band, TILT, models[TILT], tilt):
            return

        p, d = (gains[radial] for gains in _grid(models[RADIAL]))
        synchronous = synchronous_voltage(rig, models[RADIAL], p, d, speed)
        spare = voltage - min(synchronous.max(), SYNCHRONOUS_FRACTION * voltage)
        radial[radial] = (synchronous <= SYNCHRONOUS_FRACTION * voltage) & can_follow(
            rig, RADIAL, p, d, NO_CROSS, spare
        )
        p, d = (gains[tilt] for gains in _grid(models[TILT]))
        tilt[tilt] = can_follow(rig, TILT, p, d, cross, spare)
        has_radial = _store(region, band, RADIAL, models[RADIAL], radial)
        if not (has_radial and _store(region, band, TILT, models[TILT], tilt)):
            region.ends_for_voltage = True
            return
        region.bands, at_band_start = band + 1, at_band_end


def _choose_cross_feedback(rig: Rig) -> CrossFeedback:
    """Of some candidates, the one that leaves the most stiffness to choose from, up to the top speed."""
    speeds = rig.motor.top_speed_rpm * RPM * np.array([0.5, 1.0])

    def choice(cross: CrossFeedback) -> float:
        models = [axis_model(rig, TILT, speed, factors(cross, speed)) for speed in speeds]
        return float(np.prod([1 + (_grid(model)[0] * _acceptable(rig, model)).sum() for model in models]))

    return max(candidates(rig), key=choice)


def _unknown_speed_gains(rig: Rig, region: GainRegion) -> Array:
    """Tilt P and D for a speed of which only an upper bound is known, which must hold at every speed below that."""
    speeds = itertools.combinations_with_replacement(np.linspace(0, region.bands * region.band_width, 3), 2)
    models = [axis_model(rig, TILT, true, factors(region.unknown_speed_cross, bound)) for true, bound in speeds]
    p, d = _grid(models[0])
    followed = can_follow(rig, TILT, p, d, NO_CROSS, rig.amplifier.max_voltage_v)
    for sensitivity in _UNKNOWN_SPEED_SENSITIVITIES:
        patch = np.all([model.holds(p, d, sensitivity) for model in models], axis=0) & followed
        patch &= (p >= _UNKNOWN_SPEED_SOFTEST * region.p_range[0, TILT, 1]) | (
            sensitivity == _UNKNOWN_SPEED_SENSITIVITIES[-1]
        )
        if patch.any():
            deepest = np.unravel_index(scipy.ndimage.distance_transform_edt(patch).argmax(), patch.shape)
            return np.array([p[deepest], d[deepest]])
    return region.fallback[0, TILT]


def _grid(model: AxisModel) -> tuple[Array, Array]:
    lowest = _LOWEST_FREQUENCY * np.abs(model.frequency).min()
    frequency = np.geomspace(lowest, _HIGHEST_FREQUENCY / model.period, _FREQUENCY_COUNT)[:, None]
    p, d = np.broadcast_arrays(model.inertia * frequency**2, 2 * model.inertia * _DAMPING_RATIOS * frequency)
    return p, d


def _acceptable(rig: Rig, model: AxisModel) -> Array:
    return model.holds(*_grid(model), _GRID_SENSITIVITY * rig.max_sensitivity)


def _largest_region(acceptable: Array, touching: Array) -> Array:
    """Gains move continuously, so they can use only one connected region."""
    regions, _ = scipy.ndimage.label(acceptable)
    sizes = np.bincount(regions[touching & acceptable], minlength=1)
    return acceptable & (regions == sizes.argmax())


def _store(region: GainRegion, band: int | slice, group: int, model: AxisModel, acceptable: Array) -> bool:
    """Enter a region of the grid in the table. False if it is too small to use."""
    patch = _largest_region(acceptable, touching=acceptable)
    p, d = _grid(model)
    rows = np.flatnonzero(patch.any(axis=1))
    if len(rows) < 2:
        return False
    first = patch[rows].argmax(axis=1)
    beyond = ~patch[rows] & (np.arange(patch.shape[1]) > first[:, None])
    last = np.where(beyond.any(axis=1), beyond.argmax(axis=1), patch.shape[1]) - 1

    def d_range_at(stiffness: Array) -> Array:
        return np.stack([np.interp(stiffness, p[rows, 0], d[rows, edge]) for edge in (first, last)], axis=-1)

    highest = p[rows[-1], 0]
    lowest = max(p[rows[0], 0], _SOFTEST * highest)
    fallback_p = np.array(max(_FALLBACK * highest, (lowest + highest) / 2))
    region.p_range[band, group] = lowest, highest
    region.d_range[band, group] = d_range_at(np.linspace(lowest, highest, P_POINTS))
    region.fallback[band, group] = fallback_p, np.interp(_FALLBACK_DAMPING, [0, 1], d_range_at(fallback_p))
    return True
