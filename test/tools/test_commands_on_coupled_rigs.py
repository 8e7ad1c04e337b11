"""What the desk's tools assume about a machine, on rigs that are horizontal, biased or gimballed."""

import numpy as np
import pytest

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.units import GRAVITY
from flywheel_sim.plant.trace import mean_loss
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.targets import confirmed_sources, force_fraction
from flywheel_tools.tuning.gain_sweep import TOP, GainSweep
from flywheel_tools.tuning.noise_loss import noise_losses
from recordings import write_csv
from support import BUS_RIG, LAB_RIG, RIG, in_process, shaken, unaided


def test_a_horizontal_shafts_bearings_carry_its_weight_and_none_of_the_braking():
    at_rest, braking = (shaken(1, 0, lambda _, push=push: [push, 0, 0, 0, 0, 0]) for push in (0, -8))
    lower_share = 0.2293 / (0.2293 + 0.1846)
    assert force_fraction(LAB_RIG, at_rest) == pytest.approx(5.936 * GRAVITY * lower_share / (100 * 2))
    assert force_fraction(LAB_RIG, braking) == force_fraction(LAB_RIG, at_rest)


def test_the_vehicles_imu_is_not_scored_where_a_soft_mount_keeps_the_loop_from_using_it():
    assert (confirmed_sources(BUS_RIG), confirmed_sources(LAB_RIG)) == ([Source.NONE, Source.HOUSING], list(Source))


def test_the_whole_models_noise_loss_is_that_of_separate_groups_where_both_apply():
    sweep = GainSweep(RIG, 300.0, (0.15,) * 3)
    assert noise_losses(RIG, sweep.gains[64], sweep.speed) == pytest.approx(sweep.losses[64], rel=0.1)


def test_a_coupled_rigs_noise_loss_is_as_simulated():
    sweep, still = GainSweep(BUS_RIG, 0.0, (0.15,) * 3), shaken(2, 0, lambda _: np.zeros(6))
    trace = simulate(unaided(BUS_RIG), still, Schedule.fixed(sweep.gains[TOP], 2))
    assert mean_loss(trace, 1) == pytest.approx(sweep.losses[TOP].sum(), rel=0.15)


@pytest.mark.parametrize("rig", [LAB_RIG, BUS_RIG], ids=lambda rig: rig.name)
def test_a_recording_is_replayed_and_its_report_has_the_rigs_own_channels(tmp_path, rig):
    file, report = write_csv(tmp_path / "drive.csv"), tmp_path / "report.html"
    result = in_process("replay", file, "--rig", rig.name, "--report", report)
    assert (result["status"], result["touchdowns"], result["faults"]) == (0, 0, {})
    text = report.read_text().partition("<details>")[0]  # without the rig's values and Plotly's own code
    assert ("x, up (" in text, "axial" in text) == (rig is LAB_RIG, rig is BUS_RIG)
    assert ("the bias currents take 17.60 W" in text) == (rig is LAB_RIG)  # eight magnets, each with 1 A in 2.2 Ω
