"""A stamped message as it travels, in CDR. Making rclpy's Python objects would cost more than a node's own work.

A nested message or an array is a flat sequence of numbers here. CDR aligns them as `struct` does in native mode.
"""

import importlib
import struct
import sys
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from rclpy.serialization import deserialize_message, serialize_message
from rosidl_parser.definition import AbstractSequence, AbstractString, Array, NamespacedType

from flywheel_control.recording.message_fields import BODY_FRAME
from flywheel_control.units import NS_PER_S

_CODES = {"boolean": "?", "uint8": "B", "int32": "i", "uint32": "I", "uint64": "Q", "float": "f", "double": "d"}
_PREAMBLE = bytes([0, sys.byteorder == "little", 0, 0])  # the fields are aligned from its end
_TEXT, _LIST = "s", "*"


def stamp_fields(stamp_ns: int) -> tuple[int, int]:
    seconds, nanoseconds = divmod(int(stamp_ns), NS_PER_S)
    return seconds % 2**31, nanoseconds  # a bench's clock may have any origin


class Writer:
    """Each field is zero or empty at first, and keeps its value from one message to the next."""

    def __init__(self, message_type: Any, **fields: Any) -> None:
        self._codes = _fields_of(message_type)
        self._sized = {name: "" for name, codes in self._codes.items() if codes[0] in (_TEXT, _LIST)}
        self._data, self._places = bytearray(), dict[str, tuple[struct.Struct, int]]()
        self._lay_out()
        self.set(**{"frame_id": BODY_FRAME, **fields})

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if name not in self._sized:
                packing, offset = self._places[name]
                if len(self._codes[name]) == 1:
                    packing.pack_into(self._data, offset, value)
                else:
                    packing.pack_into(self._data, offset, *value)
            elif value != self._sized[name]:
                self._sized[name] = value[:]
                self._lay_out()

    def serialized(self, stamp_ns: int, **fields: Any) -> bytes:
        self.set(stamp=stamp_fields(stamp_ns), **fields)
        return bytes(self._data)

    def _lay_out(self) -> None:
        """For the present texts and lists. The other fields move with their values."""
        layout, values, places = "", list[Any](), {}
        for name, codes in self._codes.items():
            if name in self._sized:
                codes, held = _with_length(codes, self._sized[name])
            else:
                packing, offset = self._places.get(name) or (struct.Struct(codes), 0)
                held = packing.unpack_from(self._data or bytes(packing.size), offset)
                places[name] = packing, len(_PREAMBLE) + struct.calcsize(layout + codes) - packing.size
            layout += codes
            values += held
        self._data, self._places = bytearray(_PREAMBLE + struct.pack(layout, *values)), places


def _with_length(codes: str, value: Any) -> tuple[str, Sequence[Any]]:
    """The layout and the values of a text or a list."""
    if codes == _TEXT:
        length = len(encoded := value.encode()) + 1
        return f"I{length}s", (length, encoded)
    if codes[1] != _TEXT:
        return "I" + codes[1] * len(value), (len(value), *value)
    texts = [_with_length(_TEXT, text) for text in value]
    return "I" + "".join(layout for layout, _ in texts), (len(texts), *chain.from_iterable(each for _, each in texts))


class Reader:
    """Reads the stamp, and the named fields, each of which has a fixed size."""

    def __init__(self, message_type: Any, *names: str) -> None:
        self.message_type, self._names, self._fields = message_type, ("stamp", *names), _fields_of(message_type)
        self._layout: _Layout | None = None

    def __call__(self, data: bytes) -> tuple[Any, ...]:
        """The stamp (ns) and the fields. Empty for a message that is too short, as one of an earlier version is."""
        try:
            if data[1] != _PREAMBLE[1]:
                data = serialize_message(deserialize_message(data, self.message_type))
            body = data[len(_PREAMBLE) :]
            if not (self._layout and (values := self._layout.unpack(body))):  # the last message's nearly always fits
                self._layout = _Layout(self._fields, self._names, body)
                values = self._layout.unpack(body)
        except (struct.error, IndexError, RuntimeError):
            return ()
        (seconds, nanoseconds), *wanted = values
        return seconds * NS_PER_S + nanoseconds, *wanted


class _Layout:
    """Of the messages whose texts and lists are as long as those of this one."""

    def __init__(self, fields: dict[str, str], wanted: tuple[str, ...], body: bytes) -> None:
        layout, count, length_places, places = "", 0, list[int](), dict[str, int | slice]()

        def read_length() -> int:
            nonlocal layout, count
            length_places.append(count)
            layout, count = layout + "I", count + 1
            if (length := int(struct.unpack_from(layout, body)[-1])) > len(body):
                raise struct.error("the message is too short")
            return length

        for name, codes in fields.items():
            places[name] = count if len(codes) == 1 else slice(count, count + len(codes))
            for code in codes[1] * read_length() if codes[0] == _LIST else codes:
                if name in wanted:
                    layout, count = layout + code, count + 1
                else:
                    skipped = f"{read_length()}x" if code == _TEXT else f"0{code}{struct.calcsize(code)}x"
                    layout += skipped
        self._struct = struct.Struct(layout)
        self._lengths_in, self._wanted_in = itemgetter(*length_places), itemgetter(*(places[name] for name in wanted))
        self._lengths = self._lengths_in(self._struct.unpack_from(body))

    def unpack(self, body: bytes) -> tuple[Any, ...]:
        """The wanted fields. Empty for a message of another layout."""
        if len(body) < self._struct.size:
            return ()
        values = self._struct.unpack_from(body)
        return self._wanted_in(values) if self._lengths_in(values) == self._lengths else ()


def _fields_of(message_type: Any) -> dict[str, str]:
    """Each field's `struct` codes. The header's two fields stand for it."""
    fields = dict(zip(message_type.get_fields_and_field_types(), map(_codes, message_type.SLOT_TYPES), strict=True))
    del fields["header"]
    return {"stamp": "iI", "frame_id": _TEXT, **fields}


def _codes(kind: Any) -> str:
    if isinstance(kind, NamespacedType):
        nested = getattr(importlib.import_module(".".join(kind.namespaces)), kind.name)
        return "".join(map(_codes, nested.SLOT_TYPES))
    if isinstance(kind, Array):
        return _codes(kind.value_type) * int(kind.size)
    if isinstance(kind, AbstractSequence):
        return _LIST + _codes(kind.value_type)
    return _TEXT if isinstance(kind, AbstractString) else _CODES[kind.typename]
