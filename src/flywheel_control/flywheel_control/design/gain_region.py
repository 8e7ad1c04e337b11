"""Finds a rig's admissible gain region and its fallback gains, from the rig file alone.

Every member is stable, with a peak sensitivity of at most 3, at both ends of its speed band, and the amplifiers have
the voltage to follow it.
"""

import functools
import itertools

import numpy as np
import scipy

from flywheel_control.core.controller.cross_feedback import CrossFeedback, factors
from flywheel_control.core.gain_region import P_POINTS, SPEED_BANDS, GainRegion
from flywheel_control.design.axis_model import NO_CROSS, AxisModel, axis_model
from flywheel_control.design.coupled_design import MAX_SENSITIVITY, CoupledDesign, coupled_design
from flywheel_control.design.cross_feedback import candidates, for_unknown_speed
from flywheel_control.design.feasibility import check_feasible
from flywheel_control.design.voltage import SYNCHRONOUS_FRACTION, can_follow, synchronous_voltage
from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import AXIAL, GROUPS, RADIAL, TILT, D, P
from flywheel_control.machine.rig import Rig, VehicleImu
from flywheel_control.records import Array
from flywheel_control.units import RPM

_GRID_SENSITIVITY = 0.975 * MAX_SENSITIVITY  # leaves room between the grid's points, and for the unbalance's force
_FREQUENCIES = np.geomspace(0.005, 0.25, 160)[:, None]  # √(P/inertia), in radians per sample
_DAMPING_RATIOS = np.geomspace(0.3, 2.0, 96)

# Of the highest P. Softer gains may be stable, but a bump would put the rotor on its backup bearings.
_SOFTEST = 0.2
# Of the highest P and of D's range: stiff enough for a surprise, and back from the edge for a rig that differs from its
# file, with little D to feed a resonance.
_FALLBACK, _FALLBACK_DAMPING = 0.62, 0.15

_UNKNOWN_SPEED_SENSITIVITIES = (4.0, 5.0, 7.0, 10.0, 20.0)
_UNKNOWN_SPEED_SOFTEST = 0.4  # of the highest P at rest


def admissible_region(rig: Rig) -> GainRegion:
    return _admissible_region(as_designed(rig))


def as_designed(rig: Rig) -> Rig:
    """Without the values that have no part in the design, so that rigs that differ only in those share one."""
    motor = rig.motor.model_copy(update={"housing_tilt_rate_rad_s": 1.0})
    return rig.model_copy(update={"motor": motor, "imu": VehicleImu(), "housing_sensors": None})


@functools.cache
def _admissible_region(rig: Rig) -> GainRegion:
    band_width, separate = rig.motor.top_speed_rpm * RPM / SPEED_BANDS, rig.has_separate_groups
    cross, unknown_speed_cross = (
        (_choose_cross_feedback(rig), for_unknown_speed(rig)) if separate else [CrossFeedback()] * 2
    )
    region = GainRegion(band_width=band_width, cross=cross, unknown_speed_cross=unknown_speed_cross)
    groups = (RADIAL, AXIAL, TILT) if separate else (AXIAL,)
    models = {group: axis_model(rig, group, 0.0, factors(region.cross, 0)) for group in groups}
    at_rest = {group: _acceptable(model) for group, model in models.items()}
    for group, acceptable in at_rest.items():
        if not _store(region, slice(None), group, models[group], acceptable):
            raise InputError(
                f"rig '{rig.name}': no {GROUPS[group]} PID gains hold this rotor with a peak sensitivity of at most "
                f"{MAX_SENSITIVITY:g}. Its negative stiffness is too high for its inertia, or its loop too slow; "
                "check the units, the sample rate and the bandwidths, and any resonances and notches"
            )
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
    else:
        _fill_coupled(region, coupled_design(rig))
    return region


def _fill_coupled(region: GainRegion, design: CoupledDesign) -> None:
    gains, p_factors = design.controller.designed_gains, np.linspace(*design.p_factors, P_POINTS)
    for group in (RADIAL, TILT):
        region.p_range[:, group] = gains[group, P] * np.array(design.p_factors)
        region.d_range[:, group], region.fallback[:, group] = (
            gains[group, D] * np.sqrt(p_factors)[:, None],
            gains[group],
        )
    region.bands, region.unknown_speed_gains = round(design.highest_speed / region.band_width), gains[TILT]


def _fill_bands(rig: Rig, region: GainRegion, models: dict[int, AxisModel], at_rest: dict[int, Array]) -> None:
    """From standstill up, while there are gains. Speed makes tilt whirl, and takes voltage from the radial coils."""
    radial, tilt, at_band_start = at_rest[RADIAL].copy(), at_rest[TILT], at_rest[TILT]
    voltage = rig.amplifier.max_voltage_v
    for band in range(SPEED_BANDS):
        speed = (band + 1) * region.band_width
        cross = factors(region.cross, speed)
        at_band_end = _acceptable(axis_model(rig, TILT, speed, cross))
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
        return float(np.prod([1 + (_grid(model)[0] * _acceptable(model)).sum() for model in models]))

    return max(candidates(rig), key=choice)


def _unknown_speed_gains(rig: Rig, region: GainRegion) -> Array:
    """Tilt P and D for a speed of which only an upper bound is known, which must hold at every speed below that."""
    speeds = itertools.combinations_with_replacement(np.linspace(0, highest_admissible_speed(region), 3), 2)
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


def highest_admissible_speed(region: GainRegion) -> float:
    """The highest rotor speed (rad/s) for which the region holds gains."""
    return float(region.bands * region.band_width)


def voltage_shortfall(rig: Rig, permitted: float) -> str | None:
    """Why the permitted speed (rad/s) is no higher, if the reason is the amplifiers' voltage."""
    region = admissible_region(rig)
    if not region.ends_for_voltage or permitted < 0.9 * highest_admissible_speed(region):
        return None
    return (
        f"above {permitted / RPM:.0f} r/min, unbalance and runout leave too little of amplifier.max_voltage_v "
        "to follow any gains"
    )


def _grid(model: AxisModel) -> tuple[Array, Array]:
    frequency = _FREQUENCIES / model.period
    p, d = np.broadcast_arrays(model.inertia * frequency**2, 2 * model.inertia * _DAMPING_RATIOS * frequency)
    return p, d


def _acceptable(model: AxisModel) -> Array:
    return model.holds(*_grid(model), _GRID_SENSITIVITY)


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
