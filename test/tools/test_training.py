import math

import numpy as np
import pytest
import torch

from flywheel_control.inference.modes import Mode
from flywheel_control.inference.network import Network
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.rig import load_rig
from flywheel_tools.training.classifier_score import ClassifierScore, true_modes_at
from flywheel_tools.training.random_drives import Driver
from flywheel_tools.training.sa_bpnn import fit_mode_network, metropolis_accepts
from flywheel_tools.tuning.gain_sweep import TOP
from recordings import write_csv
from support import LONG_RIG, changed_rig, driven, flywheel, in_process, write_yaml


def test_held_out_drives_have_speeds_and_sizes_that_training_has_not():
    def stripes(held_out):
        driver = Driver(np.random.default_rng(0), 2.6, 2, held_out=held_out)
        return {int(20 * math.log(driver._draw(1, math.e))) for _ in range(500)}

    assert stripes(True).isdisjoint(stripes(False))
    assert stripes(True) | stripes(False) == set(range(20))


def test_the_score_counts_late_missed_and_flickering_detections():
    drive = driven({"type": "turn", "at_s": 1, "duration_s": 3, "radius_m": 10})
    times = np.arange(300) * 0.02
    truth = true_modes_at(drive, times)

    def score(detected):
        result = ClassifierScore()
        result.add(drive, times, detected)
        return result.summary()["named_in_time"], result.false_events

    assert score(truth) == (1, 0)
    assert score(np.roll(truth, 20)) == (0, 0)
    assert score(np.where(truth, Mode.RAMP, 0)) == (0, 1)
    assert score(np.where(np.abs(times - 2.5) < 0.1, 0, truth)) == (1, 1)


def test_the_metropolis_rule():
    chances = np.linspace(0, 1, 1000, endpoint=False)
    assert all(metropolis_accepts(-1e-9, 1e-9, chance) for chance in chances)
    assert np.mean([metropolis_accepts(2, 4, chance) for chance in chances]) == pytest.approx(math.exp(-0.5), abs=2e-3)


def test_annealing_learns_and_is_seeded():
    features = torch.randn(2000, 12, generator=torch.Generator().manual_seed(0))
    modes = features[:, :5].argmax(1)
    first, again, other = (
        fit_mode_network(features, modes, 300, seed, anneal=True).logits(features) for seed in (1, 1, 2)
    )
    assert (first.argmax(1) == modes).float().mean() > 0.9
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.slow
def test_train_makes_both_networks_for_the_long_rig_explains_a_miss_and_keeps_them_from_being_overwritten(
    tmp_path, small_suite, monkeypatch
):
    monkeypatch.setattr("flywheel_tools.tuning.frontier._GRID", np.array([0, 72, TOP]))
    rig = changed_rig(LONG_RIG, imu={"offset_target_m": 3e-6}, housing_sensors=None)
    write_yaml(tmp_path / "rig.yaml", rig.model_dump())
    for name in ("a.csv", "b.csv"):
        write_csv(tmp_path / name)
    (tmp_path / "labels.csv").write_text("file,mode,start_s,end_s\na.csv,bump,3,4\nb.csv,cruise\nb.csv,bump,3,4\n")
    own = ("--data", tmp_path, "--hold-out", "b.csv", "--credit", "our fleet")
    scores = in_process("train", "--rig", tmp_path / "rig.yaml", "--effort", 0.01, "--out", tmp_path / "models", *own)
    recordings = scores["classifier"]["recordings"]
    assert (recordings["learnt_groups"], recordings["shipped_held_out"]["named"]) == (["a.csv"], 1)
    assert Network(tmp_path / "models/classifier.onnx", "classifier").metadata["data"] == "our fleet"
    assert scores["status"] == 1
    assert scores["classifier"]["annealed"]["window_accuracy"] > 0.7
    by_source = scores["paper_suite_by_source"]
    assert by_source["imu"]["peak_offset_um"] < 40 and by_source["none"]["touchdowns"] == 0
    assert "sensor noise" in by_source["imu"]["why"]
    assert GainScheduler(tmp_path / "models").mismatch(load_rig(tmp_path / "rig.yaml")) is None

    again = flywheel("train", folder=tmp_path)
    assert again.returncode == 2
    assert "--overwrite" in again.stderr
