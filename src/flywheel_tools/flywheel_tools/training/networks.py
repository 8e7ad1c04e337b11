"""What the trainings share: gradient descent, and writing a network as an ONNX file that says what it is."""

import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from flywheel_control.inference.network import MODEL_FORMATS
from flywheel_tools.terminal.progress import with_progress


def descend(
    network: nn.Module,
    batch_loss: Callable[[], Tensor],
    steps: int,
    peak_rate: float,
    description: str,
    decay: float = 0.01,
) -> None:
    """As all networks but the classifier are trained."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=steps, pct_start=0.1)
    for _ in with_progress(range(steps), description):
        optimiser.zero_grad()
        batch_loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def export(
    network: nn.Module, example: dict[str, Tensor], path: Path, outputs: Sequence[str] = ("output",), **metadata: str
) -> None:
    """The first axis of each input and output may have any length."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The TorchScript exporter warns that it is the older one, and about LSTM states, which are never passed.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            tuple(example.values()),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes={name: {0: f"{name}_rows"} for name in (*example, *outputs)},
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"format_version": MODEL_FORMATS[metadata["kind"]], **metadata})
    onnx.save(model, path)
