"""The exported scheduler is the trained network, with its tables interpolated."""

import numpy as np
import pytest
import torch

from flywheel_control.inference.network import Network
from flywheel_tools.training.networks import export
from flywheel_tools.training.scheduler_export import WithBaselineGains
from flywheel_tools.training.scheduler_network import SchedulerNetwork
from flywheel_tools.tuning.baseline_gains import VEHICLE_SPEED_STEP


@pytest.mark.parametrize("shaft_axis", [0, 2])
def test_the_rearranged_network_gives_the_gains_at_the_trained_ones_levels_or_the_baselines(tmp_path, shaft_axis):
    torch.manual_seed(0)
    network, rows = SchedulerNetwork(1000.0, shaft_axis).requires_grad_(False), 40
    network.head[-1].weight *= 30
    sweeps, by_speed, without_speed = 1 + torch.rand(4, 9, 3, 2), torch.rand(4, 6, 3, 3) / 3, torch.rand(4, 3, 3) / 3
    inputs = {
        "window": torch.randn(rows, 64, 6) * torch.rand(rows, 1, 1) + torch.tensor([0, 0, 9.81, 0, 0, 0]),
        "mode": torch.eye(5)[torch.arange(rows) % 5],
        "speed": torch.linspace(-1300, 1300, rows),
        "vehicle_speed": torch.linspace(-4, 4, rows).where(torch.arange(rows) % 3 > 0, torch.nan),
    }
    whole = WithBaselineGains(network, 250.0, sweeps, by_speed, without_speed)
    export(whole, {name: each[:2] for name, each in inputs.items()}, tmp_path / "s.onnx", kind="scheduler")
    found = Network(tmp_path / "s.onnx", "scheduler")(**{name: each.numpy() for name, each in inputs.items()})

    levels, expected = network(inputs["window"], inputs["mode"], inputs["speed"]), np.empty_like(found)
    assert (levels > 0.4).any() and (levels < 0).any()
    for row, source, group, term in np.ndindex(found.shape):
        band, place = min(int(abs(inputs["speed"][row]) / 250), 3), abs(inputs["vehicle_speed"][row].item())
        known = np.interp(place / VEHICLE_SPEED_STEP, range(6), by_speed[band, :, source, group].tolist())
        level = max(levels[row, source, group], without_speed[band, source, group] if np.isnan(place) else known)
        expected[row, source, group, term] = np.interp(
            8 * float(level), range(9), sweeps[band, :, group, term].tolist()
        )
    assert found == pytest.approx(expected, rel=1e-4)
