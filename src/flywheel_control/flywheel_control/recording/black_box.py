"""Logs what happens to the rotor, and keeps the full-rate seconds around each fault, within a disk budget."""

import contextlib
import math
import re
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.core.faults import Fault, labels, latched_channels
from flywheel_control.core.supervisor import State
from flywheel_control.link.frames import SPIN_PERMIT
from flywheel_control.recording.event_log import EventLog
from flywheel_control.records import Array
from flywheel_control.runtime.layout import RING_SAMPLES
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_control.units import RPM

BEFORE, AFTER = 2.0, 1.0  # s around a fault

_LOG_FRACTION = 0.1  # of the budget
_BYTES_PER_SAMPLE = 140  # in a bag, at the most
_COUNTS_PERIOD = 1.0  # s between log lines on passing faults
_PASSING_PERIOD = 60.0  # s between bags of passing faults
# Any machine that is not real-time has these now and then. They are logged, and kept only when many come at once.
_ROUTINE = (Fault.LOST_FRAME, Fault.LATE_FRAME, Fault.BACKUP_IN_CHARGE)
_ROUTINE_TIME = 2e-3  # s of frames
_BAG_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-(passing|latched)-\w+")


class BlackBox:
    def __init__(
        self, memory: LoopMemory, folder: Path, budget: int, period: float, write_bag: Callable[[Path, Array], None]
    ) -> None:
        self._memory, self._folder, self._write_bag, self._period = memory, folder, write_bag, period
        self._log, self._bag_budget = EventLog(folder, round(_LOG_FRACTION * budget)), (1 - _LOG_FRACTION) * budget
        self._before, self._after = (
            min(round(BEFORE / period), RING_SAMPLES // 2),
            min(round(AFTER / period), RING_SAMPLES // 4),
        )
        self._read = 0  # all that the ring still holds: what happened while this process was starting counts too
        self._last = (State.LANDED.value, False, 0)
        self._counts = np.zeros(len(Fault), np.int64)
        self._logged_counts = self._counts
        self._counts_at = self._passing_at = -math.inf
        self._due: list[tuple[int, str]] = []  # the sample of a fault, and its bag's name
        self._stopping = False
        self.unwritten = 0
        self._note("started", loop_pid=int(memory.published.loop_pid), real_time=bool(memory.published.real_time))

    def poll(self) -> None:
        end = self._memory.written
        samples = self._memory.samples(self._read, end)
        self._read = end
        if self._memory.mailbox.stop and not self._stopping:
            self._stopping = True
            self._note("stop requested")
        self._note_changes(samples, end - len(samples))
        self._note_counts(end)
        while self._due and self._due[0][0] + self._after <= end:
            self._save(*self._due.pop(0))

    def close(self) -> None:
        self._counts_at = -math.inf
        self.poll()
        for due in self._due:
            self._save(*due)
        self._note("loop ended" if self._memory.mailbox.quit else "loop died")

    def _note_changes(self, samples: Array, first: int) -> None:
        permits = samples["command"]["flag_bits"] & SPIN_PERMIT > 0
        rows = np.concatenate([[self._last], np.stack([samples["state"], permits, samples["latched_faults"]], axis=1)])
        for index in np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)):
            (state, permit, latched), sample = rows[index + 1].tolist(), samples[index]
            new_faults = labels(latched & ~int(rows[index, 2]))
            self._note(
                "fault" if new_faults else "state",
                bench_time_ns=int(sample["frame"]["time_ns"]),
                state=State(state).label,
                spin_permit=bool(permit),
                speed_rpm=round(min(float(sample["speed"]) / RPM, 1e9)),
                faults=labels(latched),
                **({"channels": latched_channels(self._memory.status().faults)} if new_faults else {}),
            )
            if new_faults:  # its bag covers a passing fault's, whose writing might outlast the ring
                self._due = [due for due in self._due if "-latched-" in due[1]]
                self._keep(first + int(index), f"latched-{new_faults[0]}")
        self._last = tuple(rows[-1])

    def _note_counts(self, sample: int) -> None:
        counts, time = self._memory.status().faults.counts.astype(np.int64), sample * self._period
        new, self._counts = counts - self._counts, counts
        notable = [fault for fault in Fault if new[fault] > (_ROUTINE_TIME / self._period if fault in _ROUTINE else 0)]
        if notable and not self._due and (Fault.TOUCHDOWN in notable or time >= self._passing_at + _PASSING_PERIOD):
            self._passing_at = time
            self._keep(sample, f"passing-{notable[-1].label}")
        unlogged = counts - self._logged_counts
        if unlogged.any() and time >= self._counts_at + _COUNTS_PERIOD:
            self._counts_at, self._logged_counts = time, counts
            self._note("counted", **{fault.label: int(unlogged[fault]) for fault in Fault if unlogged[fault]})

    def _keep(self, sample: int, reason: str) -> None:
        self._due.append((sample, f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{reason}"))

    def _save(self, sample: int, name: str) -> None:
        samples = self._memory.samples(sample - self._before, min(sample + self._after, self._memory.written))
        if not len(samples):
            return
        try:
            if not self._make_room(len(samples) * _BYTES_PER_SAMPLE, for_latched="-latched-" in name):
                self._note("bag not saved", bag=name, reason="over the disk budget")
                return
            self._write_bag(self._folder / name, samples)
            self._note("bag saved", bag=name)
        except OSError as error:
            shutil.rmtree(self._folder / name, ignore_errors=True)
            self._note("bag not saved", bag=name, reason=error.strerror)

    def _make_room(self, needed: int, *, for_latched: bool) -> bool:
        """Delete our own oldest bags, those of passing faults first. A passing fault never displaces a latched one."""
        bags = sorted(path for path in self._folder.glob("*") if _BAG_NAME.fullmatch(path.name))
        sizes = {bag: sum(file.stat().st_size for file in bag.iterdir()) for bag in bags}
        spare = [bag for bag in bags if "-passing-" in bag.name]
        spare += [bag for bag in bags if for_latched and bag not in spare]
        if sum(size for bag, size in sizes.items() if bag not in spare) + needed > self._bag_budget:
            return False
        while sum(sizes.values()) + needed > self._bag_budget:
            shutil.rmtree(spare[0])
            del sizes[spare.pop(0)]
        return True

    def _note(self, event: str, **details: Any) -> None:
        """On a full disk the line is lost, and the next that fits says how many were."""
        self.unwritten += 1
        with contextlib.suppress(OSError):
            self._log.add(event, **details, **({"lines_lost": self.unwritten - 1} if self.unwritten > 1 else {}))
            self.unwritten = 0
