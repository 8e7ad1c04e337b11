"""Fits each bending mode's frequency and damping to a measured response. Shapes stay as the rig file has them.

A lightly damped mode is a few lines wide, so a gradient does not lead to it. Each is first found by a scan.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from flywheel_control.machine.axes import AXIAL_BEARING, LOWER_X, UPPER_X
from flywheel_control.machine.modal_model import ModalModel, modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import BendingMode, Rig
from flywheel_control.records import Array
from flywheel_tools.commissioning.frequency_response import Response
from flywheel_tools.commissioning.operating_point import loaded_coefficients

_SCAN = np.linspace(-0.15, 0.15, 101)  # logarithms of a factor on the file's frequency
_LOWEST_LINE = 0.3  # of the lowest mode's frequency; the lines below show only the bearings
_DAMPING_RANGE = 1e-4, 0.5  # as a rig file allows
_OUTLIER = 3.0  # standard deviations
_EVIDENCE = 30.0  # by which a mode must lower the negative log-likelihood, to count as seen
_DAMPING_ERROR = 0.25  # the relative standard error beyond which the file's damping stays
_PLANES = [UPPER_X, LOWER_X]


def fit_modes(rig: Rig, response: Response, delay: float) -> list[BendingMode | None]:
    """For each of the rig's modes, or None where the response does not show it. `delay` is in samples."""
    if not (filed := rig.rotor.bending_modes):
        return []
    misfit, model = _Misfit(rig, response, delay), modal_model(rig)
    indices = np.flatnonzero(model.is_bending)

    def changed(of: ModalModel, which: Array, logs: Array) -> ModalModel:
        frequency, damping = of.frequency.copy(), of.damping_ratio.copy()
        frequency[which] *= np.exp(logs[: len(which)])
        damping[which] = (damping[which] * np.exp(logs[len(which) :])).clip(*_DAMPING_RANGE)
        return replace(of, frequency=frequency, damping_ratio=damping)

    # At speed the modes are coupled, so what they have in common is found first.
    model = min((changed(model, indices, np.repeat([log, 0], len(indices))) for log in _SCAN), key=misfit.cost)
    is_seen = np.zeros(len(indices), bool)
    for place, index in enumerate(indices):
        as_filed = replace(model, frequency=model.frequency.copy())
        as_filed.frequency[index] = 2 * math.pi * filed[place].frequency_hz
        best = min((changed(as_filed, np.array([index]), np.array([log, 0])) for log in _SCAN), key=misfit.cost)
        without = replace(best, at_bearings=best.at_bearings * (np.arange(len(best.mass)) != index))
        is_seen[place] = misfit.cost(without) - misfit.cost(best) > _EVIDENCE
        model = best if is_seen[place] else as_filed
    if not len(seen := indices[is_seen]):
        return [None] * len(filed)

    steps = np.repeat([0.002, 0.3], len(seen))
    fit = least_squares(
        lambda scaled: misfit.errors(changed(model, seen, scaled * steps)).view(float),
        np.zeros(len(steps)),
        loss="soft_l1",
        f_scale=_OUTLIER,
        max_nfev=30,
    )
    errors = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac + 1e-6 * np.eye(len(steps))))) * steps
    is_known = np.append(np.ones(len(seen)), errors[len(seen) :] < _DAMPING_ERROR)
    model = changed(model, seen, fit.x * steps * is_known)
    values = zip(
        (model.frequency[indices] / (2 * math.pi)).tolist(), model.damping_ratio[indices].tolist(), strict=True
    )
    return [
        mode.model_copy(update={"frequency_hz": hertz, "damping_ratio": damping}) if shows else None
        for mode, (hertz, damping), shows in zip(filed, values, is_seen, strict=True)
    ]


class _Misfit:
    """Between a model and the radial channels, in forward and backward whirl."""

    def __init__(self, rig: Rig, response: Response, delay: float) -> None:
        lowest = 2 * math.pi * min(mode.frequency_hz for mode in rig.rotor.bending_modes)
        used = response.frequency >= min(_LOWEST_LINE * lowest, np.median(response.frequency))
        whirl = np.concatenate([response.frequency[used], -response.frequency[used]])
        # Whirl has one value for x and y, so it is their mean.
        kx, ki = (each[:-1].reshape(2, 2).mean(axis=1) for each in loaded_coefficients(rig, response.steady_current))
        drive = ki * np.stack([actuator(rig, rig.bearings[each], whirl, delay) for each in _PLANES], axis=1)
        drive *= lag(whirl, rig.displacement_sensor.bandwidth_hz)[:, None]
        force, displacement = drive[..., None] * _whirls(response.command[used]), _whirls(response.displacement[used])
        self._whirl, self._speed, self._kx = whirl, response.speed, kx
        # Most lines hold little but the sensors' noise, which is white. This is its size in a real or imaginary part.
        noise = max(float(np.median(np.abs(displacement))) / math.sqrt(2 * math.log(2)), 1e-12)
        self._force, self._displacement = force / noise, displacement / noise

    def errors(self, model: ModalModel) -> Array:
        """In standard deviations."""
        compliance, force = self._compliance(model), self._force
        return (self._displacement - compliance[..., :1] * force[:, :1] - compliance[..., 1:] * force[:, 1:]).ravel()

    def cost(self, model: ModalModel) -> float:
        return float(_OUTLIER**2 / 2 * np.log1p(np.abs(self.errors(model)) ** 2 / _OUTLIER**2).sum())

    def _compliance(self, model: ModalModel) -> Array:
        """[whirl, sensor, bearing]. As partial fractions, which are much quicker than an inverse at each line."""
        lateral = np.flatnonzero(model.at_bearings[AXIAL_BEARING] == 0)
        pushed, sensed = model.at_bearings[:AXIAL_BEARING, lateral], model.at_sensors[:AXIAL_BEARING, lateral]
        mass, natural, count = model.mass[lateral, None], model.frequency[lateral], len(lateral)
        stiffness = np.diag(natural**2) - pushed.T * self._kx @ pushed / mass
        gyroscopic = 1j * self._speed * model.gyroscopic[np.ix_(lateral, lateral)] / mass
        damping = np.diag(2 * model.damping_ratio[lateral] * natural) - gyroscopic
        poles, vectors = np.linalg.eig(np.block([[np.zeros((count, count)), np.eye(count)], [-stiffness, -damping]]))
        inputs = np.linalg.solve(vectors, np.vstack([0 * pushed.T, pushed.T / mass]))
        residues = np.einsum("sp,pb->psb", sensed @ vectors[:count], inputs).reshape(len(poles), -1)
        return (1 / (1j * self._whirl[:, None] - poles) @ residues).reshape(-1, 2, 2)


def _whirls(spectra: Array) -> Array:
    """Of x + i·y in each plane: at the positive frequencies, then at the negative ones."""
    x, y = spectra[:, 0:4:2], spectra[:, 1:4:2]
    return np.concatenate([x + 1j * y, x.conj() + 1j * y.conj()])
