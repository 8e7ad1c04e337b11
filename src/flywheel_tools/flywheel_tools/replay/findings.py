"""How one recomputed signal compares with its recording."""

from dataclasses import dataclass
from typing import Any

from flywheel_control.recording.message_fields import to_ns
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S

_MOST_UNCLAIMED = 20_000  # outputs for samples that the bag lacks


def keep_by_stamp(kept: dict[int, Any], message: Any) -> None:
    kept[to_ns(message.header.stamp)] = message
    if len(kept) > _MOST_UNCLAIMED:
        del kept[next(iter(kept))]


@dataclass
class Finding:
    unit: str  # of a difference
    compared: int = 0
    skipped: int = 0
    largest: float = 0.0
    first_difference: str | None = None
    at: float | None = None  # s, from the signal's first sample
    note: str = ""

    def count(self, differences: Array, compared: int = 1) -> None:
        self.compared += compared
        self.largest = max(self.largest, float(differences.max(initial=0)))

    def differs(self, elapsed_ns: int, what: str) -> None:
        if self.at is None or elapsed_ns < self.at * NS_PER_S:
            self.at, self.first_difference = int(elapsed_ns) / NS_PER_S, what

    def describe(self) -> str:
        if self.first_difference:
            return f"DIFFER, first at {self.at:.4f} s: {self.first_difference}. {self.note}".strip()
        if not self.compared:
            return f"NOT COMPARED: {self.note or 'none were recorded with all their inputs'}"
        skipped = f" {self.skipped} more lacked some of their inputs." * bool(self.skipped)
        return f"all {self.compared} agree, within {self.largest:.1g}{self.unit}.{skipped} {self.note}".strip()

    def as_json(self) -> dict[str, Any]:
        return {
            "compared": self.compared,
            "skipped": self.skipped,
            "largest_difference": self.largest,
            "first_difference_s": self.at,
            "first_difference": self.first_difference,
            "note": self.note,
        }
