"""Missing is not calm: what a replay cannot judge, and what its report shows."""

import numpy as np
import pytest
from ruamel.yaml import YAML

from flywheel_control.core.faults import Fault, Faults, latch
from flywheel_control.imu.resampling import AT_REST
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.modes import Mode, Span
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_sim.plant.trace import new_trace
from flywheel_tools.recordings.coverage import Coverage
from flywheel_tools.recordings.recording import ReadOptions, Recording
from flywheel_tools.replay.stretches import Ingestion
from flywheel_tools.reports.summary import Summary
from recordings import DRIVE, SAMPLES, STAMPS_NS, TIMES, events, replay, write_bag, write_csv

ROWS, ALL = np.arange(len(TIMES)), slice(None)


def changed(rows, columns, value=None):
    samples = SAMPLES.copy()
    samples[rows, columns] = samples[rows, columns][0] if value is None else value
    return TIMES, samples


def kept(rows):
    return TIMES[rows], SAMPLES[rows]


def quantised(step):
    return TIMES, np.round(SAMPLES / (steps := np.repeat([step, step / 20], 3))) * steps


def standing():
    """A gyroscope with a dead band, as the vehicle stops."""
    samples = SAMPLES.copy()
    samples[800:] = AT_REST + np.random.default_rng(0).normal(size=(400, 6)) * np.repeat([0.005, 0], 3)
    return TIMES, samples


TRAPEZOID = np.interp(TIMES, [1, 2, 4, 5], [0, 1, 1, 0])
RAIL = np.sort(SAMPLES[:, 2])[-20]
CASES = {
    "healthy": (kept(ALL), 0),
    "slow": (kept(ROWS % 20 == 0), 0),
    "jittery": ((TIMES + np.random.default_rng(0).uniform(-0.002, 0.002, len(TIMES)), SAMPLES), 0),
    "coarse": (quantised(0.3), 0),
    "sampled and held": ((TIMES, SAMPLES[ROWS // 10 * 10]), 0),
    "standing": (standing(), 0),
    "noiseless": ((TIMES, AT_REST + np.outer(TRAPEZOID, [0, 3, 0, 0, 0, 0.3])), 0),
    "noiseless burst": ((TIMES, AT_REST + np.outer(np.sin(ROWS) * (abs(ROWS - 600) < 99), [0, 0, 1, 0, 0, 0])), 0),
    "simulated truth": ((DRIVE.time, DRIVE.motion), 0),
    "short dropouts": (kept(ROWS % 100 < 96), 0.22),
    "long dropout": (kept((ROWS < 200) | (ROWS >= 400)), 1),
    "empty values": (changed(slice(200, 230), 1, np.nan), 0.15),
    "empty at the start": (changed(slice(100), 2, np.nan), 0.5),
    "frozen": (changed(slice(400, None), ALL), 4),
    "frozen at the start": (changed(slice(200), ALL), 1),
    "briefly frozen": (changed(slice(400, 415), ALL), 0.075),
    "frozen axis": (changed(slice(200, 400), 1), 1),
    "gyroscope dies": (changed(slice(400, None), slice(3, 6), 0), 4),
    "gyroscope wakes late": (changed(slice(400), slice(3, 6), 0), 2),
    "zero acceleration": (changed(slice(300, 303), slice(3), 0), 0.015),
    "zero on one axis": (changed(slice(300, 301), 2, 0), 0.005),
    "clipped": ((TIMES, np.minimum(SAMPLES, RAIL)), 0.1),
    "falling rate": (kept((ROWS < 400) | (ROWS % 10 == 9)), 4),
}


@pytest.mark.parametrize("case", CASES)
def test_time_without_usable_data_is_measured_and_adds_no_mode(tmp_path, case):
    (times, samples), expected = CASES[case]
    recording = Recording(write_csv(tmp_path / "drive.csv", times=times, samples=samples), ReadOptions())
    ingestion = Ingestion(recording, ModeClassifier(SHIPPED_MODELS))
    stretches = list(ingestion.stretches())
    unjudged = sum(np.diff(stretch.unjudged).sum() for stretch in stretches) + ingestion.tail
    assert unjudged == pytest.approx(expected, rel=0.03, abs=0.002)
    assert stretches[-1].modes[-1].end + ingestion.tail == pytest.approx(times[-1] - times[0], abs=0.01)
    if expected:
        found = {(span.mode, 3 < span.start < 4.5) for stretch in stretches for span in stretch.modes if span.mode}
        assert found <= {(Mode.BUMP, True)}


def test_a_frozen_channel_is_followed_through_any_number_of_blocks():
    samples = np.tile(SAMPLES, (10, 1))
    samples[1995:9000, 4] = samples[1995, 4]
    stamps_ns = STAMPS_NS[0] * np.arange(1, len(samples) + 1)
    blocks = zip(np.split(stamps_ns, 12), np.split(samples, 12), np.split(np.nan * stamps_ns, 12), strict=True)
    usable = np.concatenate([block[0] for block in Coverage().usable(blocks)])
    assert usable.tolist() == [*stamps_ns[:1995], *stamps_ns[9000:]]


def test_a_drive_that_is_too_little_judged_fails_and_is_shaded(tmp_path):
    result = replay(write_csv(tmp_path / "drive.csv", samples=changed(slice(400, None), 0, 8)[1]))
    assert (result["status"], events(result), result["faults"]) == (1, [], {}) and result["peak_offset_um"] < 2
    assert (result["unjudged_s"], result["duration_s"]) == pytest.approx((4, 6), abs=0.02)
    report = (tmp_path / "r.html").read_text()
    assert "Judged: 2.0 of 6.0 s" in report and '"name":"unjudged"' in report


def test_a_bag_with_bunches_and_a_stepped_clock_gives_the_verdict_of_the_clean_one(tmp_path):
    stamps_ns = STAMPS_NS[ROWS // 4 * 4] + ROWS % 4 * 50_000 + (ROWS >= 600) * 3600 * 10**9
    clean, damaged = replay(write_bag(tmp_path / "a")), replay(write_bag(tmp_path / "b", stamps_ns=stamps_ns))
    assert (damaged["status"], damaged["unjudged_s"], events(damaged)) == (0, 0, ["bump"])
    for key in ("peak_offset_um", "duration_s", "sample_rate_hz"):
        assert damaged[key] == pytest.approx(clean[key], rel=0.1)


def test_an_event_that_is_named_late_keeps_its_peak():
    summary, rows = Summary(1e-4), new_trace(3.0)
    rows["offset"][380] = 42e-6
    summary.add_modes([Span(Mode.CRUISE, 0, 2)])
    summary.add_trace(0, rows[:400])
    summary.add_modes([Span(Mode.CRUISE, 2, 2.1), Span(Mode.BUMP, 2.1, 3)])
    summary.add_trace(2, rows[400:])
    assert summary.event_table()[1] == ["bump", "2.10", "3.00", "42.0"]


def test_a_latched_fault_fails_a_run_and_is_named_with_its_channel():
    faults, offline, live = Faults(), Summary(1e-4), Summary(1e-4)
    latch(faults, Fault.AMPLIFIER, 1)
    offline.faults.add(faults)
    live.faults.add_diagnosis({"message": "landing; latched: amplifier (upper x)", "amplifier": "1", "spike": "0"})
    for summary in (offline, live):
        assert not summary.passes and summary.verdict.endswith("but the loop latched amplifier (upper x)")
        assert summary.as_json()["faults"] == {"amplifier": 1}


def test_an_imu_that_falls_silent_before_its_bag_ends_leaves_the_rest_unjudged(tmp_path):
    metadata = write_bag(tmp_path / "bag") / "metadata.yaml"
    listed = YAML().load(metadata)
    listed["rosbag2_bagfile_information"]["duration"]["nanoseconds"] += 8 * 10**9  # as when other topics go on
    YAML().dump(listed, metadata)
    result = replay(tmp_path / "bag")
    assert (result["status"], result["unjudged_s"]) == (1, pytest.approx(8, abs=0.05))
