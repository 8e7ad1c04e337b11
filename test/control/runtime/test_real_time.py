import os
import subprocess
import sys

import pytest

# Prints whether memory is reported as locked, and the kB that are locked before and while a new thread lives.
TRIAL = """
import re, threading
from flywheel_control.runtime.real_time import lock_memory
def locked_kb():
    print(re.search(r"Locked: *(\\d+)", open("/proc/self/smaps_rollup").read())[1])
print(int(lock_memory()))
locked_kb()
threading.stack_size(4 << 20)
thread = threading.Thread(target=locked_kb)
thread.start()
thread.join()
bytearray(50_000_000)
"""


def trial(*prefix):
    return [int(line) for line in subprocess.check_output([*prefix, sys.executable, "-c", TRIAL], text=True).split()]


def test_locked_memory_includes_the_whole_stack_of_a_later_thread():
    locked, before, after = trial()
    if not locked:
        pytest.skip("locking memory is not permitted here")
    assert before > 0 and after - before >= 4000


def test_a_finite_limit_is_reported_and_fails_no_allocation():
    as_root = ["setpriv", "--bounding-set=-ipc_lock"] * (os.geteuid() == 0)
    assert trial("prlimit", "--memlock=65536", *as_root) == [0, 0, 0]
