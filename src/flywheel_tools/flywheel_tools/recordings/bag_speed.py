"""The vehicle's speed in a bag, as the live classifier would have taken it with each IMU sample."""

from collections.abc import Iterator

import numpy as np

from flywheel_bringup.bag_metadata import speed_topics
from flywheel_control.imu.vehicle_speed import SpeedIntake
from flywheel_control.recording.message_fields import SAMPLED_SPEED_TOPIC, speed_reading
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.bag import Bag


class BagSpeed:
    def __init__(self, bag: Bag, topic: str) -> None:
        self._bag, self._topic, self._intake = bag, topic, SpeedIntake()
        self._is_sampled = topic.endswith(SAMPLED_SPEED_TOPIC)
        self.description = f"the topic {topic}"
        self._readings = self._read()
        self._next = next(self._readings, None)

    @classmethod
    def find(cls, bag: Bag, asked: str | None) -> "BagSpeed | None":
        topics = speed_topics(bag.path, bag.types, asked, "--vehicle-speed")
        if len(topics) > 1:
            bag.notice(f"Several topics may be the vehicle's speed. Choose {' or '.join(topics)} with --vehicle-speed.")
        return cls(bag, topics[0]) if len(topics) == 1 else None

    @property
    def problem(self) -> str | None:
        """Once no sample has had a speed. A graph of ours records its sampled speed even where it has none."""
        return self._intake.problem if self._intake.readings and not self._is_sampled else None

    def at(self, stamps_ns: Array, arrivals_ns: Array) -> Array:
        """For the IMU's next samples."""
        speeds = []
        for stamp_ns, arrival_ns in zip(stamps_ns.tolist(), arrivals_ns.tolist(), strict=True):
            while self._next and self._next[0] <= arrival_ns:
                self._intake.add(*self._next[1:])
                self._next = next(self._readings, None)
            speeds.append(self._intake.at(stamp_ns))
        return np.array(speeds)

    def _read(self) -> Iterator[tuple[int, int, float]]:
        """Arrival, stamp and speed. A sampled speed was recorded after its sample, but counts from just before it."""
        for _, arrival_ns, message in self._bag.messages({self._topic}):
            stamp_ns, speed = speed_reading(message)
            yield (
                (arrival_ns - NS_PER_S // 2, stamp_ns - 1, speed) if self._is_sampled else (arrival_ns, stamp_ns, speed)
            )
