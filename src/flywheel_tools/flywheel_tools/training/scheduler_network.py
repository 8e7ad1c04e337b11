"""The gain scheduler's network, CNN + LSTM + attention, and its training."""

import torch
from torch import Tensor, nn

from flywheel_control.core.feedforward.selection import Source
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.axes import GROUP_COUNT
from flywheel_control.units import GRAVITY
from flywheel_tools.training.networks import descend
from flywheel_tools.tuning.request_cost import cost

_FILTER_PAIRS = 24
_TAPS = 6
SPAN = _TAPS + 3  # samples that give one output of the filters
POOL = 4
SPEED_SLOPE = 8.0  # of the soft steps that encode the spin
_FEATURES = 32
_MEMORY = 48
_HEAD = 96
_BATCH = 256
_PEAK_LEARNING_RATE = 6e-3
_OVERSHOOT = 0.1  # of a level, beyond either end of the sweep, so that the ends themselves are reached


class SchedulerNetwork(nn.Module):
    at_rest: Tensor
    scale: Tensor
    speed_knots: Tensor

    def __init__(self, top_speed: float, shaft_axis: int) -> None:
        super().__init__()
        self.top_speed = top_speed
        self.columns = [column for column in range(6) if column != 3 + shaft_axis]  # a turn about the shaft is no load
        self.register_buffer("at_rest", torch.tensor([0, 0, GRAVITY, 0, 0]))
        self.register_buffer("scale", torch.tensor([2.0, 2.0, 2.0, 0.1, 0.1]))
        self.register_buffer("speed_knots", torch.linspace(0, 1, 24))
        self.filters = nn.Conv1d(14, 2 * _FILTER_PAIRS, _TAPS)
        self.mix = nn.Linear(_FILTER_PAIRS, _FEATURES)
        self.lstm = nn.LSTM(_FEATURES + 1, _MEMORY, batch_first=True)
        self.attention = nn.Linear(_MEMORY, 1)
        self.head = nn.Sequential(
            nn.Linear(2 * _MEMORY + len(Mode) + len(self.speed_knots), _HEAD),
            nn.ReLU(),
            nn.Linear(_HEAD, _HEAD),
            nn.ReLU(),
            nn.Linear(_HEAD, len(Source) * GROUP_COUNT),
        )

    def forward(self, window: Tensor, mode: Tensor, speed: Tensor) -> Tensor:
        """Levels [example, source, group], from windows [example, sample, 6], one-hot modes and rotor speeds (rad/s).

        They may lie a little outside 0 to 1.
        """
        spin = (speed.abs() / self.top_speed).clamp(max=1)[:, None, None]
        # Gains go with the logarithm of a disturbance's size, whatever its direction. A pair of filters is a vector.
        x, y = self.filtered(window, spin * window).chunk(2, dim=1)
        peaks = self.mix(torch.log1p(nn.functional.max_pool1d(x * x + y * y, POOL)).transpose(1, 2) / 2)
        states, _ = self.lstm(torch.cat([peaks, spin.expand(-1, peaks.shape[1], 1)], dim=-1))
        context = (self.attention(states).softmax(1) * states).sum(1)

        speed_steps = ((spin[:, 0] - self.speed_knots) * SPEED_SLOPE).clamp(-1, 1)
        output = self.head(torch.cat([context, states[:, -1], mode, speed_steps], dim=-1))
        return output.reshape(-1, len(Source), GROUP_COUNT) / 2

    def filtered(self, window: Tensor, times_spin: Tensor) -> Tensor:
        """[example, filter, sample]: whole pools, up to the newest sample."""
        motion, gyroscopic = ((each[..., self.columns] - self.at_rest) / self.scale for each in (window, times_spin))
        # An integrating law yields to the change of a load, and spin turns the housing's tilt rate into a load.
        parts = [(each[:, 1:], 3 * each.diff(dim=1)) for each in (motion, gyroscopic[..., 3:])]
        return self.filters(torch.cat([*parts[0], *parts[1]], dim=-1)[:, 2:].transpose(1, 2))


def fit_scheduler_network(
    network: SchedulerNetwork, inputs: list[Tensor], outlook: list[Tensor], log_tolerances: Tensor, steps: int
) -> None:
    """By example: the network's inputs, and what follows a request that is made from them."""
    # Most moments are quiet and teach little. So the others are drawn more often, and each counts for less.
    chances = (outlook[0][..., 1] - log_tolerances.amin(0)).amax(1).exp().clamp(0.5, 5)
    batches = iter(torch.multinomial(chances, steps * _BATCH, replacement=True).split(_BATCH))
    weights = chances.mean() / chances

    def loss() -> Tensor:
        batch = next(batches)
        levels = network(*(column[batch] for column in inputs))
        costs = cost(levels, outlook[0][batch, None], outlook[1][batch, None], log_tolerances, torch)
        outside = ((levels - 0.5).abs() - 0.5 - _OVERSHOOT).clamp(min=0)
        return (weights[batch, None, None] * (costs + 100 * outside**2)).mean()

    descend(network, loss, steps, _PEAK_LEARNING_RATE, "Training the scheduler")
