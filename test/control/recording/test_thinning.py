"""Which of the loop's samples a compact recording keeps."""

import numpy as np
import pytest

from flywheel_control.core.sample import Sample
from flywheel_control.core.supervisor import State
from flywheel_control.recording.thinning import Thinning
from support import RIG

RATE = 2000  # Hz
SLOW_RIG = RIG.model_copy(
    update={"displacement_sensor": RIG.displacement_sensor.model_copy(update={"sample_rate_hz": RATE})}
)


def drive(lift_off_s):
    """A minute. The rotor goes furthest just after its lift-off."""
    samples, noise = np.zeros(60 * RATE, Sample.dtype), np.random.default_rng(0).uniform(-1, 1, (2, 60 * RATE, 5))
    frames, lift_off = samples["frame"], lift_off_s * RATE
    frames["sequence"], frames["displacement"], frames["current"] = np.arange(len(samples)), 1e-6 * noise[0], noise[1]
    samples["state"][lift_off:], samples["state"][lift_off + RATE // 2 :] = State.LIFTING, State.LEVITATING
    frames["displacement"][lift_off + RATE] = 5e-6
    return samples


def thin(samples, start_bytes=1e9, first=0):
    """The starts and ends (s) of the whole stretches, and all the frames that are kept."""
    thinning, reads = Thinning(SLOW_RIG, start_bytes), range(first, len(samples), RATE // 2)
    pieces = [piece for at in reads for piece in thinning.add(at, samples[at : at + RATE // 2])]
    pieces += thinning.add(len(samples), samples[:0]) + thinning.finish()
    assert [piece.first for piece in pieces] == [first, *(piece.end for piece in pieces[:-1])]
    is_whole = np.zeros(len(samples), int)
    for piece in pieces:
        is_whole[piece.samples["frame"]["sequence"]] = piece.is_whole
    edges = np.flatnonzero(np.diff(is_whole, prepend=0, append=0)) / RATE
    return edges.tolist(), np.concatenate([piece.samples["frame"] for piece in pieces])


def test_it_keeps_the_start_each_event_and_the_end_whole():
    samples = drive(lift_off_s=12)
    samples["frame"]["displacement"][30 * RATE, 2] = 9e-6
    samples["frame"]["displacement"][35 * RATE], samples["held"][35 * RATE] = 1.0, True  # a spike
    samples["latched_faults"][40 * RATE :] = 1
    samples["state"][50 * RATE :] = State.LANDING
    assert thin(samples)[0] == pytest.approx([0, 22, 29.9, 30.2, 39.5, 40.6, 49.5, 50.6, 59.5, 60])


def test_a_rotor_that_lies_landed_takes_only_the_starts_share_of_the_budget():
    assert thin(drive(lift_off_s=30), start_bytes=1e6)[0] == pytest.approx([0, 5, 29.5, 31.2, 59.5, 60])


def test_a_loop_that_was_already_running_gets_no_long_first_stretch():
    assert thin(drive(lift_off_s=0), first=RATE)[0] == pytest.approx([1, 1.6, 59.5, 60])


def test_no_peak_is_lost_between_the_stretches():
    def peaks(frames):
        """In each tenth of a second."""
        moved, currents = frames["displacement"].T, np.abs(frames["current"].T)
        values = [np.hypot(*moved[:2]), np.hypot(*moved[2:4]), abs(moved[4]), np.fmax(*currents[:2]), currents[4]]
        starts = np.searchsorted(frames["sequence"], np.arange(0, 60 * RATE, RATE // 10))
        return np.fmax.reduceat(values, starts, axis=1)

    samples = drive(lift_off_s=0)
    samples["frame"]["displacement"][20 * RATE] = samples["frame"]["current"][20 * RATE] = np.nan
    kept = thin(samples)[1]
    assert peaks(kept) == pytest.approx(peaks(samples["frame"]), rel=1e-6, abs=0)
    assert len(kept) <= 10.5 * RATE + 6 * 495
