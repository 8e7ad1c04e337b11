"""One channel's measured sensitivity, and how high its peak is and could be.

A lightly damped resonance can peak between two lines. Where a line deviates from its neighbours, the local rational
model S(x) = a + b·x + r / (j·(x - centre) + width) is fitted, and every pole that fits nearly as well counts too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from flywheel_control.records import Array
from flywheel_tools.commissioning.multisine import BAND, LINES

_SIGMAS = 4.0  # on thousands of lines, fewer would be exceeded by chance
_DEVIATION = 0.15  # of the sensitivity: less is the curvature of a broad peak
_MODEL_ERROR = 0.02  # of the sensitivity
_FITTED, _AROUND = 7, 4  # lines to each side of a resonance: that are fitted, and that are measured again
_SMOOTH_DEGREE, _ROUGH_SHARE = 4, 0.35  # such a polynomial leaves about 0.6 of one line's deviation
_BROAD_REACHES, _LEAST_FREEDOM = (6, 9, 13, 19, 27, 40), 3  # lines to each side, and beyond a fit's coefficients
_NEARLY_AS_WELL = 6.0  # in the sum of squared errors, each over its variance
_POLES = (np.geomspace(0.005, 20, 60)[:, None] - 1j * np.linspace(-2.5, 2.5, 251)).ravel()  # width - j·centre, in lines
_ROUND_POLE = np.tan(np.linspace(-1.5, 1.5, 41))  # widths


@dataclass(frozen=True)
class Peak:
    line: float
    height: float
    bound: float  # that the true height is below, as far as noise and resolution let one tell


class Sensitivity:
    def __init__(self) -> None:
        self._sums, self._weights = np.zeros(len(LINES), complex), np.zeros(len(LINES))

    def add(self, lines: Array, values: Array, variances: Array) -> None:
        weights = 1 / np.maximum(variances, 1e-12)
        self._sums[lines] += weights * values
        self._weights[lines] += weights

    @property
    def lines(self) -> Array:
        """Those measured."""
        return BAND[self._weights[BAND] > 0]

    @property
    def values(self) -> Array:
        return self._sums[self.lines] / self._weights[self.lines]

    @property
    def errors(self) -> Array:
        """RMS, of the complex values."""
        return self._weights[self.lines] ** -0.5

    def peak(self) -> Peak:
        """The highest. Its bound holds for the whole band."""
        sizes, margins, resonances = np.abs(self.values), self._margins(), self._resonances()
        # The very highest of many noisy lines is too high, so a broad peak is smoothed, as far as noise allows.
        smooth = savgol_filter(sizes, 9, 2).clip(sizes - margins / 2, sizes + margins / 2)
        surest = int((smooth - margins / 2).argmax())
        peaks = [
            Peak(self.lines[surest], self._broad_height(surest) or smooth[surest], (sizes + margins).max()),
            *resonances,
        ]
        highest = max(peaks, key=lambda peak: peak.height)
        return Peak(float(highest.line), float(highest.height), float(max(peak.bound for peak in peaks)))

    def _broad_height(self, index: int) -> float | None:
        """Of a polynomial through as many lines round that one as it fits within their noise."""
        x, sizes, deviations = self.lines - self.lines[index], np.abs(self.values), self.errors / np.sqrt(2)
        height = None
        for reach in _BROAD_REACHES:
            near = np.abs(x) <= reach
            if (freedom := near.sum() - _SMOOTH_DEGREE - 1) < _LEAST_FREEDOM:
                continue
            curve = np.polynomial.Polynomial.fit(x[near], sizes[near], _SMOOTH_DEGREE, w=1 / deviations[near])
            if (((curve(x) - sizes) / deviations)[near] ** 2).sum() > freedom + 2 * np.sqrt(2 * freedom):
                break
            height = float(curve(x[np.abs(x) < 0.7 * reach]).max())  # its ends are the least sure
        return height

    def lines_that_may_exceed(self, limit: float) -> Array:
        return self.lines[self._bounds() > limit]

    def lines_to_refine(self, limit: float, most: int) -> Array:
        """Round each resonance that may exceed the limit, and wherever noise leaves that open."""
        bounds, sizes = self._bounds(), np.abs(self.values)
        is_open = (bounds > limit) & ((sizes - self._margins()).max() < limit or (bounds > 1.2 * sizes))
        return np.sort(self.lines[is_open][np.argsort(-bounds[is_open])[:most]])

    def _margins(self) -> Array:
        return _SIGMAS * self.errors / np.sqrt(2)

    def _bounds(self) -> Array:
        bounds = np.abs(self.values) + self._margins()
        for peak in self._resonances():
            near = np.abs(self.lines - peak.line) <= _AROUND
            bounds[near] = np.maximum(bounds[near], peak.bound)
        return bounds

    def _resonances(self) -> list[Peak]:
        lines, values, errors = self.lines, self.values, self.errors
        filled = np.interp(LINES, lines, values)  # or the lines that rotation masks would look like a step
        usual = (median_filter(filled.real, 9, mode="nearest") + 1j * median_filter(filled.imag, 9, mode="nearest"))[
            lines
        ]
        deviations = np.abs(values - usual)
        deviations[deviations < np.maximum(_SIGMAS * errors, _DEVIATION * np.maximum(np.abs(usual), 1))] = 0
        peaks = []
        while deviations.any():
            line = lines[deviations.argmax()]
            near, close = np.abs(lines - line) <= _FITTED, np.abs(lines - line) <= _AROUND
            if not _is_resolved(lines[close] - line, values[close], deviations.max()):
                peaks.append(_fit_resonance(line, lines[near] - line, values[near], errors[near]))
            deviations[close] = 0
        return peaks


def _is_resolved(x: Array, values: Array, deviation: float) -> bool:
    """Whether the lines lie on a smooth curve, as round a damped mode, and so show the peak themselves."""
    if len(x) <= 2 * _AROUND:
        return False
    roughness = np.abs(values - np.polyval(np.polyfit(x, values, _SMOOTH_DEGREE), x)).max()
    return bool(roughness < min(_ROUGH_SHARE * deviation, _DEVIATION / 2 * max(np.abs(values).max(), 1)))


def _fit_resonance(line: int, x: Array, values: Array, errors: Array) -> Peak:
    """For a given pole the model is linear, so each of a grid of poles is solved for."""
    weights = 1 / np.hypot(errors, _MODEL_ERROR * np.abs(values))
    trend, shapes = np.stack([weights, weights * x], axis=1), weights / (1j * x + _POLES[:, None])
    to_trend = np.linalg.pinv(trend)
    rest, shape_rests = (each - each @ (trend @ to_trend) for each in (weights * values, shapes))
    strengths = (np.abs(shape_rests) ** 2).sum(axis=1)
    residues = shape_rests.conj() @ rest / strengths
    misfits = (np.abs(rest) ** 2).sum() - np.abs(residues) ** 2 * strengths
    # A poor fit, as to two resonances at once, widens the uncertainty.
    excess = max(misfits.min() / max(len(x) - 4, 1), 1.0)
    fitting = np.flatnonzero(misfits <= misfits.min() + _NEARLY_AS_WELL * excess)

    poles, residue = _POLES[fitting, None], residues[fitting, None]
    level, slope = (to_trend @ (weights * values - residue * shapes[fitting]).T)[:, :, None]
    at = np.clip(poles.real * _ROUND_POLE - poles.imag, x[0], x[-1])
    sizes = np.abs(level + slope * at + residue / (1j * at + poles))
    # What is left of the allowance is for the residue.
    leeway = np.sqrt((misfits.min() + _NEARLY_AS_WELL * excess - misfits[fitting]) / strengths[fitting])
    bound = (sizes + leeway[:, None] / np.abs(1j * at + poles)).max()
    best = misfits[fitting].argmin()
    # Where the width is not resolved, the best fit's height is arbitrary, and only the least that fits is certain.
    heights = sizes.max(axis=1)
    return Peak(line + at[best, sizes[best].argmax()], min(heights[best], 1.25 * heights.min()), bound)
