"""A log of one JSON object a line, each on the disk before the next. A power cut can cost only the last line."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from flywheel_control.files.sync import sync


class EventLog:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._path, self._most_bytes = folder / "events.jsonl", most_bytes

    def add(self, event: str, **details: Any) -> None:
        line = json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event, **details})
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.exists() and self._path.stat().st_size > self._most_bytes / 2:
            self._path.replace(self._path.with_suffix(".old.jsonl"))
        with self._path.open("a+b") as file:
            size = file.tell()
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * is_torn + line.encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if size == 0:
            sync(self._path.parent)
