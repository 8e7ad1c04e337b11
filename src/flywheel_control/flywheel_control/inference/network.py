"""A trained network in an ONNX file."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from flywheel_control.files.config import InputError
from flywheel_control.records import Array

SHIPPED_MODELS = Path(__file__).parents[1] / "models"
MODEL_FORMATS = {"classifier": "3", "scheduler": "2", "motor": "1", "battery": "1", "fatigue": "1", "policy": "1"}
_EARLIER_FORMATS = {"classifier": ("2",), "scheduler": ("1",)}  # that still run
MAX_MODEL_BYTES = 100_000_000


class Network:
    """Runs on one thread, to leave the other cores to the loop."""

    def __init__(self, path: Path, kind: str, single_row: Sequence[str] = ()) -> None:
        """`single_row` names inputs that will never have more rows, which lets ONNX Runtime simplify the network."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to its maker, from the moment of its import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        for name in single_row:
            options.add_free_dimension_override_by_name(f"{name}_rows", 1)
        try:
            if path.stat().st_size > MAX_MODEL_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES} bytes")
            contents = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        try:
            self._session = onnxruntime.InferenceSession(contents, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{path}: not an ONNX model: {error}") from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if self.metadata.get("kind") != kind:
            raise InputError(f"{path}: expected a {kind} model from `flywheel train`")
        version = self.metadata.get("format_version")
        if version not in (MODEL_FORMATS[kind], *_EARLIER_FORMATS.get(kind, ())):
            raise InputError(
                f"{path}: expected model format {MODEL_FORMATS[kind]}, found {version}; run `flywheel train` again"
            )

    def __call__(self, **inputs: Array) -> Array:
        return self.outputs(**inputs)[0]

    def outputs(self, **inputs: Array) -> list[Array]:
        feed = {name: np.ascontiguousarray(value, np.float32) for name, value in inputs.items()}
        return self._session.run(None, feed)

    def bound(self, inputs: dict[str, Array], output: Array) -> Callable[[], None]:
        """Runs it from and into these float32 arrays, which must be kept. An input that it lacks is left out."""
        binding = self._session.io_binding()
        for name in (each.name for each in self._session.get_inputs()):
            binding.bind_input(name, "cpu", 0, np.float32, inputs[name].shape, inputs[name].ctypes.data)
        binding.bind_output(self._session.get_outputs()[0].name, "cpu", 0, np.float32, output.shape, output.ctypes.data)
        return functools.partial(self._session.run_with_iobinding, binding)
