"""How a recording's disk budget is shared out."""

from dataclasses import dataclass

DEFAULT_BUDGET_MB = 10_000.0
BUDGET_RANGE_MB = (1.0, 250_000.0)  # more would take more files than a metadata.yaml may list
LARGEST_FILE = (
    500_000_000  # bytes. Foxglove refuses a file above 1 GB that lacks its index, as a killed recorder's does
)
START_FOLDER = "start"  # within a bag that has reached its budget: a bag of its first files

_SMALLEST_FILE = 100_000  # bytes, or the messages' definitions would take much of it


@dataclass(frozen=True)
class Budget:
    megabytes: float

    @property
    def file_bytes(self) -> float:
        """At which a file is closed."""
        return min(max(self.megabytes * 1e6 / 20, _SMALLEST_FILE), LARGEST_FILE)

    @property
    def closed_bytes(self) -> float:
        """For the closed files. The rest is for the open one, its index and the metadata."""
        return self.megabytes * 1e6 - 2 * self.file_bytes

    @property
    def start_bytes(self) -> float:
        """The files that begin within these are never deleted."""
        return self.megabytes * 1e6 / 5
