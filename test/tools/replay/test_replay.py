"""`flywheel replay` on other people's recordings."""

import json
from dataclasses import replace

import numpy as np
import pytest

from flywheel_bringup.simulation import Simulation
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.plant import trace
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.scheduled_run import Networks
from recordings import DRIVE, SAMPLES, STAMPS_NS, TIMES, events, replay, write_csv
from support import RIG, changed_rig, driven, flywheel, write_yaml


def test_the_tours_imu_gives_the_tours_modes_and_nearly_its_offset(tmp_path):
    tour = Simulation.load("tour").drive
    stamps_ns, samples = read_imu(tour, RIG.imu)
    run = flywheel(
        "replay", write_csv(tmp_path / "<b>.csv", times=stamps_ns / 1e9, samples=samples), "--json", folder=tmp_path
    )
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert events(result) == ["bump", "bump", "turn", "ramp", "brake"]
    assert (result["samples"], result["touchdowns"], result["comparison"], result["notices"]) == (
        len(samples),
        0,
        None,
        [],
    )
    assert (result["modes"][0]["start_s"], result["modes"][-1]["end_s"]) == pytest.approx((0, tour.duration), abs=0.01)
    assert result["peak_offset_um"] < 2.5 and result["fallback_share"] < 0.01
    report = (tmp_path / "flywheel-replay-<b>.html").read_text()
    assert "&lt;b&gt;.csv" in report and "hides motion above 100 Hz" in report and "Peak displacement (µm)" in report


@pytest.mark.parametrize("imu_confirmed", [True, False])
def test_without_housing_sensors_a_replay_is_no_kinder_than_the_simulator(tmp_path, imu_confirmed):
    rig = changed_rig(housing_sensors=None, imu={"axes_confirmed": imu_confirmed})
    gains = Networks(SHIPPED_MODELS).schedule(rig, replace(DRIVE, speed_signal=False))  # the file has no speed
    simulated = 1e6 * trace.peak_offset(simulate(rig, DRIVE, gains))
    path = write_csv(tmp_path / "true.csv", times=DRIVE.time, samples=DRIVE.motion)
    result = replay(path, "--rig", write_yaml(tmp_path / "rig.yaml", rig.model_dump()))
    assert 0.9 * simulated < result["peak_offset_um"] < 1.6 * simulated
    assert result["peak_at_s"] == pytest.approx(3.3, abs=0.4)


def test_gaps_loops_and_wild_stamps_neither_shake_the_rotor_nor_distort_the_times(tmp_path):
    stamps_ns = np.concatenate([0 * STAMPS_NS[:5], STAMPS_NS, STAMPS_NS + 100 * 10**9, STAMPS_NS])
    stamps_ns[100] = 2 * 10**18
    samples = np.concatenate([SAMPLES[:5], SAMPLES, SAMPLES + np.array([1, 1, 0, 0, 0, 0]), SAMPLES])
    times = [f"{ns / 1e9:.3f}" if ns else "" for ns in stamps_ns]
    result = replay(write_csv(tmp_path / "drive.csv", times=times, samples=samples))
    starts = [span["start_s"] for span in result["modes"] if span["mode"] == "bump"]
    assert starts == pytest.approx([3.1, 103.1, 109.1], abs=0.15)
    assert (result["status"], result["samples"]) == (1, len(samples)) and result["peak_offset_um"] < 2.5
    assert result["unjudged_s"] == pytest.approx(94, abs=0.02)
    assert [notice.partition(":")[0] for notice in result["notices"]] == [
        "The samples were put on a steady clock (stamps moved by more than half a period",
        "Samples dropped, without a stamp",
        "Gaps in the samples",
        "Jumps back in time",
    ]


def test_after_a_touchdown_the_rest_of_the_drive_is_still_judged(tmp_path):
    samples = np.tile(SAMPLES, (4, 1))
    samples[200:220, 1] += 150
    result = replay(write_csv(tmp_path / "crash.csv", times=np.arange(len(samples)) * 0.005, samples=samples))
    assert (result["status"], result["latched_faults"]) == (1, ["touchdown"]) and result["touchdowns"] >= 1
    assert result["faults"]["touchdown"] >= 1
    assert "<td>bump</td><td>21." in (report := (tmp_path / "r.html").read_text())
    assert float(report.partition("<details>")[0].rpartition("<td>")[2].partition("<")[0]) < 2.5


def test_a_slow_logger_without_a_gyroscope_is_told_what_it_hides(tmp_path):
    result = replay(write_csv(tmp_path / "slow.csv", "time,ax,ay,az", TIMES[::10], SAMPLES[::10, :3]))
    assert events(result) == ["bump"]
    assert (
        "20 Hz hides motion above 10 Hz" in result["sample_rate_hides"] and "no angular rates" in result["notices"][0]
    )


@pytest.mark.parametrize(("rate", "start"), [(20, 0), (100, 3), (1000, 21), (20, 21), (100, 31)])
def test_ordinary_changes_of_speed_on_a_level_highway_are_cruise_wherever_the_recording_starts(tmp_path, rate, start):
    changes = [
        {"type": "accelerate", "at_s": 2, "to_speed_kmh": 130, "acceleration_m_s2": 1.5},
        {"type": "brake", "at_s": 20, "to_speed_kmh": 60, "deceleration_m_s2": 2.8, "rise_time_s": 0.6},
        {"type": "accelerate", "at_s": 30, "to_speed_kmh": 120, "acceleration_m_s2": 0.8},
    ]
    highway = driven(*changes, duration_s=55, speed_kmh=60, roughness="B")
    rows, rng = slice(round(start * 1000), None, 1000 // rate), np.random.default_rng(rate)
    cosine, sine = np.cos(0.07), np.sin(0.07)
    askew = highway.motion[rows] @ np.kron(np.eye(2), [[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]])
    samples = askew + rng.normal([0.1, -0.1, 0.15, 0.002, -0.003, 0.002], np.repeat([0.2, 0.01], 3), askew.shape)
    spans = replay(write_csv(tmp_path / "highway.csv", times=highway.time[rows], samples=samples))["modes"]
    assert {span["mode"] for span in spans} <= {"cruise", "bump"}  # at 130 km/h, class B has its jolts
    assert sum(span["end_s"] - span["start_s"] for span in spans if span["mode"] == "bump") < 1.5


def test_bad_input_exits_2_with_a_message_and_no_report(tmp_path):
    run = flywheel("replay", write_csv(tmp_path / "drive.csv", ""), "--json", folder=tmp_path)
    assert (run.returncode, run.stdout) == (2, "") and "--columns" in run.stderr and "Traceback" not in run.stderr
    assert not list(tmp_path.glob("*.html"))
