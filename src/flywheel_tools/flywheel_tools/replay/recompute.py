"""For a bag of our own: does today's software, with this rig and these models, still do what was recorded?"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flywheel_bringup.bag_metadata import IMU_TYPE
from flywheel_control.machine.rig import Rig
from flywheel_control.recording.message_fields import PEAKS_TOPIC, SAMPLED_SPEED_TOPIC
from flywheel_tools.recordings.bag import Bag, UnknownTypeError
from flywheel_tools.recordings.recording import Recording
from flywheel_tools.replay.current_check import COMMAND, INPUTS, STATE, CurrentCheck
from flywheel_tools.replay.findings import Finding
from flywheel_tools.replay.ingest_check import IngestCheck
from flywheel_tools.replay.scheduling_check import SchedulingCheck

_OURS = {"driving_mode": "DrivingMode", "bearing/gains": "BearingGains", INPUTS: "BearingInputs"}
_Readers = list[tuple[str, Callable[[Any], None]]]  # by topic


@dataclass(frozen=True)
class Comparison:
    findings: dict[str, Finding]
    top_speed: float | None  # rad/s, of the recorded rotor

    @property
    def agrees(self) -> bool | None:
        """None if nothing could be compared."""
        if any(finding.first_difference for finding in self.findings.values()):
            return False
        return any(finding.compared for finding in self.findings.values()) or None

    def rows(self) -> dict[str, str]:
        return {f"Recorded {name}": finding.describe() for name, finding in self.findings.items()}

    def as_json(self) -> dict[str, Any]:
        return {"agrees": self.agrees, **{name: finding.as_json() for name, finding in self.findings.items()}}


def recompute(recording: Recording, rig: Rig, models: Path) -> Comparison | None:
    """None for a recording that is not a bag of ours."""
    if (bag := recording.bag) is None:
        return None
    namespaces = {
        name.removesuffix(topic)
        for name, kind in bag.types.items()
        for topic, our_kind in _OURS.items()
        if name.endswith(f"/{topic}") and kind == f"flywheel_msgs/msg/{our_kind}"
    }
    if not namespaces:
        return None
    namespace = max(sorted(namespaces), key=lambda name: len(name) * recording.topic.startswith(name))
    scheduling = SchedulingCheck(rig, models, has_speeds=namespace + SAMPLED_SPEED_TOPIC in bag.types)
    ingest, currents = IngestCheck(recording.axes), CurrentCheck(rig)
    readers: _Readers = [
        (f"{namespace}imu/data", scheduling.add_imu),
        (namespace + SAMPLED_SPEED_TOPIC, scheduling.add_speed),
        (f"{namespace}driving_mode", scheduling.add_mode),
        (f"{namespace}bearing/gains", scheduling.add_gains),
    ]
    if recording.topic != f"{namespace}imu/data" and bag.types.get(recording.topic) == IMU_TYPE:
        readers += [(recording.topic, ingest.add_raw), (f"{namespace}imu/data", ingest.add_imu)]
    start = Bag(bag.start_path, recording.notices) if bag.start_path else bag  # which has the loop's first sample
    loop_topics = (STATE, COMMAND, INPUTS, PEAKS_TOPIC) if namespace + INPUTS in start.types else ()
    loop_readers: _Readers = [(namespace + topic, functools.partial(currents.add, topic)) for topic in loop_topics]
    findings = {
        "imu": ingest.samples,
        "modes": scheduling.modes,
        "gains": scheduling.gains,
        "currents": currents.currents,
    }
    try:
        if start is bag:
            _read(bag, readers + loop_readers)
        else:
            _read(bag, readers)
            _read(start, loop_readers)
    except UnknownTypeError:
        for finding in findings.values():
            finding.note = "the bag lacks our messages' definitions; make it with --record"
    ingest.finish()
    scheduling.finish()
    currents.finish(start.path if start is not bag else None)
    return Comparison(findings, scheduling.top_speed)


def _read(bag: Bag, readers: _Readers) -> None:
    for name, _, message in bag.messages({topic for topic, _ in readers}):
        for topic, read in readers:
            if topic == name:
                read(message)
