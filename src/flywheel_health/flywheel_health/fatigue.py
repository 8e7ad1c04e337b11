"""Rainflow counting, Miner's rule, the distance that is left, and the file in which they outlive a restart."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pylife.stress.rainflow import FourPointDetector, LoopValueRecorder

from flywheel_control.files.config import Document, InputError, NonNegative, Number, load, save
from flywheel_control.machine.health_settings import FatigueSettings
from flywheel_control.records import Array

UPDATE_PERIOD = 60.0  # s
_LEAST_DISTANCE = 100.0  # m, before a rate of damage means anything
LONGEST_SPEED_GAP, _FASTEST = 5.0, 150.0  # s, m/s


class Rainflow:
    """Counts a signal that comes in pieces. Between pieces only the residue is kept."""

    def __init__(self, residue: Sequence[float] = ()) -> None:
        self.residue = np.array(residue, float)  # the turning points that no cycle has closed, and the last value

    def add(self, values: Array) -> Array:
        """The ranges of the cycles that these values close. Those that are not finite are passed over."""
        signal = np.concatenate([self.residue, values[np.isfinite(values)]])
        signal = signal[np.diff(signal, prepend=np.inf) != 0]
        if len(signal) < 3:
            self.residue = signal
            return np.empty(0)
        recorder = LoopValueRecorder()
        self.residue = np.array(FourPointDetector(recorder).process(signal).residuals)
        return np.abs(np.subtract(recorder.values_to, recorder.values_from))

    @property
    def half_cycles(self) -> Array:
        """The ranges of the residue, each of which counts half."""
        return np.abs(np.diff(self.residue))


class FatigueState(Document):
    machine: str  # of the model that counted it
    closed_damage: NonNegative = 0.0
    residue_pa: tuple[Number, ...] = ()
    distance_m: NonNegative = 0.0


class FatigueLife:
    def __init__(self, settings: FatigueSettings, file: Path | None = None, machine: str = "") -> None:
        """A file that cannot be read is an error: starting from nothing would write a false life over the true one."""
        self._settings, self._file, self._machine = settings, file, machine
        state = FatigueState(format_version=1, machine=machine)
        try:
            state = load(file, FatigueState) if file and file.exists() else state
            if state.machine.casefold() != machine.casefold():
                raise InputError(f"{file}: counted with a model for '{state.machine}', and not for '{machine}'")
        except InputError as error:
            raise InputError(f"{error}\nThe fatigue state was left as it is. Restore it, or move it away.") from None
        self._closed_damage, self._rainflow = state.closed_damage, Rainflow(state.residue_pa)
        self.distance = state.distance_m

    def add(self, stresses: Array) -> None:
        self._closed_damage += self._miner(self._rainflow.add(stresses))

    def travel(self, speeds: float | Array, steps: float | Array, counted: float | Array = math.inf) -> None:
        """Speeds (m/s), each with the time (s) since the one before, and how much of it had its stress counted.

        A glitch, a gap or a distance that comes free of damage must not lengthen the life.
        """
        usable = (steps > 0) & (steps <= LONGEST_SPEED_GAP) & (np.abs(speeds) < _FASTEST)
        with np.errstate(all="ignore"):
            self.distance += float(np.where(usable, np.abs(speeds) * np.minimum(steps, counted), 0).sum())

    @property
    def damage(self) -> float:
        return self._closed_damage + self._miner(self._rainflow.half_cycles) / 2

    @property
    def remaining_distance(self) -> float:
        """In m, at the mean rate so far."""
        if self.distance < _LEAST_DISTANCE or self.damage == 0:
            return math.nan
        return max(1 - self.damage, 0.0) * self.distance / self.damage

    @property
    def alarm(self) -> bool:
        return self.damage >= self._settings.alarm_damage

    def describe(self) -> str:
        left = self.remaining_distance
        return f"damage {self.damage:.3g}" + ("" if math.isnan(left) else f", {left / 1000:,.0f} km left")

    def save(self) -> None:
        if self._file:
            residue = tuple(self._rainflow.residue.tolist())
            counted = {"closed_damage": self._closed_damage, "distance_m": self.distance}
            state = FatigueState(format_version=1, machine=self._machine, residue_pa=residue, **counted)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            save(self._file, state, "The mount's fatigue so far. Move this file away only when the mount is replaced.")

    def _miner(self, ranges: Array) -> float:
        curve = self._settings
        return float(((ranges / curve.reference_range_pa) ** curve.exponent).sum()) / curve.reference_cycles
