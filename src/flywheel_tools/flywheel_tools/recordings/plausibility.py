"""Whether IMU samples can be what they are said to be. Gravity is the witness for units and axes."""

import itertools

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.mounting import body_from_sensor
from flywheel_control.units import GRAVITY, NS_PER_S

SLIGHT_TILT_DEG = 12
_MOST_TILT_DEG = 40
_STRETCH_NS = NS_PER_S // 2

_MOUNTINGS = [
    "forward,left,up",
    "forward,right,down",
    "right,up,back",
    "left,down,back",
    "up,left,back",
    "down,right,back",
]


def gravity_problem(force: Array, axes: str, unit: str | None) -> str | None:
    """`force` is the usual specific force along the sensor's axes, converted from `unit` or else taken as m/s²."""
    size = float(np.linalg.norm(force))
    found = f"read in {unit or 'm/s2'}, its usual acceleration is {size:.3g} m/s², where gravity alone gives 9.81"
    if size < 0.7 * GRAVITY:
        in_g = "If it is in g, give --accel-unit g. " if unit is None and 0.7 < size < 1.3 else ""
        return f"{found}. {in_g}If the logger has taken gravity out, give --no-gravity"
    if size > 1.3 * GRAVITY:
        return f"{found}. Check --accel-unit"
    if (tilt := tilt_deg(force, axes)) > _MOST_TILT_DEG:
        likeliest = min(_MOUNTINGS, key=lambda mounting: tilt_deg(force, mounting))
        return (
            f"gravity contradicts --axes {axes}: up reads ({force[0]:.1f}, {force[1]:.1f}, {force[2]:.1f}) along the "
            f"sensor's x, y and z{', as if upside down' * (tilt > 140)}. Say where those point, such as with "
            f"--axes {likeliest}; gravity cannot tell which way is forward"
        )
    return None


def tilt_deg(force: Array, axes: str) -> float:
    """Between a specific force along the sensor's axes, and up as that mounting has it."""
    cosine = body_from_sensor(axes)[2, :3] @ force / np.linalg.norm(force)
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def turns_too_fast(stamps_ns: Array, samples: Array) -> bool:
    """Whether the rates, as rad/s, are at odds with how little gravity moves. Degrees make them 57 times too large."""
    usable = (np.abs(samples) < 1e9).all(axis=1)
    stamps_ns, samples = stamps_ns[usable], samples[usable]
    edges = np.flatnonzero(np.diff(stamps_ns // _STRETCH_NS, prepend=-1, append=-1))
    if len(edges) < 4:
        return False
    medians = np.array([np.median(samples[first:end], axis=0) for first, end in itertools.pairwise(edges)])
    up = medians[:, :3] / np.maximum(np.linalg.norm(medians[:, :3], axis=1, keepdims=True), 1e-9)
    turns = medians[:, 3:] * _STRETCH_NS / NS_PER_S
    seen = _rms(np.diff(up, axis=0))
    tilts, yaws = _rms(np.cross(turns, up)), np.abs((turns * up).sum(axis=1))
    # In rad per stretch. Without roll and pitch rates to go by, a yaw faster than any car's has to tell.
    return bool(tilts > max(0.08, 4 * seen) or yaws.max() > (1.5 if tilts < 0.01 else 5))


def _rms(vectors: Array) -> float:
    return float(np.sqrt((vectors**2).sum(axis=1).mean()))
