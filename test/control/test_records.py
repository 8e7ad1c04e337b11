"""Typed records, against the layouts that a C compiler and `struct` give."""

import ctypes
import struct
from typing import Final

import numpy as np
import pytest

from flywheel_control.link.frames import CommandFrame, SensorFrame
from flywheel_control.records import Array, Float32, Record, UInt8, UInt16, copy_of


class Filter(Record):
    coefficient: Final[float] = 0.25
    output: Array = np.array([1.0, 2.0, 3.0])


class Channel(Record):
    enabled: bool = True
    period: Final[float]
    mode: UInt8 = 3
    count: UInt16 = 0
    gain: Float32 = 1.5
    table: Final[Array] = np.zeros((2, 3), np.int16)
    low_pass: Filter = Filter(coefficient=0.5)
    steps: int = -1


class CFilter(ctypes.Structure):
    _fields_ = (("coefficient", ctypes.c_double), ("output", ctypes.c_double * 3))


class CChannel(ctypes.Structure):
    _fields_ = (
        ("enabled", ctypes.c_bool),
        ("period", ctypes.c_double),
        ("mode", ctypes.c_uint8),
        ("count", ctypes.c_uint16),
        ("gain", ctypes.c_float),
        ("table", ctypes.c_int16 * 3 * 2),
        ("low_pass", CFilter),
        ("steps", ctypes.c_int64),
    )


def test_a_record_has_the_layout_of_a_c_struct():
    found = [(name, offset, dtype.itemsize) for name, (dtype, offset) in Channel.dtype.fields.items()]
    assert found == [(name, getattr(CChannel, name).offset, ctypes.sizeof(kind)) for name, kind in CChannel._fields_]
    assert Channel.dtype.itemsize == ctypes.sizeof(CChannel)


def test_a_record_starts_with_the_given_values_and_else_the_declared_ones():
    channel = CChannel.from_buffer_copy(Channel(period=1e-4, mode=7, table=[[1, 2, 3], [4, 5, -6]]).tobytes())
    assert (channel.period, channel.mode, list(channel.table[1])) == (1e-4, 7, [4, 5, -6])
    assert (channel.enabled, channel.count, channel.gain, channel.steps) == (True, 0, 1.5, -1)
    assert (channel.low_pass.coefficient, list(channel.low_pass.output)) == (0.5, [1, 2, 3])


def test_records_and_copies_share_nothing():
    first = Channel(period=1e-4)
    copy = copy_of(first)
    first.low_pass.output[0], first.steps = 9, 9
    assert (first.low_pass.output[0], first.steps) == (9, 9)
    for other in (copy, Channel(period=1e-4)):
        assert (other.low_pass.output[0], other.steps) == (1, -1)


def test_a_misspelt_field_is_refused():
    with pytest.raises(ValueError, match="coeficient"):
        Filter(coeficient=1.0)
    with pytest.raises(AttributeError, match="outptu"):
        Filter().outptu = 1.0


def test_the_final_fields_are_the_parameters():
    assert (Channel.parameter_names, Filter.parameter_names) == (("period", "table"), ("coefficient",))


def test_the_links_frames_have_no_padding():
    assert SensorFrame.dtype.itemsize == struct.calcsize("<4sIQI18f") == 92
    assert CommandFrame.dtype.itemsize == struct.calcsize("<4sII5f") == 32
