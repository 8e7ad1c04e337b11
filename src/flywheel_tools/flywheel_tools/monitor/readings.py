"""What the panel shows of one graph, and what it needs from whoever listens to it."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from flywheel_control.compiled import Array
from flywheel_control.message_fields import gains_array, sensor_frames, to_ns
from flywheel_control.units import NS_PER_S

HISTORY = 20.0  # s
_ORBIT_SAMPLES = 1000
_LIFETIME = 1.5  # s, after which news counts as stale


class History:
    def __init__(self, columns: int) -> None:
        self._rows: deque[list[float]] = deque(maxlen=round(HISTORY * 250))
        self._columns = columns

    def add(self, stamp: Any, values: list[float]) -> None:
        now = to_ns(stamp) / NS_PER_S
        if self._rows and now < self._rows[-1][0]:  # another run, or a looping bag
            self._rows.clear()
        self._rows.append([now, *values])
        while self._rows[0][0] < now - HISTORY:
            self._rows.popleft()

    def series(self) -> tuple[Array, Array]:
        """Seconds before the newest, and the values."""
        rows = np.array(self._rows).reshape(-1, 1 + self._columns)
        return rows[:, 0] - rows[-1:, 0], rows[:, 1:]


@dataclass
class Readings:
    offsets: History = field(default_factory=lambda: History(1))
    currents: History = field(default_factory=lambda: History(5))
    displacements: Array = field(default_factory=lambda: np.empty((0, 5)))  # as measured
    answer: str = ""  # to the last button
    _news: dict[str, tuple[float, Any]] = field(default_factory=dict)

    def add_status(self, status: Any) -> None:
        self._news["status"] = time.monotonic(), status
        self.offsets.add(status.header.stamp, [status.offset])

    def add_mode(self, mode: Any) -> None:
        self._news["mode"] = time.monotonic(), mode.name

    def add_rotor_state(self, rotor_state: Any) -> None:
        try:
            frames = sensor_frames(rotor_state)
        except ValueError:
            return
        if len(frames):
            with np.errstate(all="ignore"):  # frames may hold anything
                self.displacements = np.concatenate([self.displacements, frames["displacement"]])[-_ORBIT_SAMPLES:]
                self.currents.add(rotor_state.header.stamp, frames["current"].mean(axis=0).tolist())

    def add_diagnosis(self, node: str, message: str, *, is_fine: bool) -> None:
        self._news[f"node {node}"] = time.monotonic(), None if is_fine else message
        self._news[f"message {node}"] = time.monotonic(), message

    def health(self, kind: str) -> str | None:
        return self._fresh(f"message {kind}_health")

    @property
    def status(self) -> Any:
        """The newest BearingStatus, or None if there is no fresh one."""
        return self._fresh("status")

    @property
    def mode(self) -> str | None:
        return self._fresh("mode")

    @property
    def gains(self) -> Array | None:
        return gains_array(self.status.gains) if self.status else None

    def troubles(self) -> list[str]:
        nodes = {key.removeprefix("node "): news for key, news in self._news.items() if key.startswith("node ")}
        texts = {
            name: "silent" if time.monotonic() - at > 2 * _LIFETIME else text for name, (at, text) in nodes.items()
        }
        return [f"{name}: {text}" for name, text in sorted(texts.items()) if text]

    def _fresh(self, key: str) -> Any:
        at, value = self._news.get(key, (0.0, None))
        return value if time.monotonic() - at < _LIFETIME else None


class Feed(Protocol):
    readings: Readings

    def namespaces(self) -> list[str]:
        """Of the graphs that are running."""

    def watch(self, namespace: str) -> None: ...

    def poll(self) -> None:
        """Bring the readings up to date, without waiting."""

    def ask(self, service: str) -> None: ...
