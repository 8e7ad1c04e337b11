"""What the planner tells the launcher to run."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Process:
    name: str
    command: list[str]
    parameters: dict[str, Any] | None = None  # None unless it is one of our nodes
    remappings: dict[str, str] = field(default_factory=dict)
    starts_after: str = ""  # the process that must have ended well first
    ends_graph: bool = False


@dataclass(frozen=True)
class LoopAccess:
    """How to stop a bench's loop without our libraries."""

    memory: str  # the file
    stop_flag: int  # the position of that byte, from the file's end
    ticket: str  # a file that asks for lift-off
    landing: list[str]  # the command that sees a stop through


@dataclass(frozen=True)
class Plan:
    namespace: str
    processes: list[Process]
    environment: dict[str, str]
    prefix: list[str]  # of every command
    loop: LoopAccess | None = None  # a simulated loop needs no stop
    restart_pause: float | None = None  # s; None if a process that ends is not restarted
    notices: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        data = json.loads(text)
        processes = [Process(**each) for each in data["processes"]]
        return cls(**data | {"processes": processes, "loop": data["loop"] and LoopAccess(**data["loop"])})


# The first byte of the planner's reply. The plan or the reason follows.
ACCEPTED, REFUSED = b"+", b"-"
