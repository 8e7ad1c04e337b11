"""The road under the left and right wheels: ramps, bumps and ISO 8608 roughness.

Heights count along the surface, so the derivative of a ramp's height is its angle, at any slope.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import map_coordinates, spline_filter1d, uniform_filter1d

from flywheel_control.records import Array
from flywheel_sim.driving.course import Course, integral, smooth_step
from flywheel_sim.driving.scenario import Bump, Ramp, Scenario
from flywheel_sim.driving.vehicle import Vehicle

SPACING = 0.01  # m

# The displacement spectrum (m³) at 0.1 cycles/m: the geometric mean of each class.
ROUGHNESS = {"smooth": 0.0, "A": 16e-6, "B": 64e-6, "C": 256e-6, "D": 1024e-6, "E": 4096e-6}
_BAND = (0.011, 2.83)  # cycles/m
_SHARED_BELOW = 0.2  # cycles/m: longer waves lift both wheel tracks together
_LONG_ROAD = 2**21  # points, or 21 km
_THINNING = 8  # which leaves over four points to the shortest wave
_SPLINE_ORDER = 5


@dataclass(frozen=True)
class Road:
    """A section of the road. Distance 0 is where the front wheels start."""

    distance: Array
    grade: Array  # the height that ramps alone give
    tracks: Array  # [left, right] heights, as the tyres feel them

    def heights(self, distance: Array) -> Array:
        return np.array([np.interp(distance, self.distance, track) for track in self.tracks])

    def slope(self, front: Array, wheelbase: float) -> Array:
        """The angle (rad) of the line between the axles, uphill positive."""
        heights = np.interp([front, front - wheelbase], self.distance, self.grade)
        return (heights[0] - heights[1]) / wheelbase


def road_sections(
    scenario: Scenario, course: Course, vehicle: Vehicle, rng: np.random.Generator, blocks: Iterable[slice]
) -> Iterator[Road]:
    """The road under the vehicle during each block of the course, with a metre to spare at both ends."""
    origin = -vehicle.wheelbase_m - 1
    spacing = (origin + SPACING) - origin  # rounded as by np.arange, on which seeded drives depend

    def points_to(front: float) -> int:
        return math.ceil((front + 1 - origin) / SPACING)

    roughness = _roughness(ROUGHNESS[scenario.roughness], points_to(course.distance[-1]), rng)
    features = [(event, course.distance_at(event.at_s)) for event in scenario.events if isinstance(event, Ramp | Bump)]
    first, grade = 0, np.zeros(1)
    for block in blocks:
        driven = course.distance[block]
        points = np.arange(int(driven[0] / SPACING), points_to(driven[-1]))
        distance = origin + points * spacing
        angle, obstacles = _ramps_and_bumps(features, distance, vehicle.contact_patch_m)
        first, grade = (
            points[0],
            grade[points[0] - first] + integral(angle, SPACING),
        )
        # A tyre envelops what is shorter than its contact patch.
        patch = max(round(vehicle.contact_patch_m / SPACING), 1)
        yield Road(distance, grade, grade + uniform_filter1d(obstacles + roughness(points), patch, mode="nearest"))


def _ramps_and_bumps(features: list[tuple[Ramp | Bump, float]], distance: Array, patch: float) -> tuple[Array, Array]:
    """The ramps' angle and the bumps' height. Each feature comes with the distance at which the wheels reach it."""
    angle, obstacles = np.zeros_like(distance), np.zeros_like(distance)
    for event, reached in features:
        start = reached if isinstance(event, Ramp) else reached + patch / 2
        end = start + event.length_m + (event.blend_m if isinstance(event, Ramp) else 0)
        if end < distance[0] or start > distance[-1]:
            continue
        under = slice(*np.searchsorted(distance, [start, end]))
        along = distance[under] - start
        if isinstance(event, Ramp):
            blend = np.clip(along / event.blend_m, 0, 1) - np.clip((along - event.length_m) / event.blend_m, 0, 1)
            angle[under] += math.radians(event.slope_deg) * blend
        else:  # a raised cosine has, within 1 %, the slope lengths that the paper gives for its two bumps
            obstacles[under] += event.height_m * smooth_step(1 - np.abs(2 * along / event.length_m - 1))
    return angle, obstacles


def _roughness(level: float, points: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """Both profiles at any of the road's points. A long road's are kept on a coarser grid, as splines."""
    if points <= _LONG_ROAD:
        tracks = rough_tracks(level, points, rng)
        return lambda indices: tracks[:, indices]
    size, spectra = _spectra(level, points, rng)
    knots = fft.next_fast_len(size // _THINNING, real=True)
    splines = [
        spline_filter1d(fft.irfft(spectrum * (knots / size), knots), _SPLINE_ORDER, mode="grid-wrap")
        for spectrum in spectra
    ]
    return lambda indices: np.array(
        [
            map_coordinates(spline, [indices * (knots / size)], order=_SPLINE_ORDER, mode="grid-wrap", prefilter=False)
            for spline in splines
        ]
    )


def rough_tracks(level: float, points: int, rng: np.random.Generator) -> Array:
    """Left and right profiles, each with the one-sided spectrum level·(n / 0.1)⁻²."""
    size, spectra = _spectra(level, points, rng)
    return fft.irfft(spectra, size)[:, :points]


def _spectra(level: float, points: int, rng: np.random.Generator) -> tuple[int, Array]:
    """The length of the profiles' transforms, and their lines up to the top of the band."""
    size = fft.next_fast_len(max(points, round(1 / (_BAND[0] * SPACING))), real=True)
    frequency = np.arange(math.ceil(_BAND[1] * size * SPACING) + 1) * (1 / (size * SPACING))
    in_band = (frequency >= _BAND[0]) & (frequency <= _BAND[1])
    frequency = frequency[in_band]
    amplitude = np.sqrt(level * (frequency / 0.1) ** -2 * size / (2 * SPACING))
    coherence = 1 / (1 + (frequency / _SHARED_BELOW) ** 2)
    shared, opposed = np.exp(2j * math.pi * rng.random((2, len(frequency))))
    shared, opposed = shared * np.sqrt((1 + coherence) / 2), opposed * np.sqrt((1 - coherence) / 2)
    spectra = np.zeros((2, len(in_band)), complex)
    spectra[:, in_band] = amplitude * np.array([shared + opposed, shared - opposed])
    return size, spectra
