"""The mailbox and the status, while another process writes them as fast as it can."""

import contextlib
import mmap
import multiprocessing

import numba
import numpy as np
import pytest

from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import Published, SharedMailbox
from support import wait_until

# The forked writer only runs compiled code, which takes no lock that another thread might have held.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

PATTERNS = 251  # every byte of a record is its version, modulo this


@pytest.fixture(params=[(SharedMailbox, "requests"), (Published, "status")], ids=["mailbox", "status"])
def buffer(request):
    area, name = request.param
    return np.frombuffer(mmap.mmap(-1, area.dtype.itemsize), area.dtype).view(np.recarray)[0][name]


@numba.njit
def write_records(buffer, record, its_bytes, count):
    for _ in range(count):
        its_bytes[:] = (buffer.version + 1) % PATTERNS
        double_buffer.write(buffer, record[0])


@numba.njit
def read_records(buffer, copy, its_bytes, count):
    """How many reads were whole, refused and torn."""
    whole = refused = torn = 0
    for _ in range(count):
        version = double_buffer.try_read(buffer, copy)
        is_whole = True
        for byte in its_bytes:
            is_whole &= byte == version % PATTERNS
        refused, whole, torn = refused + (version < 0), whole + is_whole, torn + (version >= 0 and not is_whole)
    return whole, refused, torn


def scratch(buffer):
    record = np.zeros(1, buffer.slots.dtype)
    return record, record.view(np.uint8)


@contextlib.contextmanager
def writing(buffer):
    """A process that is killed at the end, wherever it is."""
    write_records(buffer, *scratch(buffer), 1)  # compiles
    first = buffer.version
    writer = multiprocessing.get_context("fork").Process(target=write_records, args=(buffer, *scratch(buffer), 10**9))
    writer.start()
    try:
        wait_until(lambda: buffer.version > first, "the writer")
        yield
    finally:
        writer.kill()
        writer.join()


def assert_newest_is_whole(buffer):
    assert set(double_buffer.read(buffer).tobytes()) == {buffer.version % PATTERNS}


def test_a_torn_record_is_never_taken(buffer):
    totals = np.zeros(3, int)

    def has_met_the_writer_often():
        totals[:] += read_records(buffer, *scratch(buffer), 500_000)
        whole, refused, torn = totals
        assert torn == 0
        return whole > 2_000_000 and refused > 20

    read_records(buffer, *scratch(buffer), 0)  # compiles
    with writing(buffer):
        wait_until(has_met_the_writer_often, "reads during writes")


def test_a_writer_that_is_killed_at_any_moment_leaves_a_whole_record(buffer):
    for _ in range(20):
        with writing(buffer):
            pass
        assert_newest_is_whole(buffer)


def test_half_a_record_is_not_seen_and_the_next_writer_replaces_it(buffer):
    write_records(buffer, *scratch(buffer), 3)
    spare = buffer.slots[double_buffer.spare_slot(buffer) :][:1].view(np.uint8)
    spare[: len(spare) // 2] = 255
    assert_newest_is_whole(buffer)
    write_records(buffer, *scratch(buffer), 1)
    assert buffer.version == 4
    assert_newest_is_whole(buffer)
