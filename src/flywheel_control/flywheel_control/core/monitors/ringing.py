"""Notices a resonance that the rig file does not describe, and lowers the ceiling on D until it stops growing.

Above a few hundred hertz the loop's lag turns D into negative damping, for a housing's mount or a bending rotor.
Current that is locked to the rotor, from unbalance or runout, is no resonance: adaptive notches take it out first.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import compiled
from flywheel_control.core.faults import Fault, Faults, count
from flywheel_control.core.gain_region import GainRegion
from flywheel_control.machine.axes import (
    AXIAL,
    AXIAL_CHANNEL,
    CHANNEL_COUNT,
    GROUP_COUNT,
    RADIAL,
    RADIAL_CHANNEL_COUNT,
    TILT,
    D,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import MOST_HARMONICS
from flywheel_control.records import Array, Record

_CORNER = 0.16  # rad per sample, above the closed loop's own motion
_HIGH_PASS = 1 - math.exp(-_CORNER)  # of two stages
_WINDOW = 0.004  # s
_VERY_LOUD = 3.0  # times the mean square that is loud; otherwise it takes two windows in a row
_QUIET_FRACTION, _QUIET_NOISE = 0.06, 1.5  # of the current limit; of the noise current on the stiffest gains
_CALM_TIME = 0.02  # s that a jolt or a gap is given to die away
_CUT, _DEEP_CUT = 0.8, 0.6  # of D; the second for ringing that is very loud and doubles in a window
_RECOVERY = 0.01  # relative, per second

# Half the width of the notch at each multiple of the speed, as a fraction of the speed. The narrow ones hide little.
_NOTCH_WIDTHS = (0.25,) + (0.03,) * (MOST_HARMONICS - 1)
_LEAST_SPEED = 20.0  # rad/s; any slower, the notches would never forget
_LEAK = 0.1  # of the once-a-turn current's mean square, which passes the notches when gains change or currents clip


class Ringing(Record):
    loud: Final[Array] = np.zeros(2)  # A², for the radial and the axial bearings
    slow: Array = np.zeros((2, CHANNEL_COUNT))
    fast: Array = np.zeros(CHANNEL_COUNT)
    turn: complex = 1 + 0j  # with the rotor
    turned: float = 0.0  # rad, in the last step
    turn_step: complex = 0j
    # The harmonics' cosines, then their sines.
    waves: Array = np.zeros(2 * MOST_HARMONICS)
    widths: Final[Array] = np.tile(_NOTCH_WIDTHS, 2)
    synchronous: Array = np.zeros((CHANNEL_COUNT, 2 * MOST_HARMONICS))  # A, each channel's amplitudes
    energy: Array = np.zeros(2)
    last_square: Array = np.zeros(2)
    time: float = 0.0  # in the window; negative while waiting for calm
    ceiling: Array = np.full(GROUP_COUNT, math.inf)  # the result: on each group's D
    lowest_ceiling: Final[Array] = np.zeros(GROUP_COUNT)


def new_ringing(rig: Rig, noise: Array, lowest_d: Array) -> Ringing:
    """`noise` is the mean square (A²) of a radial and of the axial current, on the stiffest gains."""
    loud = np.maximum((_QUIET_FRACTION * rig.amplifier.max_current_a) ** 2, _QUIET_NOISE**2 * noise)
    return Ringing(loud=loud, lowest_ceiling=lowest_d)


@compiled
def level(ringing: Ringing) -> float:
    """The last window's mean square, as a fraction of one that is loud. 0 while it waits for calm."""
    louder = max(ringing.last_square[RADIAL] / ringing.loud[RADIAL], ringing.last_square[AXIAL] / ringing.loud[AXIAL])
    return louder if math.isfinite(louder) else 0.0


@compiled
def holds_gains_down(ringing: Ringing, region: GainRegion) -> bool:
    is_held = False
    for group in range(GROUP_COUNT):
        is_held |= ringing.ceiling[group] < region.d_range[0, group, -1, 1]
    return is_held


@compiled
def step(
    ringing: Ringing,
    faults: Faults,
    current: Array,
    axial_probe: tuple[float, float],
    gains: Array,
    speed: float,
    disturbed: bool,
    dt: float,
) -> bool:
    """Returns whether ringing still grows on the softest gains."""
    if disturbed:
        ringing.time, ringing.last_square[RADIAL], ringing.last_square[AXIAL] = -_CALM_TIME, math.inf, math.inf
    for channel in range(CHANNEL_COUNT):
        fast = current[channel]
        for stage in range(2):
            ringing.slow[stage, channel] += _HIGH_PASS * (fast - ringing.slow[stage, channel])
            fast -= ringing.slow[stage, channel]
        ringing.fast[channel] = fast
    if abs(speed) > _LEAST_SPEED:
        _remove_synchronous(ringing, speed * dt)
    else:
        ringing.synchronous[:] = 0
    for channel in range(CHANNEL_COUNT):
        once = ringing.synchronous[channel, 0] ** 2 + ringing.synchronous[channel, MOST_HARMONICS] ** 2
        square = ringing.fast[channel] ** 2 - _LEAK * once / 2
        kind, coils = (AXIAL, 1) if channel == AXIAL_CHANNEL else (RADIAL, RADIAL_CHANNEL_COUNT)
        ringing.energy[kind] += square * dt * (ringing.time >= 0) / coils
    # One coil carries all of the axial probe, whose current at the largest amplitude would count as loud.
    probe_square, frequency = axial_probe
    passed = (1 - _HIGH_PASS) * frequency**2 / (frequency**2 + _CORNER**2)
    ringing.energy[AXIAL] -= probe_square * passed**2 * dt * (ringing.time >= 0)
    ringing.time += dt
    if ringing.time < _WINDOW:
        return False

    persists = False
    for kind in (RADIAL, AXIAL):
        square = ringing.energy[kind] / ringing.time
        before, very_loud = ringing.last_square[kind], square > _VERY_LOUD * ringing.loud[kind]
        grows = square > before and before > ringing.loud[kind] * (0.5 if very_loud else 1.0)
        cut = _DEEP_CUT if very_loud and square > 2 * before else _CUT
        count(faults, Fault.RINGING, grows)
        ringing.energy[kind], ringing.last_square[kind] = 0.0, square
        for group in range(GROUP_COUNT):
            if (group == AXIAL) == (kind == AXIAL):
                lowest = ringing.lowest_ceiling[group]
                persists |= grows and group != TILT and gains[group, D] < lowest / _CUT
                wanted = cut * gains[group, D] if grows else ringing.ceiling[group] * (1 + _RECOVERY * _WINDOW)
                ringing.ceiling[group] = max(wanted, lowest)
    ringing.time = 0.0
    return persists


@compiled
def _remove_synchronous(ringing: Ringing, turned: float) -> None:
    """From `fast`, by least mean squares. `turned` is the rotor's angle (rad) since the last step."""
    if turned != ringing.turned:
        ringing.turned, ringing.turn_step = turned, complex(math.cos(turned), math.sin(turned))
    once = ringing.turn * ringing.turn_step
    ringing.turn, turn = once * (1.5 - (once.real**2 + once.imag**2) / 2), 1 + 0j  # kept on the unit circle
    for order in range(MOST_HARMONICS):
        turn *= once
        ringing.waves[order], ringing.waves[MOST_HARMONICS + order] = turn.real, turn.imag
    rate = 2 * min(abs(turned), 1.0)  # any faster would be unstable
    for channel in range(CHANNEL_COUNT):
        cosines = sines = 0.0
        for order in range(MOST_HARMONICS):
            cosines += ringing.synchronous[channel, order] * ringing.waves[order]
            sines += ringing.synchronous[channel, MOST_HARMONICS + order] * ringing.waves[MOST_HARMONICS + order]
        rest = ringing.fast[channel] = ringing.fast[channel] - cosines - sines
        for wave in range(2 * MOST_HARMONICS):
            ringing.synchronous[channel, wave] += rate * rest * ringing.widths[wave] * ringing.waves[wave]
