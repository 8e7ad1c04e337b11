"""Gradient descent, as all networks but the classifier are trained."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from flywheel_tools.terminal.progress import with_progress


def descend(
    network: nn.Module,
    batch_loss: Callable[[], Tensor],
    steps: int,
    peak_rate: float,
    description: str,
    decay: float = 0.01,
) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=steps, pct_start=0.1)
    for _ in with_progress(range(steps), description):
        optimiser.zero_grad()
        batch_loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
