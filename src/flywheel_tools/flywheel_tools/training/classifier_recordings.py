"""Teaching a classifier the user's labelled recordings, and scoring it on groups that it has not learnt from."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from flywheel_control.imu.resampling import unbroken_runs
from flywheel_control.inference.classifier import CLASSIFIER_FILE, Debouncer
from flywheel_control.inference.mode_features import CLASSIFIER_PERIOD_NS, FeatureStream
from flywheel_control.inference.modes import Mode, Span, spans
from flywheel_control.inference.network import SHIPPED_MODELS, Network
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_tools.training.classifier_score import DEADLINE
from flywheel_tools.training.labelled import UNLABELLED, LabelledRecording
from flywheel_tools.training.networks import descend
from flywheel_tools.training.sa_bpnn import ModeNetwork

_SIMULATED_BATCH, _RECORDED_BATCH = 448, 64
_PEAK_LEARNING_RATE = 1e-3
_MOST_FOLDS = 5
_SETTLING_TIME = 1.0  # s after an event, in which the body may still show it


@dataclass(frozen=True)
class _Windows:
    recording: LabelledRecording
    times: Array
    features: Tensor
    modes: Array

    def within(self, span: Span, after: float = 0.0) -> Array:
        return (self.times >= span.start) & (self.times <= span.end + after)

    @property
    def events(self) -> list[Span]:
        return [span for span in self.recording.spans if span.mode != Mode.CRUISE and self.within(span).any()]


def learn_recordings(
    simulated: ModeNetwork, features: Tensor, modes: Tensor, recordings: Sequence[LabelledRecording], steps: int
) -> tuple[ModeNetwork, dict[str, Any]]:
    """Train the network further on the recordings, mixed with the simulated windows that it came from.

    Each group is scored by a network that learnt from other groups only, and by the shipped one.
    """
    windows = [_windows(recording) for recording in recordings if len(recording.stamps_ns)]
    learnt = [each for each in windows if not each.recording.held_out]

    def taught(lessons: list[_Windows]) -> ModeNetwork:
        return _taught(simulated, features, modes, lessons, steps)

    def shipped(windows: Tensor) -> Tensor:
        return torch.from_numpy(shipped_network(features=windows.numpy()))

    network, shipped_network = taught(learnt), Network(SHIPPED_MODELS / CLASSIFIER_FILE, "classifier")
    scored = [(network, each) for each in windows if each.recording.held_out]
    groups = sorted({each.recording.group for each in learnt})
    for fold in range(min(len(groups), _MOST_FOLDS) if len(groups) > 1 else 0):
        left_out = groups[fold::_MOST_FOLDS]
        without = taught([each for each in learnt if each.recording.group not in left_out])
        scored += [(without, each) for each in learnt if each.recording.group in left_out]
    return network, {
        "learnt_groups": groups,
        "left_out": _score(scored),
        "shipped": _score([(shipped, each) for _, each in scored]),
        "held_out": _score([pair for pair in scored if pair[1].recording.held_out]),
        "shipped_held_out": _score([(shipped, each) for _, each in scored if each.recording.held_out]),
        "left_out_by_group": {
            group: _score([pair for pair in scored if pair[1].recording.group == group])
            for group in sorted({each.recording.group for _, each in scored})
        },
    }


def _windows(recording: LabelledRecording) -> _Windows:
    stream, series = FeatureStream(), (recording.stamps_ns, recording.samples, recording.speeds)
    runs = [stream.add(*(each[run] for each in series)) for run in unbroken_runs(recording.stamps_ns)]
    due_ns, features, _ = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    return _Windows(recording, due_ns / NS_PER_S, torch.from_numpy(features), recording.modes_at(due_ns))


def _to_learn(network: ModeNetwork, windows: _Windows) -> Array:
    """A label is often wider than its event. So only that half of it counts which most resembles the mode."""
    kept, resemblance = windows.modes == Mode.CRUISE, network.logits(windows.features).log_softmax(-1).detach().numpy()
    for event in windows.events:
        kept &= ~windows.within(event, _SETTLING_TIME)
    for event in windows.events:
        if (own := windows.within(event) & (windows.modes == event.mode)).any():
            kept |= own & (resemblance[:, event.mode] >= np.median(resemblance[own, event.mode]))
    return np.flatnonzero(kept)


def _taught(
    simulated: ModeNetwork, features: Tensor, modes: Tensor, lessons: list[_Windows], steps: int
) -> ModeNetwork:
    chosen = [(each, _to_learn(simulated, each)) for each in lessons]
    if not any(len(rows) for _, rows in chosen):
        return simulated
    recorded = torch.cat([each.features[rows] for each, rows in chosen])
    recorded_modes = torch.from_numpy(np.concatenate([each.modes[rows] for each, rows in chosen]))
    network = copy.deepcopy(simulated)

    def batch_loss() -> Tensor:
        old, new = torch.randint(len(modes), (_SIMULATED_BATCH,)), torch.randint(len(recorded), (_RECORDED_BATCH,))
        logits = network.logits(torch.cat([features[old], recorded[new]]))
        return nn.functional.cross_entropy(logits, torch.cat([modes[old], recorded_modes[new]]))

    descend(network, batch_loss, steps, _PEAK_LEARNING_RATE, "Learning from the recordings")
    return network


def _score(scored: Sequence[tuple[Callable[[Tensor], Tensor], _Windows]]) -> dict[str, Any]:
    """A detection is false if it lies in time that is labelled cruise, and touches no event's label."""
    events, named, false_events, cruise_time = Counter[str](), Counter[str](), 0, 0.0
    for network, windows in scored:
        detected = Debouncer().add_all(network(windows.features).detach().numpy())
        is_event = (windows.modes != Mode.CRUISE) & (windows.modes != UNLABELLED)
        for event in windows.events:
            events[event.mode.label] += 1
            named[event.mode.label] += int(event.mode in detected[windows.within(event, DEADLINE)])
            is_event |= windows.within(event, DEADLINE)
        for found in spans(windows.times, detected, np.inf):
            during = windows.within(found)
            if found.mode != Mode.CRUISE and Mode.CRUISE in windows.modes[during] and not is_event[during].any():
                false_events += 1
        cruise_time += np.count_nonzero(windows.modes == Mode.CRUISE) * CLASSIFIER_PERIOD_NS / NS_PER_S
    return {
        "events": events.total(),
        "named": named.total(),
        "by_mode": {mode: {"events": count, "named": named[mode]} for mode, count in events.items()},
        "false_events": false_events,
        "cruise_minutes": round(float(cruise_time) / 60, 2),
    }
