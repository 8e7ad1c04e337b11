"""The IMU samples of a bag: from sensor_msgs/Imu or from fields of any other type, on one topic or on two."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np

from flywheel_bringup.bag_metadata import IMU_TYPE, choose_imu_topic
from flywheel_control.files.config import InputError
from flywheel_control.recording.message_fields import BODY_FRAME, to_ns
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.recordings.bag import Bag, UnknownTypeError
from flywheel_tools.recordings.bag_speed import BagSpeed
from flywheel_tools.recordings.gyro_join import GyroJoin, sensors_read
from flywheel_tools.recordings.headings import ACCEL, GYRO, UNITS, Heading, axes_of, families
from flywheel_tools.recordings.time_base import RawBlock

_BLOCK = 10_000  # samples
_PREVIEW = 200  # messages, that show which sensors a topic carries
_MOST_LISTED = 12
_ABSENT = (np.nan,) * 3


class _Topic:
    """Its fields are recognised by name, as a CSV file's columns are. A bare x, y and z go by the topic's name."""

    def __init__(self, bag: Bag, name: str) -> None:
        self._bag, self.name = bag, name
        message = next((message for _, _, message in bag.messages({name})), None)
        fields = dict(_fields(message))
        headings = [Heading.of(0, path) for path in fields]
        if sum(bool(each.axis) for each in headings) == 3 and not any(each.axis and each.kind for each in headings):
            headings = [dataclasses.replace(Heading.of(0, f"{name}/{path}"), text=path) for path in fields]
        self.fields, self.rivals = {}, []
        for kind, ros_name in ((ACCEL, "linear_acceleration.x"), (GYRO, "angular_velocity.x")):
            found = [axes for axes in families(headings, kind) if axes_of(axes) == "xyz"]
            if found := [axes for axes in found if axes[0].text.endswith(ros_name)][:1] or found:
                self.fields[kind] = found[0]
                self.rivals += [axes[0].text for axes in found if len(found) > 1]
        self._sensors = [_reader(self.fields.get(kind), fields) for kind in (ACCEL, GYRO)]
        # The headers of the messages that enclose the sensor's fields, the innermost first.
        inner = next((axes[0].text for axes in self.fields.values()), "")
        around = [path for path in fields if inner.startswith(re.sub(r"(header\.)?\w+$", "", path))]
        around.sort(key=lambda path: -path.count("."))
        self._stamps = [attrgetter(path) for path in around if hasattr(fields[path], "nanosec")]
        self._is_px4 = bag.types[name].startswith("px4_msgs/") and "timestamp" in fields
        self.is_in_body_axes = next((fields[path] for path in around if path.endswith("frame_id")), "") == BODY_FRAME
        first = next(self.blocks(_PREVIEW), None) if self.fields else None
        self.has_force, self.has_rate = (bool(first and sensors_read(first.samples)[:, each].any()) for each in (0, 1))

    def blocks(self, size: int = _BLOCK) -> Iterator[RawBlock]:
        force, rate = self._sensors
        rows = (
            (self._stamp_ns(message), force(message) + rate(message), time_ns % 2**63)
            for _, time_ns, message in self._bag.messages({self.name})
        )
        while block := list(itertools.islice(rows, size)):
            stamps_ns, samples, arrivals_ns = zip(*block, strict=True)
            yield RawBlock(
                np.array(stamps_ns), np.array(samples, float), np.full(len(block), np.nan), np.array(arrivals_ns)
            )

    def _stamp_ns(self, message: Any) -> int:
        for stamp in self._stamps:
            if stamp_ns := to_ns(stamp(message)):
                return stamp_ns
        return message.timestamp * 1000 % 2**63 if self._is_px4 else 0


class BagImu:
    def __init__(self, bag: Bag, asked: str | None, speed_topic: str | None, notices: list[str]) -> None:
        """`asked` is a topic, or the accelerometer's and the gyroscope's with a comma between them."""
        asked, _, asked_gyro = (asked or "").partition(",")
        topics = _topics(bag, [name for name, kind in bag.types.items() if kind == IMU_TYPE], notices)
        if asked_gyro or not topics or (asked and asked.lstrip("/") not in [name.lstrip("/") for name in topics]):
            topics |= _topics(bag, [name for name in bag.types if name not in topics], notices)
        names = [name for name, each in topics.items() if ACCEL in each.fields]
        if not asked:  # not a gyroscope's own topic; and a whole IMU before an estimate of acceleration
            names = [name for name in names if topics[name].has_force or not topics[name].has_rate] or names
            names = [name for name in names if GYRO in topics[name].fields] or names
        if not names:
            listed = [f"{name} ({kind})" for name, kind in sorted(bag.types.items())]
            raise InputError(
                f"{bag.path}: no topic of type sensor_msgs/Imu, or with fields of acceleration. It holds "
                f"{', '.join(listed[:_MOST_LISTED]) or 'no messages'}{', and more' * (len(listed) > _MOST_LISTED)}"
                + ". For a message of your own, give its .msg file with --definition"
                * bool(bag.undefined)
            )
        self.topic = choose_imu_topic(bag.path, names, asked, "--topic")
        self._accel = self._gyro = topics[self.topic]
        if asked_gyro:
            names = [name for name in topics if GYRO in topics[name].fields]
            self._gyro = topics[choose_imu_topic(bag.path, names, asked_gyro, f"--topic {self.topic},NAME")]
        elif not self._accel.has_rate:
            self._gyro = self._partner(bag, topics | _topics(bag, list(bag.types.keys() - topics.keys()), []))
        if rivals := self._accel.rivals or self._gyro.rivals:
            raise InputError(
                f"{bag.path}: has several fields that may be meant: {', '.join(rivals)}. Export one as CSV"
            )
        fields = self._accel.fields | self._gyro.fields | {ACCEL: self._accel.fields[ACCEL]}
        self.units = {kind: axes[0].unit for kind, axes in fields.items() if axes[0].unit in UNITS[kind]}
        self._bag, self.is_in_body_axes = bag, self._accel.is_in_body_axes
        self.speed = BagSpeed.find(bag, speed_topic)
        self.silent_end = 0.0  # s for which the bag goes on after the last block
        self.description = "the topic " + " and the topic ".join(dict.fromkeys([self.topic, self._gyro.name]))

    def blocks(self) -> Iterator[RawBlock]:
        is_apart, has_rates, end_ns = self._gyro is not self._accel, False, 0
        join = GyroJoin(((_times(block), block.samples) for block in self._gyro.blocks()) if is_apart else None)
        for block in self._accel.blocks():
            end_ns = max(end_ns, int(np.asarray(block.arrivals_ns).max()))
            has_rates = has_rates or is_apart or bool(np.isfinite(block.samples[:, 3:]).any())
            if is_apart or not has_rates:
                block.samples[:, 3:] = np.nan if is_apart else 0.0
            if self.speed:
                stamps_ns, arrivals_ns = block.stamps_ns, np.asarray(block.arrivals_ns)
                block.speeds[:] = self.speed.at(stamps_ns if np.ptp(stamps_ns) else arrivals_ns, arrivals_ns)
            if (keep := join.fill(_times(block), block.samples)).any():
                yield RawBlock(*(np.asarray(column)[keep] for column in block))
        self.silent_end = (self._bag.end_ns - end_ns) / NS_PER_S

    def _partner(self, bag: Bag, topics: dict[str, _Topic]) -> _Topic:
        """The gyroscope whose topic is named most like the accelerometer's. A command's twist is not one."""
        alike = {
            name: len(set(name.split("/")) & set(self.topic.split("/")))
            for name, each in topics.items()
            if each.has_rate and not each.has_force
            if bag.types[name] == IMU_TYPE or Heading.of(0, f"{name}/x").kind == GYRO
        }
        nearest = [name for name in alike if alike[name] == max(alike.values())]
        return topics[choose_imu_topic(bag.path, nearest, None, f"--topic {self.topic},NAME")] if alike else self._accel


def _topics(bag: Bag, names: list[str], notices: list[str]) -> dict[str, _Topic]:
    topics = {}
    for name in names:
        try:
            topics[name] = _Topic(bag, name)
        except UnknownTypeError:
            notices.append(f"Skipped {name}: the bag holds no usable definition of the type.")
    return topics


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """By their paths, as in imu.header.stamp and gyro_rad[0]."""
    if dataclasses.is_dataclass(value) and not hasattr(value, "nanosec"):
        for field in dataclasses.fields(value):
            yield from _fields(getattr(value, field.name), f"{path}.{field.name}".lstrip("."))
    elif isinstance(value, np.ndarray) and len(value) == 3:
        yield from ((f"{path}[{index}]", each) for index, each in enumerate(value))
    elif path.endswith(("stamp", "frame_id", "_covariance")) or isinstance(value, int | float):
        yield path, value


def _reader(axes: list[Heading] | None, fields: dict[str, Any]) -> Callable[[Any], tuple[float, ...]]:
    if not axes:
        return lambda _: _ABSENT
    if axes[0].text.endswith("]"):
        array = attrgetter(axes[0].text.removesuffix("[0]"))
        return lambda message: (*array(message), *_ABSENT)[:3]
    values, path = attrgetter(*(axis.text for axis in axes)), f"{axes[0].text.removesuffix('.x')}_covariance"
    covariance = attrgetter(path) if np.size(fields.get(path, 0)) == 9 else lambda _: [0]
    return lambda message: _ABSENT if covariance(message)[0] == -1 else values(message)  # -1 marks an absent sensor


def _times(block: RawBlock) -> Array:
    return np.asarray(block.stamps_ns if np.ptp(block.stamps_ns) else block.arrivals_ns) / NS_PER_S
