"""Copies a bag, with our messages in today's types. A subscriber drops one whose type has gained fields since."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message

import flywheel_msgs.msg
from flywheel_control.files.config import InputError
from flywheel_control.nodes.bag_writer import BagWriter, schema_of
from flywheel_control.recording.mcap_file import Schema
from flywheel_tools.recordings.bag import Bag

_OURS = "flywheel_msgs/msg/"
_UNKNOWN = ("stored_energy", "permitted_speed")  # NaN where they were not recorded. Other new fields are 0 or false.
_CHUNK = 1_000_000  # bytes


def upgrade(bag: Bag, folder: Path) -> int:
    """Gives the number of messages."""
    copy, flushed = BagWriter(folder), 0
    for topic, time_ns, data in bag.serialized_messages(bag.types):
        if topic.is_ros1:
            raise InputError(f"{bag.path}: a ROS 1 bag holds none of our messages")
        schema = Schema(topic.type, topic.definition)
        todays_type = topic.type.startswith(_OURS) and getattr(flywheel_msgs.msg, topic.type.removeprefix(_OURS), None)
        if todays_type and schema != schema_of(todays_type):
            if (recorded := bag.decode(topic, data)) is None:
                continue
            schema, data = schema_of(todays_type), serialize_message(_filled(todays_type(), recorded))
        copy.add(topic.name, time_ns, schema, data)
        if copy.size >= flushed + _CHUNK:
            copy.flush()
            flushed = copy.size
    copy.close()
    return copy.messages


def _filled(message: Any, recorded: Any) -> Any:
    for name, kind in message.get_fields_and_field_types().items():
        value = getattr(recorded, name, math.nan if name in _UNKNOWN else None)
        if dataclasses.is_dataclass(value):
            _filled(getattr(message, name), value)
        elif kind.startswith("sequence<flywheel_msgs/") and value:
            element_type = getattr(flywheel_msgs.msg, kind.removesuffix(">").rpartition("/")[2])
            setattr(message, name, [_filled(element_type(), each) for each in value])
        elif value is not None:
            setattr(message, name, value.tolist() if isinstance(value, np.ndarray) else value)
    return message
