"""The scheduler for samples that arrive one by one. It keeps them as bytes, since small NumPy calls are costly."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from flywheel_control.core.gain_guard import REQUEST_SHAPE
from flywheel_control.imu.resampling import FROZEN_SAMPLES, IMU_PERIOD_NS
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.scheduler import SCHEDULER_PERIOD_NS, SCHEDULER_WINDOW, GainScheduler
from flywheel_control.inference.window import continues, is_due

_SAMPLE = struct.Struct("6f")
_SHAPES = {"window": (SCHEDULER_WINDOW, 6), "mode": (len(Mode),), "speed": (), "vehicle_speed": ()}
_ONE_HOT = [row.tobytes() for row in np.eye(len(Mode), dtype=np.float32)]


class LiveScheduler:
    def __init__(self, models: Path) -> None:
        scheduler = GainScheduler(models, single_row=list(_SHAPES))
        inputs = {name: np.zeros((1, *shape), np.float32) for name, shape in _SHAPES.items()}
        self._window, self._mode = (inputs[name].data.cast("B") for name in ("window", "mode"))
        self._speed, self._vehicle_speed = inputs["speed"], inputs["vehicle_speed"]
        gains = np.zeros((1, *REQUEST_SHAPE), np.float32)
        self._run, self._gains = scheduler.network.bound(inputs, gains), gains.reshape(REQUEST_SHAPE[0], -1)
        self._samples = b""
        self._stamp_ns: int | None = None
        self.mismatch, self.unbroken = scheduler.mismatch, 0

    def take(self, stamp_ns: int, sample: Sequence[float]) -> bool:
        """The next sample of the resampled stream. Says whether to make a request now."""
        row, last_ns, self._stamp_ns = _SAMPLE.pack(*sample), self._stamp_ns, stamp_ns
        self._samples = self._samples[len(row) :] + row if continues(last_ns, stamp_ns) else row * SCHEDULER_WINDOW
        self.unbroken = self.unbroken + 1 if last_ns == stamp_ns - IMU_PERIOD_NS else 1
        return bool(is_due(stamp_ns, SCHEDULER_PERIOD_NS)) and not self._samples.endswith(row * (FROZEN_SAMPLES + 1))

    def request(self, mode: int, speed: float, vehicle_speed: float) -> list[list[float]]:
        """The six gains for each source."""
        self._window[:], self._mode[:] = self._samples, _ONE_HOT[mode]
        self._speed[0], self._vehicle_speed[0] = speed, vehicle_speed
        self._run()
        return self._gains.tolist()
