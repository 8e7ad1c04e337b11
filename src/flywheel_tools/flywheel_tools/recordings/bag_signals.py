"""What a bag of ours recorded of the rotor, as signals at the sample rate. Nothing here is worked out by a model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from flywheel_control.core.supervisor import State
from flywheel_control.link.frames import COMMAND_DTYPE, HOUSING_MOTION_VALID
from flywheel_control.recording.message_fields import PEAKS_TOPIC, command_frames, gains_array, sensor_frames, to_ns
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S, RPM
from flywheel_tools.recordings.bag import Bag, UnknownTypeError
from flywheel_tools.signals import names
from flywheel_tools.signals.table import by_name, held

_FRAMES, _COMMAND, _STATUS = ("rotor/state", PEAKS_TOPIC), "bearing/command", "bearing/status"
_PIECE = 50_000  # samples or statuses
_STATUS_DTYPE = np.dtype(
    [
        ("time_ns", np.int64),
        *((name, np.float32) for name in (names.ENERGY, names.LOSS, *names.GAINS)),
        (names.FALLBACK, bool),
        (names.FEEDFORWARD, np.uint8),
        (names.STATE, np.uint8),
        (names.LIFT_OFF, bool),
    ]
)


class _Piece(NamedTuple):
    frames: Array
    thinned: Array  # for each frame
    commands: Array
    statuses: Array


def rotor_namespace(bag: Bag | None, near: str = "") -> str | None:
    """Under which a bag holds readable sensor frames, if it does. Of several, that of the topic `near`."""
    if bag is None:
        return None
    topics = sorted(name for name, kind in bag.types.items() if kind == "flywheel_msgs/msg/RotorState")
    found = [topic.removesuffix(end) for topic in topics for end in _FRAMES if topic.endswith(end)]
    if (namespace := max(found, key=lambda name: len(name) * near.startswith(name), default=None)) is None:
        return None
    try:
        return namespace if next(bag.messages({namespace + topic for topic in _FRAMES}), None) else None
    except UnknownTypeError:
        return None


def recorded_signals(bag: Bag, namespace: str) -> Iterator[pd.DataFrame]:
    """In pieces. Time is the bench's, from its first frame in the bag. What was not recorded is NaN."""
    origin_ns, rows, thinned = None, 0, 0
    for piece in _with_neighbours(_pieces(bag, namespace)):
        if len(piece.frames):
            origin_ns = int(piece.frames["time_ns"][0]) if origin_ns is None else origin_ns
            rows, thinned = rows + len(piece.frames), thinned + int(piece.thinned.sum())
            yield _table(*piece, origin_ns)
    if thinned:
        bag.notice(
            f"The bag is compact. It holds {rows - thinned} of the loop's samples in whole stretches, and between them "
            f"only {thinned} at which a displacement or a current peaked. An export marks those as `{names.THINNED}`, "
            "and the recorded rotor's orbits and spectra leave them out. --record-all records every sample."
        )


def _pieces(bag: Bag, namespace: str) -> Iterator[_Piece]:
    """Frames, commands and statuses, as they arrived together."""
    frames: list[Array] = []
    thinned: list[bool] = []
    statuses: list[tuple[Any, ...]] = []
    commands = [np.zeros(0, COMMAND_DTYPE)]
    for topic, _, message in bag.messages({namespace + topic for topic in (*_FRAMES, _COMMAND, _STATUS)}):
        if frames and max(len(thinned), len(statuses)) >= _PIECE and topic.endswith(_FRAMES):
            yield _Piece(_joined(frames), np.array(thinned, bool), _joined(commands), np.array(statuses, _STATUS_DTYPE))
            frames, thinned, commands, statuses = [frames[0][:0]], [], commands[:1], []
        try:
            if topic.endswith(_FRAMES):
                frames.append(sensor_frames(message))
                thinned += [topic.endswith(PEAKS_TOPIC)] * len(frames[-1])
            elif topic.endswith(_COMMAND):
                commands.append(command_frames(message))
            else:
                statuses.append(_status(message))
        except ValueError:
            bag.notice(f"Skipped messages on {topic} whose arrays have the wrong lengths.")
    if frames:
        yield _Piece(_joined(frames), np.array(thinned, bool), _joined(commands), np.array(statuses, _STATUS_DTYPE))


def _with_neighbours(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """A frame's command and status may have arrived with the piece before its own, or with the one after."""
    before, piece = None, next(pieces, None)
    while piece:
        after = next(pieces, None)
        _, _, commands, statuses = zip(*(each for each in (before, piece, after) if each), strict=True)
        yield piece._replace(commands=np.concatenate(commands), statuses=np.concatenate(statuses))
        before, piece = piece, after


def _joined(blocks: list[Array]) -> Array:
    """np.concatenate would spend its time comparing the blocks' types."""
    return np.frombuffer(b"".join(block.tobytes() for block in blocks), blocks[0].dtype)


def _status(message: Any) -> tuple[Any, ...]:
    return (
        to_ns(message.header.stamp),
        getattr(message, "stored_energy", np.nan),  # which older bags lack
        message.loss,
        *gains_array(message.gains).ravel(),
        message.fallback,
        message.feedforward,
        message.state,
        message.state not in (State.LEVITATING, State.SPINNING_DOWN),
    )


def _table(frames: Array, thinned: Array, commands: Array, statuses: Array, origin_ns: int) -> pd.DataFrame:
    times = (frames["time_ns"].astype(np.int64) - origin_ns) / NS_PER_S
    sent = pd.DataFrame(by_name(names.COMMAND, commands["current"]), commands["sequence"].astype(np.int64))
    sent = sent[~sent.index.duplicated()].reindex(frames["sequence"].astype(np.int64))
    housing = np.hstack([frames["specific_force"], frames["angular_rate"]])
    housing[frames["flag_bits"] & HOUSING_MOTION_VALID == 0] = np.nan
    slow = {name: statuses[name] for name in statuses.dtype.names[1:]}  # type: ignore[index]
    return pd.DataFrame(
        {
            names.TIME: times,
            names.RECORDED: np.ones(len(times), bool),
            names.THINNED: thinned,
            **by_name(names.MEASURED, frames["displacement"]),
            **{name: sent[name].to_numpy() for name in names.COMMAND},
            **by_name(names.CURRENT, frames["current"]),
            names.SPEED: frames["speed"] / RPM,
            names.ANGLE: frames["angle"].copy(),
            **by_name(names.HOUSING_MOTION, housing),
            **held(times, (statuses["time_ns"] - origin_ns) / NS_PER_S, slow),
        },
        copy=False,
    )
