"""The trained scheduler with its baseline gains, rearranged for export into as few operations as will do.

In a node, ONNX Runtime's overhead for each operation costs far more than the arithmetic.
"""

import copy

import torch
from torch import Tensor, nn

from flywheel_control.core.gain_guard import REQUEST_SHAPE
from flywheel_tools.training.scheduler_network import POOL, SPAN, SPEED_SLOPE, SchedulerNetwork
from flywheel_tools.tuning.baseline_gains import VEHICLE_SPEED_STEP

_COLUMNS = 12  # a sample's six, and the same times the spin


class WithBaselineGains(nn.Module):
    """The gains at the network's levels, or at the baseline's for the vehicle's speed where those are higher."""

    @torch.no_grad()
    def __init__(
        self, network: SchedulerNetwork, band_width: float, sweeps: Tensor, by_speed: Tensor, without_speed: Tensor
    ) -> None:
        """For each band of rotor speed: gains [level, group, term], and levels [vehicle speed, source, group]."""
        super().__init__()
        self.band_width, self.top_speed, top_level = band_width, network.top_speed, sweeps.shape[1] - 1
        self.filters, self.lstm = _as_one_filter(network), _with_mix(network)
        pairs = torch.eye(network.mix.in_features).repeat(1, 2)[..., None]
        self.add_pairs = _with_weights(nn.Conv1d(pairs.shape[1], len(pairs), 1), pairs, torch.ones(len(pairs)))
        knots = network.speed_knots
        self.speed_steps = _with_weights(nn.Linear(1, len(knots)), torch.tensor(SPEED_SLOPE), -SPEED_SLOPE * knots)
        self.attention, self.head = network.attention.weight.T.clone(), copy.deepcopy(network.head)
        for values in self.head[-1].parameters():
            values.mul_(top_level / 2)

        # A table is interpolated as a sum of ramps, each of which adds the change from one entry to the next.
        self.level_starts = torch.arange(-1.0, top_level)
        self.gain_changes = _changes(sweeps).transpose(1, 2)[:, None]
        self.speed_starts = VEHICLE_SPEED_STEP * torch.tensor([*range(-1, by_speed.shape[1] - 1), torch.inf])[:, None]
        self.only_last_ramp = VEHICLE_SPEED_STEP * self.speed_starts.isinf()  # which no known speed reaches
        changes = torch.cat([_changes(by_speed), without_speed[:, None]], dim=1) * top_level / VEHICLE_SPEED_STEP
        self.level_changes = changes.permute(0, 2, 3, 1)[..., None, :]

    def forward(self, window: Tensor, mode: Tensor, speed: Tensor, vehicle_speed: Tensor) -> Tensor:
        speed, last_band = speed.abs(), len(self.gain_changes) - 1
        band = (speed / self.band_width).clamp(max=last_band).long().clamp(0, last_band)
        vehicle_speed = vehicle_speed.reshape(-1, 1, 1, 1, 1).abs()
        ramps = (vehicle_speed - self.speed_starts).clamp(0, VEHICLE_SPEED_STEP)
        baseline = self.level_changes[band] @ torch.where(vehicle_speed.isnan(), self.only_last_ramp, ramps)
        levels = self._levels(window, mode, (speed / self.top_speed).clamp(max=1)[:, None])
        levels = torch.maximum(levels.reshape(-1, *REQUEST_SHAPE[:2], 1, 1), baseline)
        return ((levels - self.level_starts).clamp(0, 1) @ self.gain_changes[band]).reshape(-1, *REQUEST_SHAPE)

    def _levels(self, window: Tensor, mode: Tensor, spin: Tensor) -> Tensor:
        """As `SchedulerNetwork` gives them, times the top level."""
        samples = torch.cat([window, spin[..., None] * window], dim=-1).reshape(-1, 1, window.shape[1] * _COLUMNS)
        filtered = self.filters(samples)
        peaks = nn.functional.max_pool1d(self.add_pairs(filtered * filtered), POOL).log().permute(2, 0, 1)
        states, _ = self.lstm(torch.cat([peaks, spin.expand(len(peaks), -1, 1)], dim=-1))
        context = ((states @ self.attention).softmax(0) * states).sum(0)
        return self.head(torch.cat([context, states[-1], mode, self.speed_steps(spin).clamp(-1, 1)], dim=-1))


def _as_one_filter(network: SchedulerNetwork) -> nn.Module:
    """All up to the filters' outputs is linear, so its response to impulses gives one filter on the flattened rows."""
    impulses = torch.eye(SPAN * _COLUMNS + 1, SPAN * _COLUMNS, dtype=torch.float64).reshape(-1, SPAN, _COLUMNS)
    responses = copy.deepcopy(network).double().filtered(*impulses.chunk(2, dim=-1))[..., 0]
    weights, bias = (responses[:-1] - responses[-1]).T[:, None], responses[-1]
    return _with_weights(nn.Conv1d(1, len(bias), SPAN * _COLUMNS, stride=_COLUMNS), weights, bias)


def _with_mix(network: SchedulerNetwork) -> nn.LSTM:
    """The network's LSTM, with the linear layer before it in its input weights."""
    values, mix = network.lstm.state_dict(), network.mix
    on_mixed, on_spin = values["weight_ih_l0"].split(mix.out_features, dim=1)
    values["weight_ih_l0"] = torch.cat([on_mixed @ mix.weight / 2, on_spin], dim=1)
    values["bias_ih_l0"] = values["bias_ih_l0"] + on_mixed @ mix.bias
    lstm = nn.LSTM(mix.in_features + 1, network.lstm.hidden_size)
    lstm.load_state_dict(values)
    return lstm


def _with_weights(layer: nn.Conv1d | nn.Linear, weight: Tensor, bias: Tensor) -> nn.Module:
    layer.load_state_dict({"weight": weight.expand_as(layer.weight), "bias": bias})
    return layer


def _changes(table: Tensor) -> Tensor:
    """Along the second axis, from zero."""
    return table.diff(dim=1, prepend=torch.zeros_like(table[:, :1]))
