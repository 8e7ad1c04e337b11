"""The faults that the bearing loop counted during a run."""

from collections import Counter
from dataclasses import dataclass, field

from flywheel_control.core.faults import Fault, Faults, latched_text


@dataclass
class FaultLog:
    counts: Counter[str] = field(default_factory=Counter)
    latched: list[str] = field(default_factory=list)  # as `latched_text` names them

    def add(self, faults: Faults) -> None:
        """From a loop, once it has done its last step."""
        self._add({fault.label: int(faults.counts[fault]) for fault in Fault}, latched_text(faults))

    def add_diagnosis(self, report: dict[str, str]) -> None:
        """The same from bearing_controller's last report on /diagnostics."""
        counts = {fault.label: int(report.get(fault.label, 0)) for fault in Fault}
        self._add(counts, report.get("message", "").partition("; latched: ")[2])

    def describe(self) -> str:
        counted = ", ".join(f"{label} {count}" for label, count in self.counts.items()) or "none"
        return f"{counted}; latched: {', '.join(self.latched)}" if self.latched else counted

    def _add(self, counts: dict[str, int], latched: str) -> None:
        self.counts += Counter(counts)
        if latched and latched not in self.latched:
            self.latched.append(latched)
