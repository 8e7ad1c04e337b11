import errno
import functools
import json

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from flywheel_control.core.supervisor import Request
from flywheel_control.nodes.black_box import save_samples
from flywheel_control.recording.black_box import BlackBox
from flywheel_control.recording.event_log import EventLog
from flywheel_control.runtime.layout import RING_SAMPLES, Published
from flywheel_control.runtime.link_server import publish_status
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.runtime.loop_memory import LoopMemory, memory_path
from flywheel_sim.runs.node_inputs import node_inputs_for
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from recordings import replay
from support import RIG, changed_rig, driven


@pytest.fixture
def memory():
    (listen,) = free_loopback_addresses(1)
    yield LoopMemory.create(listen, Published())
    memory_path(listen).unlink()


def record(memory, folder, faults, seconds, budget=10**8, write_bag=None):
    """Play the loop's part by hand: reset each fault and lift again."""
    bench = SoftwareInLoop(RIG, driven(duration_s=1), *faults)
    box = BlackBox(memory, folder, budget, RIG.period, write_bag or functools.partial(save_samples, RIG))
    for step in range(round(seconds * 10)):
        bench.loop.ask(Request.LEVITATE if step % 2 else Request.RESET_FAULT)
        samples = bench.run(0.1)
        memory.ring[(memory.written + np.arange(len(samples))) % RING_SAMPLES] = samples
        publish_status(memory.published, bench.loop.core, bench.loop.mailbox)
        memory.published.written += len(samples)
        box.poll()
    box.close()
    return box


def events(folder):
    return [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]


def test_a_touchdown_is_logged_and_its_full_rate_seconds_open_in_another_bag_reader(memory, tmp_path):
    record(memory, tmp_path, ["shock@2.55"], 4)
    (fault,) = (event for event in events(tmp_path) if event["event"] == "fault")
    assert (fault["faults"], fault["spin_permit"], fault["speed_rpm"]) == (["touchdown"], False, 3000)

    (bag,) = tmp_path.glob("*-latched-touchdown")
    with AnyReader([bag]) as reader:
        read = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
    states = [message for topic, message in read if topic == "/black_box/rotor/state"]
    times = np.concatenate([state.time_ns for state in states]).astype(int)
    assert times.tolist() == list(range(fault["bench_time_ns"] - 2 * 10**9, fault["bench_time_ns"] + 10**9, 100_000))
    assert max(np.abs(state.displacement).max() for state in states) > 225e-6
    assert any(message.faults == ["touchdown"] for topic, message in read if topic.endswith("status"))


@pytest.mark.parametrize("rig", [RIG, changed_rig(housing_sensors=None)], ids=["housing sensors", "vehicle IMU"])
def test_the_seconds_around_a_fault_can_be_replayed(tmp_path, rig):
    drive = driven({"type": "bump", "at_s": 3.5, "height_m": 0.07}, roughness="B")
    bench = SoftwareInLoop(rig, drive, node_inputs=node_inputs_for(rig, drive, None))
    bench.loop.ask(Request.LEVITATE)
    save_samples(rig, tmp_path / "bag", bench.run(5)[20_000:])
    result = replay(tmp_path / "bag")
    (bump,) = (span for span in result["modes"] if span["mode"] != "cruise")
    assert (result["samples"], bump["mode"]) == (pytest.approx(600, abs=1), "bump") and 1.5 < bump["start_s"] < 1.8


def test_the_disk_budget_is_kept_by_deleting_only_our_own_oldest_bags(memory, tmp_path):
    (tmp_path / "notes").mkdir()
    record(memory, tmp_path, [f"shock@{time}.05" for time in (3, 5, 7, 9, 11)], 13, budget=9_000_000)
    saved = [event["bag"] for event in events(tmp_path) if event["event"] == "bag saved"]
    kept = sorted(path.name for path in tmp_path.glob("*Z-*"))
    assert len(saved) == 5 and 0 < len(kept) < 5 and kept == saved[-len(kept) :]
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 9_000_000
    assert (tmp_path / "notes").exists()


def test_a_full_disk_loses_the_bag_and_nothing_else(memory, tmp_path):
    def write_bag(folder, samples):
        folder.mkdir()
        raise OSError(errno.ENOSPC, "No space left on device")

    record(memory, tmp_path, ["spike@1"], 3, write_bag=write_bag)
    assert any(event.get("reason") == "No space left on device" for event in events(tmp_path))
    assert any(event.get("spike") == 1 for event in events(tmp_path))
    assert not list(tmp_path.glob("*Z-*"))


def test_the_log_goes_on_after_a_line_torn_by_a_power_cut_and_stays_within_its_size(tmp_path):
    (tmp_path / "events.jsonl").write_text('{"event": "whole"}\n{"event": "to')
    log = EventLog(tmp_path, 2000)
    log.add("next")
    assert json.loads((tmp_path / "events.jsonl").read_text().splitlines()[-1])["event"] == "next"
    for _ in range(100):
        log.add("more")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2200


def test_a_reader_that_falls_a_whole_ring_behind_gets_only_whole_samples(memory):
    memory.ring["speed"] = np.arange(RING_SAMPLES)
    memory.published.written = RING_SAMPLES + 10
    assert memory.new_samples()["speed"].tolist() == [*range(11, RING_SAMPLES), *range(10)]
