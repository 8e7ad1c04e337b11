"""Copies a bag, with our messages in today's types. A subscriber drops one whose type has gained fields since."""

import array
import functools
import math
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import flywheel_msgs.msg
from flywheel_control.files.config import InputError
from flywheel_control.nodes.bag_writer import BagWriter, schema_of
from flywheel_control.recording.mcap_file import Schema
from flywheel_tools.recordings.bag import Bag

_OURS = "flywheel_msgs/msg/"
_UNKNOWN = {"stored_energy": math.nan, "permitted_speed": math.nan}  # other fields that were not recorded are 0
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
            schema, data = schema_of(todays_type), _serializer(todays_type)(recorded)
        copy.add(topic.name, time_ns, schema, data)
        if copy.size >= flushed + _CHUNK:
            copy.flush()
            flushed = copy.size
    copy.close()
    return copy.messages


@functools.cache
def _serializer(message_type: Any) -> Callable[[Any], bytes]:
    """rosbags does the work, since rclpy leaves stray bytes after a message with an empty float64[] in it."""
    schema, store, blank = schema_of(message_type), get_typestore(Stores.EMPTY), message_type()
    store.register(get_types_from_msg(schema.definition, schema.name))
    defaults = {name: getattr(blank, name) for name in blank.get_fields_and_field_types()} | _UNKNOWN
    defaults |= {name: np.asarray(value) for name, value in defaults.items() if isinstance(value, array.array)}
    return lambda recorded: bytes(store.serialize_cdr(SimpleNamespace(**defaults | vars(recorded)), schema.name))
