"""Finds the resonance that would explain most of what a model leaves unexplained.

Near its natural frequency ω₀, a mode adds R·F / (2·ω₀·(ω₀ − ω + i·ζ·ω₀)) to the displacement, where F is the force and
the residue R is the product of its shapes. For a given pole that is linear in R, so every pole of a grid is solved for.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve

from flywheel_control.records import Array
from flywheel_tools.commissioning.lateral_model import LateralModel, Parameters, mode_rows

_WIDTHS = (0.15, 0.6, 2.5, 10.0, 40.0)  # ζ·ω₀, in lines
_STEPS = 4  # of the grid, in one line
_REACH = 8, 6.0  # a pole is judged by the lines within this many, and this many widths, of it
_OUTLIER = 30.0  # standard deviations
_TRIED = 0.03  # of a frequency, to each side
_MOST_SPLITTING = 2.0  # between forward and backward whirl, as a multiple of the speed
MOST_DAMPING = 0.1  # a mode with more could stand for any smooth error of the model


@dataclass(frozen=True)
class Resonance:
    row: Array  # of `Parameters.modes`
    gyroscopic: float
    evidence: float  # by which it would lower the negative log-likelihood


def strongest_resonance(model: LateralModel, parameters: Parameters, tried: list[float]) -> Resonance:
    """Other than those near the frequencies (rad/s) that have been tried."""
    spacing = float(np.diff(model.frequency).min())
    places = _STEPS * np.round(model.frequency / spacing).astype(int)
    grid = np.arange(places[-1] + 1) * spacing / _STEPS
    errors, force = _whirls(model.errors(parameters)), _whirls(model.force(parameters) * model.weights)
    trust = 1 / (1 + (np.abs(errors) ** 2).sum(axis=1, keepdims=True) / _OUTLIER**2)
    crossed, power = np.zeros((2, 2, 2, 2, len(grid)), complex)
    crossed[..., places] = np.einsum("wsrl,wbrl->wsbl", errors * trust, force.conj())
    power[..., places] = np.einsum("wsrl,wbrl->wsbl", force * trust, force.conj())
    is_open = (grid > model.rigid_frequency) & (np.abs(np.subtract.outer(grid, tried)) > _TRIED * grid[:, None]).all(
        axis=1
    )

    candidates = []
    for width in _WIDTHS:
        reach = round(_STEPS * (_REACH[0] + _REACH[1] * width))
        kernel = 1 / (np.arange(-reach, reach + 1) / _STEPS + 1j * width).reshape(1, 1, 1, -1)
        # The normal equations of a real residue, [whirl, pole, plane, plane].
        right, normal = (
            np.moveaxis(fftconvolve(sums, each, "same", axes=-1).real, -1, 1)
            for sums, each in ((crossed, kernel.conj()), (power, np.abs(kernel) ** 2))
        )
        normal += 1e-12 * normal.max() * np.eye(2)
        is_allowed = is_open & (width * spacing < MOST_DAMPING * grid)
        if not is_allowed.any():
            continue
        forward, backward = _whirl_pair(right, normal, is_allowed, model.speed / grid[1])
        both = right[0, forward] + right[1, backward], normal[0, forward] + normal[1, backward]
        natural = math.sqrt(grid[forward] * grid[backward])
        left, sizes, pushes = np.linalg.svd(2 * natural * spacing * both[0] @ np.linalg.inv(both[1]))
        factor = math.copysign(math.sqrt(sizes[0]), max(pushes[0], key=abs))
        shapes = (factor * each[:, None] for each in (pushes[0], left[:, 0]))
        row = mode_rows(np.array([natural]), np.array([width * spacing / natural]), *shapes)[0]
        splitting = (grid[forward] - grid[backward]) / model.speed if forward != backward else 0.0
        candidates.append(Resonance(row, splitting, float(_evidence(*both))))
    return max(candidates, key=lambda each: each.evidence)


def _whirl_pair(right: Array, normal: Array, is_allowed: Array, speed: float) -> tuple[int, int]:
    """The strongest pole of either whirl, and that of the other which best shares its residue. Units are the grid's."""
    alone = np.where(is_allowed, _evidence(right, normal), -np.inf)
    whirl, pole = np.unravel_index(alone.argmax(), alone.shape)
    splittings = np.arange(int(_MOST_SPLITTING * abs(speed)) + 1) * (1 if speed >= 0 else -1)
    others = (pole + (splittings if whirl else -splittings)).clip(1, len(is_allowed) - 1)
    together = _evidence(right[whirl, pole] + right[1 - whirl, others], normal[whirl, pole] + normal[1 - whirl, others])
    other = int(others[together.argmax()])
    return (other, int(pole)) if whirl else (int(pole), other)


def _evidence(right: Array, normal: Array) -> Array:
    return (right @ np.linalg.inv(normal) * right).sum(axis=(-2, -1)) / 2


def _whirls(spectra: Array) -> Array:
    """[forward, backward][plane]"""
    x, y = spectra[0::2], spectra[1::2]
    return np.array([x + 1j * y, x - 1j * y]) / math.sqrt(2)
