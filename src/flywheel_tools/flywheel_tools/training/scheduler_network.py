"""The gain scheduler's network, CNN + LSTM + attention, and its training."""

import torch
from torch import Tensor, nn

from flywheel_control.inference.modes import Mode
from flywheel_control.machine.axes import GAINS_SHAPE
from flywheel_control.units import GRAVITY
from flywheel_tools.training.networks import descend

_FILTER_PAIRS = 24
_TAPS = 6
_POOL = 4
_FEATURES = 32
_MEMORY = 48
_HEAD = 96
_BATCH = 256
_PEAK_LEARNING_RATE = 6e-3


class SchedulerNetwork(nn.Module):
    at_rest: Tensor
    scale: Tensor
    log_mean: Tensor
    log_spread: Tensor
    speed_knots: Tensor

    def __init__(self, gains: Tensor, top_speed: float, shaft_axis: int) -> None:
        super().__init__()
        self.top_speed = top_speed
        self.columns = [column for column in range(6) if column != 3 + shaft_axis]  # a turn about the shaft is no load
        self.register_buffer("at_rest", torch.tensor([0, 0, GRAVITY, 0, 0]))
        self.register_buffer("scale", torch.tensor([2.0, 2.0, 2.0, 0.1, 0.1]))
        self.register_buffer("log_mean", gains.log().mean(0))
        self.register_buffer("log_spread", gains.log().std(0) + 0.01)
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
            nn.Linear(_HEAD, 6),
        )

    def log_gains(self, window: Tensor, mode: Tensor, speed: Tensor) -> Tensor:
        """From windows [example, sample, 6], one-hot modes and rotor speeds (rad/s)."""
        spin = (speed.abs() / self.top_speed).clamp(max=1)[:, None, None]
        motion = (window[..., self.columns] - self.at_rest) / self.scale
        # An integrating law yields to the change of a load, and spin turns the housing's tilt rate into a load.
        change = 3 * (motion[:, 1:] - motion[:, :-1])
        channels = torch.cat([motion[:, 1:], change, spin * motion[:, 1:, 3:], spin * change[..., 3:]], dim=-1)

        # Gains go with the logarithm of a disturbance's size, whatever its direction. A pair of filters is a vector.
        x, y = self.filters(channels[:, 2:].transpose(1, 2)).chunk(2, dim=1)  # whole pools, up to the newest sample
        peaks = self.mix(torch.log1p(nn.functional.max_pool1d(x * x + y * y, _POOL)).transpose(1, 2) / 2)
        states, _ = self.lstm(torch.cat([peaks, spin.expand(-1, peaks.shape[1], 1)], dim=-1))
        context = (self.attention(states).softmax(1) * states).sum(1)

        speed_steps = ((spin[:, 0] - self.speed_knots) * 8).clamp(-1, 1)
        output = self.head(torch.cat([context, states[:, -1], mode, speed_steps], dim=-1))
        return self.log_mean + self.log_spread * output.reshape(-1, *GAINS_SHAPE)

    def forward(self, window: Tensor, mode: Tensor, speed: Tensor) -> Tensor:
        return self.log_gains(window, mode, speed).exp()


class WithBaselineGains(nn.Module):
    """The network's gains for each source of feedforward: no softer than that source's baseline gains."""

    baseline: Tensor

    def __init__(self, network: SchedulerNetwork, baseline: Tensor, band_width: float) -> None:
        """`baseline` is [speed band, source, group, term]."""
        super().__init__()
        self.network, self.band_width = network, band_width
        self.register_buffer("baseline", baseline)

    def forward(self, window: Tensor, mode: Tensor, speed: Tensor) -> Tensor:
        band = (speed.abs() / self.band_width).clamp(max=len(self.baseline) - 1).long().clamp(0, len(self.baseline) - 1)
        return torch.maximum(self.network(window, mode, speed)[:, None], self.baseline[band])


def fit_scheduler_network(
    inputs: dict[str, Tensor], gains: Tensor, top_speed: float, steps: int, seed: int, shaft_axis: int
) -> SchedulerNetwork:
    """By example: the inputs of `log_gains`, and the gains [group, term] that are wanted."""
    torch.manual_seed(seed)
    torch.set_num_threads(2)  # a fixed number, since sums depend on it
    network = SchedulerNetwork(gains, top_speed, shaft_axis)
    labels = gains.log()

    def loss() -> Tensor:
        batch = torch.randint(len(labels), (_BATCH,))
        predicted = network.log_gains(**{name: column[batch] for name, column in inputs.items()})
        return nn.functional.smooth_l1_loss(predicted, labels[batch], beta=0.05)

    descend(network, loss, steps, _PEAK_LEARNING_RATE, "Training the scheduler")
    return network
