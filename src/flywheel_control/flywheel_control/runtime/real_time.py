"""What Linux offers a real-time thread: priority, locked memory, a clock, and a mutex that survives its owner."""

import ctypes
import errno
import os
import resource
import time

from flywheel_control.compiled import c_function, compiled
from flywheel_control.records import Array

LOOP_PRIORITY = 80

_libc = ctypes.CDLL(None, use_errno=True)
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_PR_SET_TIMERSLACK = 29
_SYS_PIDFD_OPEN = 434
_MONOTONIC, _ABSOLUTE_TIME = time.CLOCK_MONOTONIC, 1
_OWNER_DIED = errno.EOWNERDEAD

_mutex_lock = c_function("pthread_mutex_lock", "intc", "uintp")
_mutex_consistent = c_function("pthread_mutex_consistent", "intc", "uintp")
_clock_gettime = c_function("clock_gettime", "intc", "intc", "uintp")
_clock_nanosleep = c_function("clock_nanosleep", "intc", "intc", "intc", "uintp", "uintp")


def raise_priority(priority: int) -> bool:
    """Give the calling thread real-time priority. False where that is not permitted."""
    _libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        return False
    return True


def lock_memory() -> bool:
    """Lock the pages in use, and every later mapping whole, such as a new thread's stack. False if not permitted.

    Nothing is locked under a finite limit, since reaching it would make a later allocation fail.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    # With a limit of 0, locking succeeds only for a process that the limit does not bind (CAP_IPC_LOCK).
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (hard if hard == resource.RLIM_INFINITY else 0, hard))
    # Two calls, since without MCL_ONFAULT the first would read in all of every library.
    locked = _libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT) == 0 and _libc.mlockall(_MCL_FUTURE) == 0
    if hard != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (soft, hard))
    return locked


def watch_process(pid: int) -> int:
    """A descriptor that becomes readable when the process ends. Conda's Python lacks `os.pidfd_open`."""
    if (descriptor := _libc.syscall(_SYS_PIDFD_OPEN, pid, 0)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def init_robust_mutex(mutex: Array) -> None:
    """Linux hands such a mutex on as its owner begins to die: well before it closes the owner's files."""
    attributes = ctypes.create_string_buffer(64)
    _libc.pthread_mutexattr_init(attributes)
    _libc.pthread_mutexattr_setpshared(attributes, 1)
    _libc.pthread_mutexattr_setrobust(attributes, 1)
    if error := _libc.pthread_mutex_init(ctypes.c_void_p(mutex.ctypes.data), attributes):
        raise OSError(error, os.strerror(error))


@compiled
def hold_until_thread_ends(mutex: Array) -> None:
    if _mutex_lock(mutex.ctypes.data) == _OWNER_DIED:
        _mutex_consistent(mutex.ctypes.data)


@compiled
def now_ns(scratch: Array) -> int:
    """The monotonic clock. `scratch` is two 64-bit integers."""
    _clock_gettime(_MONOTONIC, scratch.ctypes.data)
    return scratch[0] * 1_000_000_000 + scratch[1]


@compiled
def sleep_until(deadline_ns: int, scratch: Array) -> None:
    while now_ns(scratch) < deadline_ns:
        scratch[0], scratch[1] = divmod(deadline_ns, 1_000_000_000)
        _clock_nanosleep(_MONOTONIC, _ABSOLUTE_TIME, scratch.ctypes.data, 0)
