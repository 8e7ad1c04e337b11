"""What a report draws of a run of any length, gathered from its signals piece by piece."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from flywheel_control.files.config import InputError
from flywheel_control.machine.axes import AXIAL_CHANNEL, BEARING_COUNT, LOWER_X, LOWER_Y, UPPER_X, UPPER_Y
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_sim.plant.trace import ROW
from flywheel_tools.reports.envelope import Envelope, bin_starts
from flywheel_tools.reports.orbits import Orbits
from flywheel_tools.reports.run_up import RunUp
from flywheel_tools.signals import names
from flywheel_tools.signals.files import read_signals

BEARINGS = ("upper", "lower", "axial")

_MOST_SHADED = 500
_ENVELOPED = {
    "force": names.FORCE,
    "voltage": names.VOLTAGE,
    "current": names.CURRENT,
    "speed": (names.SPEED,),
    "vehicle speed": (names.VEHICLE_SPEED,),
    "energy": (names.ENERGY,),
    "gains": names.GAINS,
    "motion": names.MOTION,
}
_NEEDED = (names.TIME, names.SPEED, names.ANGLE)
_READ = {
    *_NEEDED,
    names.LIFT_OFF,
    names.THINNED,
    *names.DISPLACEMENT,
    *names.MEASURED,
    *names.FORCE,
    *names.VOLTAGE,
    *names.CURRENT,
}


class Curves:
    def __init__(self, rig: Rig, name: str = "this run") -> None:
        self.rig, self.name = rig, name
        self.is_measured = False  # the displacements are the sensors' readings, for want of the true ones
        self.envelopes = {quantity: Envelope(len(columns)) for quantity, columns in _ENVELOPED.items()}
        self.envelopes["displacement"] = Envelope(BEARING_COUNT)  # from the centre
        self.orbits, self.run_up = Orbits(), RunUp(rig.motor.top_speed_rpm)
        self.unjudged = np.empty((0, 2))  # starts and ends

    @classmethod
    def of(cls, rig: Rig, name: str, pieces: Iterable[pd.DataFrame]) -> "Curves":
        curves = cls(rig, name)
        for signals in pieces:
            curves.add(signals)
        return curves

    @classmethod
    def read(cls, rig: Rig, export: Path) -> "Curves":
        """Of an earlier run, to be laid over one on this rig."""
        pieces = (
            _checked(export, signals) for signals in read_signals(export, {*_READ, names.ENERGY, names.VEHICLE_SPEED})
        )
        curves = cls.of(rig, export.name, pieces)
        if not curves.has("displacement"):
            raise InputError(f"{export}: holds no samples of a levitated rotor")
        return curves

    def add(self, signals: pd.DataFrame) -> None:
        """The next samples. Those of the lift-off are left out, as they are from the verdict."""
        if names.LIFT_OFF in signals and signals[names.LIFT_OFF].any():
            signals = signals[signals[names.LIFT_OFF] == 0]
        if signals.empty:
            return
        times, displacement = signals[names.TIME].to_numpy(), self._displacement(signals)
        with np.errstate(over="ignore"):
            radial = np.sqrt(displacement[[UPPER_X, LOWER_X]] ** 2 + displacement[[UPPER_Y, LOWER_Y]] ** 2)
        starts = bin_starts(times, ROW)
        self._envelop("displacement", times, starts, [*radial, displacement[AXIAL_CHANNEL]])
        for quantity, columns in _ENVELOPED.items():
            if columns[0] in signals:
                self._envelop(quantity, times, starts, [_column(signals, name) for name in columns])
        # Orbits and spectra need consecutive samples.
        whole = signals[names.THINNED].to_numpy() == 0 if names.THINNED in signals else slice(None)
        if len(times := times[whole]):
            speed, angle = (signals[name].to_numpy()[whole] for name in (names.SPEED, names.ANGLE))
            self.orbits.add(times, displacement[:, whole], np.fmax(*radial)[whole])
            self.run_up.add(times, displacement[:, whole], speed, angle)

    def add_unjudged(self, spans: Array) -> None:
        self.unjudged = np.concatenate([self.unjudged, spans])
        if len(self.unjudged) > _MOST_SHADED:  # the shortest would be too thin to see
            self.unjudged = self.unjudged[np.argsort(np.diff(self.unjudged)[:, 0])[-_MOST_SHADED:]]

    def has(self, quantity: str) -> bool:
        return bool(np.isfinite(self.envelopes[quantity].highs).any())

    def bearing_peaks(self, quantity: str) -> tuple[Array, Array]:
        """Times, and the largest magnitude at each bearing that the machine has: of either channel, if it has two."""
        times, peaks = self.envelopes[quantity].peaks()
        if peaks.shape[1] > BEARING_COUNT:
            peaks = np.fmax.reduceat(peaks, [UPPER_X, LOWER_X, AXIAL_CHANNEL], axis=1)
        return times, peaks if self.rig.axial else peaks[:, :-1]

    def _displacement(self, signals: pd.DataFrame) -> Array:
        """[channel, sample]"""
        self.is_measured = names.DISPLACEMENT[0] not in signals
        if not self.is_measured:
            return np.array([_column(signals, name) for name in names.DISPLACEMENT])
        centres = zip(names.MEASURED, self.rig.displacement_sensor.centre_m, strict=True)
        return np.array([_column(signals, name) - centre for name, centre in centres])

    def _envelop(self, quantity: str, times: Array, starts: Array, columns: list[Array]) -> None:
        lows, highs = (
            np.column_stack([pick.reduceat(each, starts) for each in columns]) for pick in (np.fmin, np.fmax)
        )
        self.envelopes[quantity].add(times[starts], *(np.where(np.isinf(each), np.nan, each) for each in (lows, highs)))


def _column(signals: pd.DataFrame, name: str) -> Array:
    return signals[name].to_numpy() if name in signals else np.full(len(signals), np.nan, np.float32)


def _checked(export: Path, signals: pd.DataFrame) -> pd.DataFrame:
    displacements = names.DISPLACEMENT if names.DISPLACEMENT[0] in signals else names.MEASURED
    if missing := [name for name in (*_NEEDED, *displacements[:AXIAL_CHANNEL]) if name not in signals]:
        raise InputError(f"{export}: has no column {missing[0]}; expected a file as --export writes it")
    return signals
