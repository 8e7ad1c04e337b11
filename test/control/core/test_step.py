"""The controller's side of the bench link."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.runtime import _nrt_python, rtsys

from flywheel_control.core.supervisor import Request, State
from flywheel_control.link.frames import SENSOR_DTYPE, SENSOR_MAGIC, SPIN_PERMIT
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import RIG, driven, frames


def levitating(first=0):
    bench = SoftwareInLoop(RIG, driven(speed_kmh=0, rotor_speed_rpm=0, duration_s=1))
    bench.emulator.bench.sequence = first
    bench.loop.ask(Request.LEVITATE)
    return bench.loop, bench.run(0.4)


def test_frames_have_the_documented_bytes():
    sensor = np.frombuffer(struct.pack("<4sIQI18f", b"FWS1", 7, 8, 3, *range(18)), SENSOR_DTYPE)[0]
    assert (sensor["magic"], sensor["sequence"], sensor["time_ns"], sensor["flag_bits"]) == (SENSOR_MAGIC, 7, 8, 3)
    assert (sensor["current"][0], sensor["speed"], sensor["specific_force"][0], sensor["angular_rate"][2]) == (
        5,
        10,
        12,
        17,
    )
    command = TopicsLoop(RIG).step(frames(1, first=7))["command"]
    assert command.tobytes() == struct.pack("<4sII5f", b"FWC1", 7, 0, *[0] * 5)


def test_a_landed_rotor_is_answered_but_not_energised():
    commands = TopicsLoop(RIG).step(frames(100, displacement=170e-6))["command"]
    assert commands["sequence"].tolist() == list(range(100))
    assert not commands["flag_bits"].any() and not commands["current"].any()


def test_the_spin_permit_follows_steady_levitation():
    samples = levitating()[1]
    permitted = (samples["command"]["flag_bits"] & SPIN_PERMIT) > 0
    assert permitted[-1] and not permitted[:3400].any()
    assert (samples["state"][permitted] == State.LEVITATING).all()


@pytest.mark.parametrize(
    "frame",
    [frames(1, 3999, 1e-4), frames(1, 3000, 1e-4), *(frames(1, 4000, value) for value in (np.nan, np.inf, 1e-4))],
    ids=["repeated", "old", "nan", "infinite", "spike"],
)
def test_an_unusable_frame_gets_the_recent_mean_and_does_not_step_the_law(frame):
    (loop, before), (undisturbed, _) = levitating(), levitating()
    held = loop.step(frame)[0]
    assert held["command"]["current"] == pytest.approx(before["command"]["current"][-10:].mean(axis=0), abs=1e-6)
    assert (held["command"]["sequence"], held["held"]) == (frame["sequence"][0], True)
    following = frames(5, 4001)
    assert loop.step(following)["command"].tobytes() == undisturbed.step(following)["command"].tobytes()


def test_the_sequence_may_wrap():
    loop, samples = levitating(first=2**32 - 2000)
    assert not samples["held"].any() and not loop.core.faults.counts.any()


def test_a_bench_that_restarts_is_followed_after_a_few_frames():
    samples = levitating()[0].step(frames(20))
    assert 0 < samples["held"].sum() < 5
    assert samples["state"][-1] == State.LEVITATING


@given(st.lists(st.binary(min_size=92, max_size=92), min_size=1, max_size=20))
def test_no_frames_at_all_make_a_current_that_is_not_finite_or_over_the_limit(datagrams):
    loop = levitating()[0]
    samples = loop.step(np.concatenate([np.frombuffer(b"".join(datagrams), SENSOR_DTYPE), frames(20, 5000)]))
    assert np.abs(samples["command"]["current"]).max() <= 8


def test_answering_allocates_nothing():
    loop = levitating()[0]
    _nrt_python.memsys_enable_stats()

    def allocations(block):
        before = rtsys.get_allocation_stats().alloc
        loop.step(block)
        return rtsys.get_allocation_stats().alloc - before

    assert allocations(frames(1000, 4000)) == allocations(frames(1, 5000))
