"""A network in ONNX, run by onnxruntime on the calling thread."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

# The key under which a tensor names its file, after the last byte of any spelling of that key's length.
_EXTERNAL_TENSOR = re.compile(rb"[\x08\x00]location")


class ExternalFilesError(ValueError):
    pass


@dataclass(frozen=True, eq=False)
class OnnxGraph:
    """Has one input. It is loaded at its first run, and anew after pickling."""

    content: bytes

    def __post_init__(self) -> None:
        if _EXTERNAL_TENSOR.search(self.content):  # onnxruntime would read them from the working directory
            raise ExternalFilesError("the network names other files")

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return OnnxGraph, (self.content,)

    def run(self, batch: np.ndarray) -> np.ndarray:
        """The first output."""
        return self._session.run(None, {self._input_name: batch})[0]

    def check(self, example: np.ndarray, shape: tuple[int, ...]) -> None:
        """Raises ValueError unless it maps the example to finite values of this shape."""
        try:
            output = self.run(example)
        except ImportError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ValueError("the network does not run") from error
        if output.shape != shape or not np.isfinite(output).all():
            raise ValueError("the network gives wrong values")

    @cached_property
    def _input_name(self) -> str:
        return self._session.get_inputs()[0].name

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":  # it may have been imported before peddet set this
            onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every batch size
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])
