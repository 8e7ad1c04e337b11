"""Works out a bag's imu/data again from its raw samples, and compares it with the recorded one."""

from typing import Any

import numpy as np

from flywheel_control.imu.check import LARGEST_BIAS
from flywheel_control.imu.ingestion import ImuIngestion, Reading
from flywheel_control.recording.message_fields import imu_reading, imu_values
from flywheel_tools.replay.findings import Finding, keep_by_stamp

# The gyroscope's bias may have been learnt before the recording began.
_TOLERANCE = np.repeat([1e-3, 2 * LARGEST_BIAS], 3)
_IN_A_ROW = 200  # samples; fewer differ after a raw one that only the bag or only the node has
_HELD_BACK = 1000  # raw samples, until what was made of them has surely been read
_NAMES = ("force x", "force y", "force z", "rate x", "rate y", "rate z")


class IngestCheck:
    def __init__(self, axes: str) -> None:
        self.samples = Finding(" m/s²")
        self._ingestion = ImuIngestion(axes)
        self._raw: list[Reading] = []
        self._recorded: dict[int, Any] = {}
        self._origin_ns: int | None = None
        self._differing: list[tuple[int, str]] = []

    def add_raw(self, message: Any) -> None:
        self._raw.append(imu_reading(message))
        if len(self._raw) >= 2 * _HELD_BACK:
            self._take(_HELD_BACK)

    def add_imu(self, message: Any) -> None:
        keep_by_stamp(self._recorded, message)

    def finish(self) -> None:
        if self._raw:
            self._take(len(self._raw))

    def _take(self, count: int) -> None:
        raw, self._raw = self._raw[:count], self._raw[count:]
        stamps_ns, samples, _ = self._ingestion.add(raw)
        for stamp_ns, sample in zip(stamps_ns.tolist(), samples, strict=True):
            self._origin_ns = stamp_ns if self._origin_ns is None else self._origin_ns
            if (message := self._recorded.pop(stamp_ns, None)) is None:
                continue
            recorded = imu_values(message)
            differences = np.abs(sample - recorded)
            if (differences <= _TOLERANCE).all():
                self.samples.count(differences[:3])
                self.samples.skipped += len(self._differing)
                self._differing = []
            elif len(self._differing) < _IN_A_ROW:
                axis = int((differences / _TOLERANCE).argmax())
                what = f"{_NAMES[axis]} was {recorded[axis]:.4f}, and is now {sample[axis]:.4f}"
                self._differing.append((stamp_ns - self._origin_ns, what))
            else:
                self.samples.differs(*self._differing[0])
