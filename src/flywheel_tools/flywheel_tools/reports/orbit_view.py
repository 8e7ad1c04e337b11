"""How an orbit is drawn, in the reports and in the panel: for a horizontal shaft, with gravity down the page."""

from typing import NamedTuple

from flywheel_control.machine.axes import X, Y, Z
from flywheel_control.machine.mounting import body_from_sensor, direction_name


class OrbitView(NamedTuple):
    columns: list[int]  # of a bearing's x and y: the one across the page, then the one up it
    labels: list[str]  # of those
    is_inverted: bool  # the second points down
    titles: list[str]  # of the upper and the lower bearing


def orbit_view(axes: str) -> OrbitView:
    """`axes` is the rig file's."""
    directions = body_from_sensor(axes)[:3, :3].T
    columns = [Y, X] if directions[X, Z] else [X, Y]
    labels = [f"{'xy'[column]}, {direction_name(directions[column])}" for column in columns]
    ends = [f" ({direction_name(sign * directions[Z])})" * (directions[Z, Z] != 1).item() for sign in (1, -1)]
    titles = [f"Orbit: {plane} bearing{end}" for plane, end in zip(("upper", "lower"), ends, strict=True)]
    return OrbitView(columns, labels, bool(directions[columns[1], Z] < 0), titles)
