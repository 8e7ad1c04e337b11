"""The shipped models, and the code around them."""

from pathlib import Path

import numpy as np
import pytest

from flywheel_control.files.config import InputError
from flywheel_control.imu.resampling import resample
from flywheel_control.inference.classifier import Debouncer, ModeClassifier
from flywheel_control.inference.live_scheduler import LiveScheduler
from flywheel_control.inference.modes import Mode
from flywheel_control.inference.network import SHIPPED_MODELS, Network
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_tools.offline.paper_suite import paper_suite
from flywheel_tools.training.classifier_score import ClassifierScore
from flywheel_tools.training.random_drives import random_drive
from support import LONG_RIG, RIG, driven

BUMP = driven({"type": "bump", "at_s": 2, "height_m": 0.07}, duration_s=4, roughness="B")
STAMPS_NS, SAMPLES, _ = resample(*read_imu(BUMP, RIG.imu))


def classify(drives):
    classifier, score = ModeClassifier(SHIPPED_MODELS), ClassifierScore()
    for drive in drives:
        stamps_ns, modes, *_ = classifier.run(*resample(*read_imu(drive, RIG.imu))[:2])
        score.add(drive, stamps_ns * 1e-9, modes)
    return score.summary()


def test_the_classifier_names_every_held_out_event_and_99_percent_in_time():
    score = classify(random_drive(RIG, (99, index), 60, 0, held_out=True).drive for index in range(20))
    assert score["named_at_all"] == score["events"] > 100 and score["named_in_time"] >= 0.99 * score["events"]
    assert score["false_events_per_minute"] <= 1


def test_the_classifier_names_every_event_of_the_paper_suite_in_time():
    score = classify(case.drive(RIG) for case in paper_suite(RIG))
    assert score["named_in_time"] == score["events"] >= 90
    assert score["false_events_per_minute"] <= 1


def test_sample_by_sample_the_classifier_gives_its_batch_answers_also_after_time_runs_backwards():
    classifier = ModeClassifier(SHIPPED_MODELS)
    expected = classifier.run(STAMPS_NS, SAMPLES)[1]
    assert Mode.BUMP in expected
    for _ in range(2):
        answers = [classifier.add(*sample) for sample in zip(STAMPS_NS[:, None], SAMPLES[:, None], strict=True)]
        assert [mode for answer in answers for mode in answer.modes] == expected.tolist()


def test_sample_by_sample_the_scheduler_gives_its_batch_answers_and_stiffens_for_a_bump():
    scheduler = GainScheduler(SHIPPED_MODELS)
    expected = scheduler.run(STAMPS_NS, SAMPLES, np.zeros(len(SAMPLES), int), np.full(len(SAMPLES), 300.0))[1]
    singly = zip(STAMPS_NS[:, None], SAMPLES[:, None], strict=True)
    answers = [scheduler.add(*sample, np.array([0]), np.array([300.0]))[1] for sample in singly]
    assert np.concatenate(answers) == pytest.approx(expected, rel=1e-4)
    assert expected[200:210, 0, 1, 0].max() > 1.5 * expected[190, 0, 1, 0]


@pytest.mark.parametrize("models", [SHIPPED_MODELS, Path(__file__).parents[2] / "releases/0.4.0/models"])
def test_the_live_scheduler_agrees_over_a_lost_sample_a_gap_a_frozen_imu_and_a_rewind(models):
    batch, live, samples = GainScheduler(models), LiveScheduler(models), SAMPLES.copy()
    samples[380:430] = samples[380]
    requests = 0
    for run in (slice(0, 101), slice(102, 200), slice(301, 500), slice(390, 450)):
        count = len(stamps_ns := STAMPS_NS[run])
        inputs = np.arange(count) % len(Mode), np.linspace(0, 900, count), np.resize([np.nan, 0, 9.0], count)
        due, expected = batch.add(stamps_ns, samples[run], *inputs)
        ours = {
            index: live.request(*(column[index] for column in inputs))
            for index, stamp_ns in enumerate(stamps_ns.tolist())
            if live.take(stamp_ns, samples[run][index])
        }
        assert list(ours) == due.tolist() and live.unbroken == batch.window.unbroken
        assert np.ravel(list(ours.values())) == pytest.approx(expected.ravel(), rel=1e-4)
        requests += len(ours)
    assert 150 < requests < 200


def test_the_debouncer_lets_no_flicker_through():
    noisy = [0] * 20 + [1, 0, 2, 0, 3, 4] * 5 + [0] * 20 + [2] * 10 + [2, 2, 0, 0, 2, 1] * 10 + [0] * 20
    modes = Debouncer().add_all(np.eye(5)[noisy])
    assert modes[np.flatnonzero(np.diff(modes)) + 1].tolist() == [Mode.TURN, Mode.CRUISE]


def test_a_ramp_lasts_a_second_unless_a_braking_takes_over_and_a_doubtful_jolt_is_no_bump():
    assert (Debouncer().add_all(np.eye(5)[[3] * 4 + [0] * 100]) == Mode.RAMP).sum() == 50
    assert Debouncer().add_all(np.eye(5)[[3] * 20 + [4] * 2])[-1] == Mode.BRAKE
    doubtful = np.tile([0.15, 0.85, 0, 0, 0], (20, 1))
    assert Mode.BUMP not in Debouncer().add_all(doubtful[:6]) and Mode.BUMP in Debouncer().add_all(doubtful)


def test_the_scheduler_knows_its_rig():
    scheduler = GainScheduler(SHIPPED_MODELS)
    assert scheduler.mismatch(RIG) is None
    assert "fallback gains" in scheduler.mismatch(LONG_RIG)


def test_a_wrong_model_file_is_named(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    for path, message in (
        (tmp_path / "text.onnx", "not an ONNX model"),
        (tmp_path / "absent.onnx", "No such file"),
        (SHIPPED_MODELS / "classifier.onnx", "expected a scheduler model"),
    ):
        with pytest.raises(InputError, match=message):
            Network(path, "scheduler")
