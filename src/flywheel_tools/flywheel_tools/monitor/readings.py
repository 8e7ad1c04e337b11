"""What the panel shows of one graph, and what it needs from whoever listens to it."""

import contextlib
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from flywheel_control.core.faults import Fault
from flywheel_control.machine.axes import AXIAL_BEARING, BEARING_COUNT, CHANNEL_COUNT
from flywheel_control.machine.mounting import BODY_AXES
from flywheel_control.recording.message_fields import sensor_frames, to_ns
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.monitor import spectrum
from flywheel_tools.reports.orbit_view import OrbitView, orbit_view

HISTORY = 20.0  # s
TREND = 600.0  # s
_MOST_ROWS = 5000  # of a history
_TREND_STEP = 0.25  # s
_LIFETIME = 1.5  # s, after which news counts as stale


class History:
    def __init__(self, columns: int, span: float = HISTORY, step: float = 0.0) -> None:
        """It keeps `span` seconds, in rows that are at least `step` apart."""
        self._rows: deque[list[float]] = deque(maxlen=_MOST_ROWS)
        self._columns, self._span, self._step = columns, span, step

    def add(self, stamp: Any, values: list[float]) -> None:
        now = to_ns(stamp) / NS_PER_S
        if self._rows and now < self._rows[-1][0]:  # another run, or a looping bag
            self._rows.clear()
        if not self._rows or now - self._rows[-1][0] >= self._step:
            self._rows.append([now, *values])
        while self._rows[0][0] < now - self._span:
            self._rows.popleft()

    def series(self) -> tuple[Array, Array]:
        """Seconds before the newest, and the values."""
        rows = np.array(self._rows).reshape(-1, 1 + self._columns)
        return rows[:, 0] - rows[-1:, 0], rows[:, 1:]


class _News(NamedTuple):
    value: Any
    heard_at: float
    is_fine: bool = True

    def if_fresh(self) -> Any:
        return self.value if time.monotonic() - self.heard_at < _LIFETIME else None


_NO_NEWS = _News(None, 0.0)


@dataclass
class Readings:
    largest: History = field(default_factory=lambda: History(1))  # displacement
    currents: History = field(default_factory=lambda: History(CHANNEL_COUNT))
    displacements: Array = field(default_factory=lambda: np.empty((0, CHANNEL_COUNT)))  # as measured
    times_ns: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # of those
    speeds: History = field(default_factory=lambda: History(2, TREND, _TREND_STEP))  # the rotor's, and the permitted
    response: str = ""  # to the last button
    gains_response: str = ""
    view: OrbitView = field(default_factory=lambda: orbit_view(BODY_AXES))
    _clearances: tuple[float, ...] = ()  # m, of each bearing that the machine has
    _status: _News = _NO_NEWS
    _mode: _News = _NO_NEWS
    _controller: _News = _NO_NEWS  # its diagnostic values
    _diagnoses: dict[str, _News] = field(default_factory=dict)  # by node

    def add_status(self, status: Any) -> None:
        self._status = _News(status, time.monotonic())
        self.largest.add(status.header.stamp, [status.offset])
        self.speeds.add(status.header.stamp, [status.rotor_speed, status.permitted_speed])
        # The frames may stop while the status goes on, as in a compact bag that is played.
        if len(self.times_ns) and to_ns(status.header.stamp) - int(self.times_ns[-1]) > _LIFETIME * NS_PER_S:
            self.displacements, self.times_ns, self.currents = (
                self.displacements[:0],
                self.times_ns[:0],
                History(CHANNEL_COUNT),
            )

    def add_mode(self, mode: Any) -> None:
        self._mode = _News(mode.name, time.monotonic())

    def add_rotor_state(self, rotor_state: Any) -> None:
        try:
            frames = sensor_frames(rotor_state)
        except ValueError:
            return
        if len(frames):
            with np.errstate(all="ignore"):  # frames may hold anything
                self.displacements = np.concatenate([self.displacements, frames["displacement"]])[-spectrum.SAMPLES :]
                self.times_ns = np.concatenate([self.times_ns, frames["time_ns"]])[-spectrum.SAMPLES :]
                self.currents.add(rotor_state.header.stamp, frames["current"].mean(axis=0).tolist())

    def add_diagnosis(self, node: str, message: str, *, is_fine: bool) -> None:
        self._diagnoses[node] = _News(message, time.monotonic(), is_fine)

    def add_controller_values(self, values: dict[str, str]) -> None:
        """From bearing_controller's diagnostics. An earlier release's do not describe the machine."""
        self._controller = _News(values, time.monotonic())
        with contextlib.suppress(KeyError, ValueError):
            clearances = tuple(map(float, values["clearances_m"].split()))
            if len(clearances) in (AXIAL_BEARING, BEARING_COUNT):
                self.view, self._clearances = orbit_view(values["axes"]), clearances

    @property
    def has_axial(self) -> bool:
        return len(self._clearances) != AXIAL_BEARING

    def radial_clearances(self, status: Any) -> tuple[float, ...]:
        """Upper and lower. The status has only the smaller."""
        return self._clearances[:AXIAL_BEARING] or (float(status.clearance[0]),) * 2

    def counted_faults(self, status: Any) -> dict[str, str]:
        """By name, those that have occurred. The status alone names only three kinds."""
        counts = self._controller.if_fresh() or {
            Fault.LOST_FRAME.label: status.lost_frames,
            Fault.LATE_FRAME.label: status.late_frames,
            Fault.REJECTED_GAINS.label: status.rejected_gains,
            "other": status.other_faults,
        }
        names = (*(fault.label for fault in Fault), "other")
        return {name: count for name in names if (count := str(counts.get(name, 0))) != "0"}

    @property
    def whose_gains(self) -> str:
        """While the loop is not on its fallback gains."""
        return (self._controller.value or {}).get("gains", "scheduled")

    @property
    def has_own_controller(self) -> bool:
        return self.whose_gains == "own controller"

    def health(self, kind: str) -> str | None:
        return self._diagnoses.get(f"{kind}_health", _NO_NEWS).if_fresh()

    @property
    def status(self) -> Any:
        """The newest BearingStatus, or None if there is no fresh one. It may go stale between two reads."""
        return self._status.if_fresh()

    @property
    def mode(self) -> str | None:
        return self._mode.if_fresh()

    def troubles(self) -> list[str]:
        troubles = []
        for node, news in sorted(self._diagnoses.items()):
            if time.monotonic() - news.heard_at > 2 * _LIFETIME:
                troubles.append(f"{node}: silent")
            elif news.value and not news.is_fine:
                troubles.append(f"{node}: {news.value}")
        return troubles


class Feed(Protocol):
    readings: Readings

    def namespaces(self) -> list[str]:
        """Of the graphs that are running."""

    def watch(self, namespace: str) -> None: ...

    def poll(self) -> None:
        """Bring the readings up to date, without waiting."""

    def ask(self, service: str) -> None: ...

    def ask_for_gains(self, gains: Array | None) -> None:
        """[group, P or D] in SI units, or None for the scheduler's."""
