"""The mode classifier's network, and its training by simulated annealing together with backpropagation."""

import copy
import math

import torch
from torch import Tensor, nn

from flywheel_control.inference.mode_features import FORWARD, SIGNIFICANT_SLOPE, mean_feature
from flywheel_control.inference.modes import BRAKE_DECELERATION, RAMP_SLOPE, Mode
from flywheel_tools.terminal.progress import with_progress

# The source paper's table 1.
INITIAL_TEMPERATURE = 100.0
DECAY_FACTOR = 0.9
STEP_FACTOR = 0.01
ANNEALINGS = 100

_HIDDEN = (96, 48)
_BATCH = 512
_PEAK_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.1

# The energy is the cross-entropy of this many windows. On that scale, table 1 starts by accepting nearly any move and
# ends by accepting only improvements.
_ENERGY_SCALE = 1000.0
_ENERGY_WINDOWS = 100_000

_GENTLE_SLOPE = mean_feature(SIGNIFICANT_SLOPE, 0, 0.75 * RAMP_SLOPE)
_FORWARD = [mean_feature(FORWARD, span, 0)[0] for span in range(7)]  # the last 0.4 s
_MILD_BRAKING, _HARD_BRAKING = (mean_feature(FORWARD, 0, -fraction * BRAKE_DECELERATION)[1] for fraction in (0.8, 1))
_ONE_HOT = torch.eye(len(Mode))


class ModeNetwork(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", features.mean(0))
        self.register_buffer("spread", features.std(0))
        first, second = _HIDDEN
        self.layers = nn.Sequential(
            nn.Linear(features.shape[1], first),
            nn.Tanh(),
            nn.Linear(first, second),
            nn.Tanh(),
            nn.Linear(second, len(Mode)),
        )

    def logits(self, features: Tensor) -> Tensor:
        return self.layers((features - self.mean) / self.spread)

    def forward(self, features: Tensor) -> Tensor:
        """The probability of a mode that is ruled out goes to cruise, not to whichever event is the next likeliest."""
        probabilities = self.logits(features).softmax(-1)
        lost = probabilities * ruled_out(features)
        return probabilities - lost + lost.sum(-1, keepdim=True) * _ONE_HOT[Mode.CRUISE]


def ruled_out(features: Tensor) -> Tensor:
    """[window, mode]: 1 where the mode's definition is plainly not met, however much else resembles it."""
    slope, gentle = _GENTLE_SLOPE
    just_now, lasting = features[:, _FORWARD[:2]].amax(-1), features[:, _FORWARD[2:]].mean(-1)
    no_ramp = (features[:, slope].abs() < gentle) | (lasting < _HARD_BRAKING)
    no_brake = torch.minimum(just_now, lasting) > _MILD_BRAKING
    return no_ramp[:, None] * _ONE_HOT[Mode.RAMP] + no_brake[:, None] * _ONE_HOT[Mode.BRAKE]


def metropolis_accepts(energy_rise: float, temperature: float, chance: float) -> bool:
    """The paper's equation 3. `chance` is uniform on [0, 1)."""
    return energy_rise < 0 or chance < math.exp(-energy_rise / temperature)


def fit_mode_network(features: Tensor, modes: Tensor, steps: int, seed: int, *, anneal: bool) -> ModeNetwork:
    """At each temperature: move the weights at random, descend by backpropagation, and keep the result or go back.

    Without `anneal`, the same start takes the same number of gradient steps, with no random moves or going back.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # as quick as more, for so small a network
    network = ModeNetwork(features)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    batches = torch.randint(len(modes), (ANNEALINGS, steps // ANNEALINGS, _BATCH))
    judged = torch.randperm(len(modes))[:_ENERGY_WINDOWS]

    def energy() -> float:
        with torch.no_grad():
            return _ENERGY_SCALE * nn.functional.cross_entropy(network.logits(features[judged]), modes[judged]).item()

    kept_energy = energy()
    for level in with_progress(range(ANNEALINGS), "Annealing the classifier" if anneal else "Backpropagation alone"):
        kept = copy.deepcopy((network.state_dict(), optimiser.state_dict()))
        if anneal:
            _move_at_random(network)
        optimiser.param_groups[0]["lr"] = _PEAK_LEARNING_RATE * (1 + math.cos(math.pi * level / ANNEALINGS)) / 2
        for batch in batches[level]:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network.logits(features[batch]), modes[batch]).backward()
            optimiser.step()
        if anneal:
            new_energy, temperature = energy(), INITIAL_TEMPERATURE * DECAY_FACTOR**level
            if metropolis_accepts(new_energy - kept_energy, temperature, torch.rand(()).item()):
                kept_energy = new_energy
            else:
                network.load_state_dict(kept[0])
                optimiser.load_state_dict(kept[1])
    return network


@torch.no_grad()
def _move_at_random(network: nn.Module) -> None:
    for weights in network.parameters():
        weights.add_(STEP_FACTOR * weights.std() * torch.randn_like(weights))
