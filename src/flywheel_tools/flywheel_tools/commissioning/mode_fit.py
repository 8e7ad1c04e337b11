"""Fits the rotor's bending modes to a measured response, and adds those that the rig file lacks.

A lightly damped mode is a few lines wide, so a gradient does not lead to it. Each is first found by a scan, and then
all are refined together, with the bearings and the mounts, so that no error in those passes for a mode.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import MOST_BENDING_MODES, BendingMode, Rotor
from flywheel_control.records import Array
from flywheel_control.units import RPM
from flywheel_tools.commissioning.estimate import Estimate, cost, refined
from flywheel_tools.commissioning.lateral_model import RIGID_MODES, TILT_MODE, Column, LateralModel, Parameters
from flywheel_tools.commissioning.resonance_scan import MOST_DAMPING, Resonance, strongest_resonance

_NEAR = 0.15  # the logarithm of the factor by which a mode's frequency may differ from the file's
_SCAN = np.linspace(-_NEAR, _NEAR, 61)
_SEEN, _FOUND = 30.0, 100.0  # by which a listed and a new mode must lower the negative log-likelihood
_NEW = -1  # the place in the file of a mode that it lacks
_MOUNT_FRACTION = 0.5  # of a resonance's displacement, from which on it is the housing's
_MOST_FAILURES = 2  # resonances that turn out to be no mode, after which the search ends

# A value of the file is replaced only if it is off by so many standard errors, and by enough to matter.
_CLEARLY, _SHAPE_CHANGE, _GYROSCOPIC_CHANGE = 5.0, 0.05, 0.005
_SPARING_COST = 0.02  # by which keeping the file's values may raise the negative log-likelihood, as a fraction
_DAMPING_ERROR = 0.25  # the relative standard error beyond which the file's damping stays

# Standard deviations before the measurement. Those of a mode are in the order of its columns, the first relative.
_BEARING_SPREAD = np.repeat([[0.3], [0.3], [0.5], [0.5]], 2, axis=1)
_MODE_SPREAD = np.array([0.2, 1.5, 2.0, 0.0, 3.0, 3.0])
_SPLIT_SPREAD, _SPLIT_ERROR = 0.25, 0.08  # and the standard error below which a split is fitted
_TILT_SPREAD = np.array([0.2, 0.005, 0.005, 0.005])  # for its inertia, and for the planes' heights
_GYROSCOPIC_SPREAD, _LEAST_GYROSCOPIC = 0.5, 0.02


@dataclass(frozen=True)
class FittedModes:
    rotor: Rotor  # with the file's modes in their places, and then the new ones from the lowest up
    seen: tuple[bool, ...]  # one that the response does not show stays as the file has it
    mounts_hz: tuple[float, ...]  # new resonances in which the housing moves, which are no bending modes
    ki_factors: Array  # upper and lower, on the model's, as fitted together with those


def fit_modes(rig: Rig, model: LateralModel) -> FittedModes:
    fit = _Fit(rig, model)
    fit.add_modes()
    fit.fit_splits()
    fit.keep_what_is_not_contradicted()
    return fit.result()


class _Fit:
    """Its estimate has the rigid and the housing's modes, and then the bending modes that the response shows."""

    def __init__(self, rig: Rig, model: LateralModel) -> None:
        self._rotor, self._model, self._filed = rig.rotor, model, Parameters.of(rig)
        self._spins = abs(model.speed) > rig.motor.landing_speed_rpm * RPM
        self._first_bending = len(self._filed.modes) - len(rig.rotor.bending_modes)
        located, self._places = self._located()  # of each mode among the file's
        self._estimate = refined(
            model, Estimate(located, self._filed, self._spread(self._filed)).with_only(self._places)
        )

    def add_modes(self) -> None:
        failures: list[float] = []
        while len(failures) < _MOST_FAILURES:
            before, new = self._estimate, strongest_resonance(self._model, self._estimate.values, failures)
            places = np.append(self._places, self._place_near(new.row[Column.FREQUENCY]))
            if new.evidence < _SEEN or len(self._rotor.bending_modes) + np.sum(places == _NEW) > MOST_BENDING_MODES:
                break
            grown = refined(self._model, self._grown(new, places))
            if before.cost - grown.cost > _FOUND and self._is_bending(grown.values.modes[-1]):
                self._estimate, self._places = grown, places
            else:
                failures.append(new.row[Column.FREQUENCY])
        # An early one may have stood in for what later ones explain.
        for mode in np.flatnonzero(self._places[:-1] == _NEW)[::-1]:
            others = np.delete(np.arange(len(self._places)), mode)
            rest = self._estimate.with_only(others)
            is_needed = cost(self._model.errors(rest.values)) - self._estimate.cost > _FOUND
            if not (is_needed and self._is_bending(self._estimate.values.modes[mode])):
                self._estimate, self._places = refined(self._model, rest), self._places[others]

    def fit_splits(self) -> None:
        """Where the response shows them. Mostly another split, with other frequencies and bearings, fits as well."""

        def freed(modes: Array) -> Estimate:
            spread = self._estimate.spread.modes.copy()
            spread[modes, Column.SPLIT] = _SPLIT_SPREAD
            return refined(self._model, replace(self._estimate, spread=replace(self._estimate.spread, modes=spread)))

        if len(bending := np.arange(self._first_bending, len(self._places))):
            errors = freed(bending).standard_errors
            assert errors
            if len(shown := bending[errors.modes[bending, Column.SPLIT] < _SPLIT_ERROR]):
                self._estimate = freed(shown)

    def keep_what_is_not_contradicted(self) -> None:
        """Puts those of the file's values back, and fits the others again."""
        values, filed, errors = self._estimate.values, self._estimate.expected, self._estimate.standard_errors
        assert errors
        changes = np.abs(values.gyroscopic - filed.gyroscopic)
        terms_stay = changes < np.maximum(_CLEARLY * errors.gyroscopic, _GYROSCOPIC_CHANGE)
        listed, new = self._places >= self._first_bending, self._places == _NEW
        stays = np.zeros(values.modes.shape, bool)
        is_near = np.abs(values.modes - filed.modes) < np.maximum(_CLEARLY * errors.modes, _SHAPE_CHANGE)
        stays[listed, Column.SIZE :] = is_near[listed, Column.SIZE :].all(axis=1, keepdims=True)
        stays[listed, Column.LOG_DAMPING] = errors.modes[listed, Column.LOG_DAMPING] > _DAMPING_ERROR
        # Gyroscopic terms that the file lacks are taken all together or not at all, with the shapes that suit them.
        lacking = (listed | new) & (filed.gyroscopic.diagonal() == 0)
        terms_stay[lacking] = terms_stay[:, lacking] = terms_stay[lacking].all()
        stays[lacking, Column.SIZE :] &= terms_stay[lacking].all()
        terms_stay[TILT_MODE, TILT_MODE] = False

        is_fixed = Parameters(np.zeros_like(values.bearings), stays, terms_stay).vector > 0
        values = values.with_vector(np.where(is_fixed, filed.vector, values.vector))
        spread = values.with_vector(self._estimate.spread.vector * ~is_fixed)
        sparing = refined(self._model, Estimate(values, filed, spread))
        # Values that the measurement can hardly tell apart may each be in doubt, and yet be wrong together.
        if sparing.cost < (1 + _SPARING_COST) * self._estimate.cost:
            self._estimate = sparing

    def result(self) -> FittedModes:
        values, spread, places = self._estimate.values, self._estimate.spread, self._places.copy()
        new = np.flatnonzero(places == _NEW)
        mounts = [mode for mode in new.tolist() if self._model.housing_fraction(values, mode) > _MOUNT_FRACTION]
        new, bending = np.setdiff1d(new, mounts), np.setdiff1d(np.arange(self._first_bending, len(places)), mounts)
        places[new[values.modes[new, Column.FREQUENCY].argsort()]] = len(self._filed.modes) + np.arange(len(new))
        places -= self._first_bending
        modes = dict(enumerate(self._rotor.bending_modes))
        hertz = values.modes[:, Column.FREQUENCY] / (2 * math.pi)
        for index in bending:
            fitted: dict[str, Any] = {"frequency_hz": float(hertz[index])}
            if spread.modes[index, Column.LOG_DAMPING]:
                fitted["damping_ratio"] = math.exp(values.modes[index, Column.LOG_DAMPING])
            if spread.modes[index, Column.SIZE]:
                fitted["shape_at_bearings"], fitted["shape_at_sensors"] = (
                    tuple(each[:, index].tolist()) for each in values.shapes
                )
            modes[places[index]] = modes.get(places[index], BendingMode.model_construct()).model_copy(update=fitted)
        rotor = {
            "bending_modes": tuple(modes[place] for place in range(len(modes))),
            "gyroscopic_matrix": self._gyroscopic_matrix(bending, places[bending], len(modes)),
        }
        seen = tuple(place in places[bending] for place in range(len(modes)))
        return FittedModes(
            self._rotor.model_copy(update=rotor),
            seen,
            tuple(sorted(hertz[mounts].tolist())),
            np.exp(values.bearings[1]),
        )

    def _located(self) -> tuple[Parameters, Array]:
        """The file's modes at the frequencies that fit best, and those to keep."""
        filed = self._filed

        def misfit(of: Parameters) -> float:
            return cost(self._model.errors(of))

        def scanned(of: Parameters, modes: Array) -> Parameters:
            trials = [replace(of, modes=of.modes.copy()) for _ in _SCAN]
            for trial, log in zip(trials, _SCAN, strict=True):
                trial.modes[modes, Column.FREQUENCY] = filed.modes[modes, Column.FREQUENCY] * math.exp(log)
            return min(trials, key=misfit)

        every = np.arange(len(filed.modes))
        bending = every[self._first_bending :]
        # Where the file lacks the gyroscopic term, the two whirls could be anywhere, and are searched for as if new.
        unplaced = bending[self._spins & (filed.gyroscopic.diagonal()[bending] == 0)]
        bending = np.setdiff1d(bending, unplaced)
        # At speed the modes are coupled, so what they have in common is found first.
        located = scanned(filed, bending) if len(bending) > 1 else filed
        for mode in np.setdiff1d(every[RIGID_MODES:], unplaced):
            if filed.modes[mode, Column.LOG_DAMPING] < math.log(MOST_DAMPING):
                located = scanned(located, np.array([mode]))
        unseen = [mode for mode in bending if misfit(located.with_only(every[every != mode])) < misfit(located) + _SEEN]
        return located, every[~np.isin(every, [*unseen, *unplaced])]

    def _spread(self, of: Parameters) -> Parameters:
        modes = np.tile(_MODE_SPREAD, (len(of.modes), 1))
        modes[:, Column.FREQUENCY] *= of.modes[:, Column.FREQUENCY]
        modes[:RIGID_MODES] = modes[: self._first_bending, Column.SIZE :] = 0
        modes[TILT_MODE, Column.SIZE :] = _TILT_SPREAD
        turns = [self._spins and (mode == TILT_MODE or mode >= self._first_bending) for mode in range(len(modes))]
        # The matrix is positive semidefinite, so its diagonal bounds the other terms.
        roots = np.sqrt(np.maximum(of.gyroscopic.diagonal(), _LEAST_GYROSCOPIC))
        bounds = np.maximum(np.outer(roots, roots), np.eye(len(roots)))
        return Parameters(_BEARING_SPREAD, modes, _GYROSCOPIC_SPREAD * bounds * np.outer(turns, turns))

    def _place_near(self, frequency: float) -> int:
        """A resonance near a listed mode that has not been seen is that mode, perhaps in another shape."""
        vacant = np.setdiff1d(np.arange(len(self._filed.modes)), self._places)
        distances = np.abs(np.log(self._filed.modes[vacant, Column.FREQUENCY] / frequency))
        return int(vacant[distances.argmin()]) if (distances < _NEAR).any() else _NEW

    def _grown(self, new: Resonance, places: Array) -> Estimate:
        row, is_listed = new.row.copy(), places != _NEW
        expected = self._estimate.expected.with_mode(self._filed.modes[places[-1]] if is_listed[-1] else row)
        expected.gyroscopic[np.ix_(is_listed, is_listed)] = self._filed.with_only(places[is_listed]).gyroscopic
        # A shape's sign is arbitrary, but the file's gyroscopic terms depend on it.
        angles, filed = row[Column.BEARING_ANGLE :], expected.modes[-1, Column.BEARING_ANGLE :]
        angles += math.pi * (math.cos(angles[0] - filed[0]) < 0)
        angles[:] = filed + np.angle(np.exp(1j * (angles - filed)))
        values = self._estimate.values.with_mode(row)
        values.gyroscopic[-1] = values.gyroscopic[:, -1] = expected.gyroscopic[-1]
        if self._spins:
            values.gyroscopic[-1, -1] = new.gyroscopic
        return Estimate(values, expected, self._spread(values))

    def _is_bending(self, row: Array) -> bool:
        is_in_band = self._model.rigid_frequency < row[Column.FREQUENCY] < self._model.frequency[-1]
        return bool(is_in_band and row[Column.LOG_DAMPING] < math.log(MOST_DAMPING))

    def _gyroscopic_matrix(self, bending: Array, places: Array, count: int) -> tuple[tuple[float, ...], ...] | None:
        """Terms that the measurement does not show are the file's, or zero. Tilt's own is fitted with the bearings."""
        rotor, estimate = self._rotor, self._estimate
        filed = np.array(rotor.gyroscopic_matrix or [[rotor.polar_inertia_kg_m2 / rotor.transverse_inertia_kg_m2]])
        matrix = np.pad(filed, (0, count + 1 - len(filed)))
        ours, theirs = (np.ix_(each, each) for each in ([TILT_MODE, *bending], [0, *places + 1]))
        is_fitted = estimate.spread.gyroscopic[ours] > 0
        is_fitted[0, 0] = False
        matrix[theirs] = np.where(is_fitted, estimate.values.gyroscopic[ours], matrix[theirs])
        return tuple(map(tuple, matrix.tolist())) if rotor.gyroscopic_matrix or is_fitted.any() else None
