"""The road under the left and right wheels: ramps, bumps and ISO 8608 roughness.

Heights count along the surface, so the derivative of a ramp's height is its angle, at any slope.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import uniform_filter1d

from flywheel_control.compiled import Array
from flywheel_sim.course import Course, smooth_step
from flywheel_sim.scenario import Bump, Ramp, Scenario
from flywheel_sim.vehicle import Vehicle

SPACING = 0.01  # m

# The displacement spectrum (m³) at 0.1 cycles/m: the geometric mean of each class.
ROUGHNESS = {"smooth": 0.0, "A": 16e-6, "B": 64e-6, "C": 256e-6, "D": 1024e-6, "E": 4096e-6}
_BAND = (0.011, 2.83)  # cycles/m
_SHARED_BELOW = 0.2  # cycles/m: longer waves lift both wheel tracks together


@dataclass(frozen=True)
class Road:
    """Distance 0 is where the front wheels start."""

    distance: Array
    grade: Array  # the height that ramps alone give
    tracks: Array  # [left, right] heights, as the tyres feel them

    def heights(self, distance: Array) -> Array:
        return np.array([np.interp(distance, self.distance, track) for track in self.tracks])

    def slope(self, front: Array, wheelbase: float) -> Array:
        """The angle (rad) of the line between the axles, uphill positive."""
        heights = np.interp([front, front - wheelbase], self.distance, self.grade)
        return (heights[0] - heights[1]) / wheelbase


def build_road(scenario: Scenario, course: Course, vehicle: Vehicle, rng: np.random.Generator) -> Road:
    distance = np.arange(-vehicle.wheelbase_m - 1, course.distance[-1] + 1, SPACING)
    angle, obstacles = np.zeros_like(distance), np.zeros_like(distance)
    for event in scenario.events:
        if isinstance(event, Ramp):
            start = course.distance_at(event.at_s)
            under = slice(*np.searchsorted(distance, [start, start + event.length_m + event.blend_m]))
            along = distance[under] - start
            blend = np.clip(along / event.blend_m, 0, 1) - np.clip((along - event.length_m) / event.blend_m, 0, 1)
            angle[under] += math.radians(event.slope_deg) * blend
        elif isinstance(event, Bump):
            start = course.distance_at(event.at_s) + vehicle.contact_patch_m / 2
            under = slice(*np.searchsorted(distance, [start, start + event.length_m]))
            # A raised cosine has, within 1 %, the slope lengths that the paper gives for its two bumps.
            obstacles[under] += event.height_m * smooth_step(
                1 - np.abs(2 * (distance[under] - start) / event.length_m - 1)
            )
    grade = cumulative_trapezoid(angle, dx=SPACING, initial=0)
    surface = obstacles + rough_tracks(ROUGHNESS[scenario.roughness], len(distance), rng)
    # A tyre envelops what is shorter than its contact patch.
    felt = uniform_filter1d(surface, max(round(vehicle.contact_patch_m / SPACING), 1), mode="nearest")
    return Road(distance, grade, grade + felt)


def rough_tracks(level: float, points: int, rng: np.random.Generator) -> Array:
    """Left and right profiles, each with the one-sided spectrum level·(n / 0.1)⁻²."""
    size = fft.next_fast_len(max(points, round(1 / (_BAND[0] * SPACING))), real=True)
    frequency = fft.rfftfreq(size, SPACING)
    in_band = (frequency >= _BAND[0]) & (frequency <= _BAND[1])
    frequency = frequency[in_band]
    amplitude = np.sqrt(level * (frequency / 0.1) ** -2 * size / (2 * SPACING))
    coherence = 1 / (1 + (frequency / _SHARED_BELOW) ** 2)
    shared, opposed = np.exp(2j * math.pi * rng.random((2, len(frequency))))
    shared, opposed = shared * np.sqrt((1 + coherence) / 2), opposed * np.sqrt((1 - coherence) / 2)
    spectrum = np.zeros((2, len(in_band)), complex)
    spectrum[:, in_band] = amplitude * np.array([shared + opposed, shared - opposed])
    return fft.irfft(spectrum, size)[:, :points]
