"""Rainflow counting, Miner's rule, the state file, and the shipped stress model."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control.files.config import InputError
from flywheel_control.imu.resampling import IMU_PERIOD_NS
from flywheel_control.machine.health_settings import FatigueSettings
from flywheel_health.fatigue import FatigueLife, Rainflow
from flywheel_health.model import HealthModel
from flywheel_health.stress import WARM_UP, StressEstimator
from flywheel_tools.health.fatigue_training import score, simulated_run
from support import RIG

CURVE = FatigueSettings()
LOADS = np.random.default_rng(0).normal(0, 30e6, 3000)


def counted(signal, chunk):
    rainflow, counts = Rainflow(), Counter()
    for first in range(0, len(signal), chunk):
        counts.update(rainflow.add(np.array(signal[first : first + chunk], float)).tolist())
    for size in rainflow.half_cycles.tolist():
        counts[size] += 0.5
    return counts


def three_point_count(signal):
    """The standard's own procedure, as an independent answer."""
    values = [value for index, value in enumerate(signal) if index == 0 or value != signal[index - 1]]
    inner = [b for a, b, c in zip(values, values[1:], values[2:], strict=False) if (b - a) * (c - b) < 0]
    counts, stack = Counter(), []
    for peak in [*values[:1], *inner, *values[1:][-1:]]:
        stack.append(peak)
        while len(stack) > 2 and abs(stack[-1] - stack[-2]) >= (size := abs(stack[-2] - stack[-3])):
            counts[size] += 0.5 if len(stack) == 3 else 1
            stack = stack[1:] if len(stack) == 3 else [*stack[:-3], stack[-1]]
    for size in np.abs(np.diff(stack)).tolist():
        counts[size] += 0.5
    return counts


@pytest.mark.parametrize("chunk", range(1, 10))
def test_the_example_of_astm_e1049_in_any_chunk_size(chunk):
    assert counted([-2, 1, -3, 5, -1, 3, -4, 4, -2], chunk) == {3: 0.5, 4: 1.5, 6: 0.5, 8: 1, 9: 0.5}


@given(st.lists(st.integers(-6, 6), max_size=40), st.integers(1, 40))
def test_any_signal_in_any_chunks_counts_as_the_standard_does(signal, chunk):
    assert counted(signal, chunk) == three_point_count(signal)


def test_damage_and_remaining_distance_follow_miners_rule():
    life = FatigueLife(FatigueSettings(alarm_damage=0.003))
    life.add(np.tile([71e6, -71e6], 500))
    assert life.damage == pytest.approx(499.5 * 8 / 2e6) and np.isnan(life.remaining_distance) and not life.alarm
    life.add(np.tile([71e6, -71e6], 500))
    life.distance = 4000
    assert life.alarm and life.remaining_distance == pytest.approx(4000 * (1 / 0.003998 - 1))


def test_damage_and_residue_outlive_restarts_and_a_cut_during_a_save(tmp_path):
    file, unbroken = tmp_path / "state" / "mount.yaml", FatigueLife(CURVE)
    unbroken.add(LOADS)
    for part in np.array_split(LOADS, 7):
        life = FatigueLife(CURVE, file)
        life.add(part)
        life.distance += 100
        life.save()
        file.with_name(f".{file.name}.unfinished").write_text("format_version: 1\nclosed_dam")
    assert (FatigueLife(CURVE, file).damage, life.distance) == (pytest.approx(unbroken.damage, rel=1e-12), 700)


def test_a_state_of_format_1_opens(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "format_version: 1\nmachine: ''\nclosed_damage: 0.25\nresidue_pa: [0, 71e6]\ndistance_m: 1e6\n"
    )
    life = FatigueLife(CURVE, tmp_path / "s.yaml")
    assert (life.damage, life.distance) == (pytest.approx(0.25 + 0.5 / 2e6, rel=1e-12), 1e6)


@pytest.mark.parametrize("text", ["", "format_version: 2\n", "format_version: 1\nmachine: another\n", "{["])
def test_a_state_that_cannot_be_read_is_refused_and_kept(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match="left as it is"):
        FatigueLife(CURVE, tmp_path / "s.yaml")
    assert (tmp_path / "s.yaml").read_text() == text


def test_the_shipped_model_gives_the_damage_of_held_out_drives_within_a_tenth_in_blocks_of_any_size():
    model, runs = HealthModel(None, "fatigue"), [simulated_run(RIG, 5, index, held_out=True) for index in range(4)]
    stamps_ns = np.arange(2, 20_000) * IMU_PERIOD_NS
    estimates = [StressEstimator(model).add(stamps_ns[: len(run.samples)], run.samples) for run in runs]
    found = score(CURVE, runs, estimates)
    assert abs(found["total_damage_error_percent"]) < 10 and found["r2"] > 0.98

    estimator, blocks = StressEstimator(model), np.array_split(np.arange(2000), 77)
    in_blocks = np.concatenate([estimator.add(stamps_ns[block], runs[0].samples[block]) for block in blocks])
    assert np.isnan(in_blocks[:WARM_UP]).all() and in_blocks[WARM_UP:] == pytest.approx(
        estimates[0][WARM_UP:2000], abs=1e3
    )


def test_a_glitch_or_a_gap_in_the_speed_adds_no_distance():
    life = FatigueLife(CURVE, None, "mount")
    life.travel(np.array([10, 65535, np.nan, -10, 10]), np.array([1, 1, 1, 2, 600]))
    assert life.distance == 30
