"""The first measurement of a rotor whose bending modes may be unknown, and the controller on which it is made."""

import math
from collections.abc import Callable

import numpy as np

from flywheel_bringup.notices import say
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.files.config import InputError
from flywheel_control.link.frames import ENABLE_AMPLIFIERS
from flywheel_control.machine.axes import RADIAL_CHANNEL_COUNT
from flywheel_control.machine.rig import MOST_NOTCHES, Rig
from flywheel_control.machine.sections import Notch
from flywheel_control.records import Array
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.terminal.errors import RunError

# Lifts the rotor on a rig's controller, measures it and lands it. The flag says whether it may spin.
Lift = Callable[[Rig, bool], Measurement]

_SLENDER = 0.1  # polar over transverse inertia: a cylinder about four times as long as it is thick
_NOTCH_WIDTH = 0.05  # of its frequency. A wider one's lag takes the damping from the modes below it.
_WINDOW = 1024  # samples
_LOWEST_RINGING, _LOWEST_NOTCH = 2.0, 4.0  # times the negative stiffness's own frequency
_HIGHEST_RINGING = 0.44  # of the sample rate
_LEAST_RIGID_HZ = 10.0
_DOMINANT = 0.5  # of the currents' power above the lowest, in the lines round one peak


class NotHeldError(RunError):
    """The rotor has landed after a failure that did no harm, so another controller may be tried."""

    def __init__(self, message: str, ringing_hz: float | None) -> None:
        super().__init__(f"{message}. The rotor rang at {ringing_hz:.0f} Hz" if ringing_hz else message)
        self.ringing_hz = ringing_hz


def first_measurement(filed: Rig, lift: Lift, is_turning: Callable[[], bool]) -> tuple[Rig, Measurement]:
    """With the rig whose controller held the rotor."""
    cautious = filed.model_copy(update={"cautious": True})
    if filed.cautious or filed.rotor.bending_modes or not _has_design(cautious):
        untried = [filed]
    elif _is_likely_to_bend(filed) and not is_turning():
        untried = [cautious, filed]
    else:  # the cautious controller is too soft for coefficients that are far off
        untried = [filed, cautious]
    while True:
        rig = untried.pop(0)
        if rig.cautious:
            notches = "".join(f", with a notch at {notch.frequency_hz:.0f} Hz" for notch in rig.notches or ())
            say(f"This measurement is on the cautious controller{notches}. The rotor gets no spin permit.")
        try:
            return rig, lift(rig, not rig.cautious)
        except NotHeldError as error:
            if rig.cautious and error.ringing_hz:  # a stiffer controller would only ring harder
                untried = [notched] if (notched := _with_notch(rig, error.ringing_hz)) else []
            if not untried:
                raise
            say("That controller did not hold the rotor, so another is tried.")


def ringing_frequency(rig: Rig, samples: Array) -> float | None:
    """In Hz, if one line dominates the radial currents while the rotor is still clear of its backup bearings."""
    radial = slice(RADIAL_CHANNEL_COUNT)
    if len(samples := samples[samples["command"]["flag_bits"] & ENABLE_AMPLIFIERS != 0]) < _WINDOW:
        return None
    displacement = np.abs(samples["frame"]["displacement"] - rig.displacement_sensor.centre_m)[:, radial].max(axis=1)
    is_clear = displacement < rig.radial_clearance / 2
    clear = np.flatnonzero(np.convolve(is_clear, np.ones(_WINDOW), "valid") == _WINDOW)  # where such windows start
    if not len(clear):
        return None
    currents = samples["command"]["current"][:, radial].astype(float)
    windows = np.array([currents[start : start + _WINDOW] for start in clear[:: -_WINDOW // 4]])
    spectra = np.fft.rfft((windows - windows.mean(axis=1, keepdims=True)) * np.hanning(_WINDOW)[:, None], axis=1)
    hertz = np.fft.rfftfreq(_WINDOW, rig.period)
    is_in_band = (hertz > _LOWEST_RINGING * _rigid_hz(rig)) & (hertz < _HIGHEST_RINGING / rig.period)
    power = (np.abs(spectra) ** 2).sum(axis=2) * is_in_band
    loudest = power[power.max(axis=1).argmax()]
    peak = loudest * (np.abs(np.arange(len(hertz)) - loudest.argmax()) <= 2)
    return float(peak @ hertz / peak.sum()) if peak.sum() > _DOMINANT * loudest.sum() else None


def _is_likely_to_bend(rig: Rig) -> bool:
    """Or likely to suffer from it: state feedback relies on its model far more than a PID does."""
    is_slender = rig.rotor.polar_inertia_kg_m2 < _SLENDER * rig.rotor.transverse_inertia_kg_m2
    return is_slender or not rig.uses_pid


def _with_notch(rig: Rig, hertz: float) -> Rig | None:
    """None if there is no room for it, or if its lag would let the rigid rotor fall."""
    if len(notches := rig.notches or ()) == MOST_NOTCHES or hertz < _LOWEST_NOTCH * _rigid_hz(rig):
        return None
    notch = Notch(frequency_hz=hertz, width_hz=_NOTCH_WIDTH * hertz, groups=("radial", "tilt"))
    notched = rig.model_copy(update={"notches": (*notches, notch)})
    return notched if _has_design(notched) else None


def _rigid_hz(rig: Rig) -> float:
    """Of the negative stiffness with the rotor's mass."""
    return max(math.sqrt(rig.kx[:RADIAL_CHANNEL_COUNT].sum() / 2 / rig.rotor.mass_kg) / (2 * math.pi), _LEAST_RIGID_HZ)


def _has_design(rig: Rig) -> bool:
    try:
        admissible_region(rig)
    except InputError:
        return False
    return True
