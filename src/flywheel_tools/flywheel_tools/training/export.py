"""Writing a trained network as an ONNX file that says what it is."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch

from flywheel_control.inference.network import MODEL_FORMATS


def export(
    network: torch.nn.Module,
    example: dict[str, torch.Tensor],
    path: Path,
    outputs: Sequence[str] = ("output",),
    **metadata: str,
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
