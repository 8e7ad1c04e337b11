from dataclasses import replace

import numpy as np
import torch

from flywheel_control.imu.resampling import resample
from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.inference.modes import Mode, Span
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_tools.training.classifier_examples import field_case, field_examples, paper_case, paper_examples
from flywheel_tools.training.classifier_recordings import learn_recordings
from flywheel_tools.training.labelled import LabelledRecording
from flywheel_tools.training.sa_bpnn import ModeNetwork
from support import RIG, driven


def test_no_two_sources_of_chance_share_a_stream(monkeypatch):
    states, default_rng = [], np.random.default_rng

    def noted(seed):
        states.append(default_rng(seed).bit_generator.state["state"]["state"])
        return default_rng(seed)

    monkeypatch.setattr(np.random, "default_rng", noted)
    for index in (0, 3):  # which once met the numbers of the streams
        for examples, case in ((paper_examples, paper_case), (field_examples, field_case)):
            examples(RIG, 0, index)
            case(RIG, 0, index, held_out=True)
    assert len(set(states)) == len(states) > 30


def rumble_strip(group, seed):
    """A motion that the simulator does not have, with a label that is wider than it."""
    stamps_ns, samples, _ = resample(*read_imu(driven(duration_s=12, roughness="B", seed=seed), RIG.imu))
    samples[1000:1400, 2] += 1.5 * np.sin(np.arange(400) * 0.6)
    speeds = np.full(len(samples), np.nan)
    return LabelledRecording(group, stamps_ns, samples, speeds, (Span(Mode.BUMP, 4.5, 7.5),), True, group)


def test_recordings_are_learnt_and_each_group_is_scored_without_its_own_labels():
    torch.manual_seed(0)
    plain = resample(*read_imu(driven(duration_s=30, roughness="B"), RIG.imu))
    features = torch.from_numpy(FeatureStream().add(*plain[:2]).values)
    network = ModeNetwork(features)
    network.spread[:] = 0.1
    odd_one = replace(rumble_strip("van", 3), spans=(Span(Mode.TURN, 4.5, 7.5),), held_out=True)
    recordings = [rumble_strip("car", 1), rumble_strip("bus", 2), odd_one]
    _, scores = learn_recordings(network, features, torch.zeros(len(features), dtype=torch.long), recordings, 200)
    assert {group: score["named"] for group, score in scores["left_out_by_group"].items()} == {
        "bus": 1,
        "car": 1,
        "van": 0,
    }
    assert scores["learnt_groups"] == ["bus", "car"] and scores["left_out"]["false_events"] == 0
    assert (scores["shipped"]["events"], scores["shipped"]["named"]) == (3, 0)
