"""From a trained PyTorch network to an ONNX graph, in float32 or in int8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import compose, parser
from onnxruntime import quantization
from torch import nn

from peddet.compute.onnx_graph import OnnxGraph


def exported(net: nn.Module, shape: tuple[int, ...], name: str, free_axes: Mapping[int, str]) -> OnnxGraph:
    """In float32, with the batch normalisations folded into the convolutions."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this exporter is deprecated, but the newer needs more packages
        torch.onnx.export(
            net.eval(),
            (torch.zeros(shape),),
            file,  # type: ignore[arg-type, unused-ignore]
            input_names=[name],
            dynamic_axes={name: dict(free_axes)},
            opset_version=17,
            dynamo=False,
        )
    return OnnxGraph(file.getvalue())


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, name: str, batches: Iterable[np.ndarray]) -> None:
        self._feeds = ({name: batch} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantised(graph: OnnxGraph, batches: Iterable[np.ndarray]) -> OnnxGraph:
    """In int8, over the ranges that the batches reach on average.

    The last layer stays in float32 for its precision, and so does a kernel on a few channels, which is faster that way.
    """
    model = onnx.load_from_string(graph.content)
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm")]
    thin = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 4 and tensor.dims[1] <= 3}
    in_float32 = [node.name for node in layers if node is layers[-1] or node.input[1] in thin]
    # The quantiser logs advice to the root logger, which would then give itself a handler and repeat every message.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(graph.content)
            quantization.quantize_static(
                source,
                target,
                _Examples(model.graph.input[0].name, batches),
                op_types_to_quantize=["Conv", "Gemm", "Relu", "Add", "Resize"],
                nodes_to_exclude=in_float32,
                per_channel=True,
                reduce_range=True,  # 7-bit weights: without VNNI, pairs of 8-bit products overflow 16 bits
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True},
            )
            model = onnx.load(target)
    finally:
        logging.disable(logging.NOTSET)
        logging.root.removeHandler(placeholder)
    speed_up_doubling(model)
    return OnnxGraph(model.SerializeToString())


# With channels last, as onnxruntime keeps them between int8 convolutions, doubling is two copies of whole blocks.
_DOUBLING = """doubling (uint8[N, C, H, W] small) => (uint8[N, C, H2, W2] large) {
    pixels = Transpose<perm = [0, 2, 3, 1]>(small)
    third_and_fifth = Constant<value_ints = [2, 4]>()
    apart = Unsqueeze(pixels, third_and_fifth)
    wide = Concat<axis = 4>(apart, apart)
    tall = Concat<axis = 2>(wide, wide)
    shape = Shape(pixels)
    factors = Constant<value_ints = [1, 2, 2, 1]>()
    doubled_shape = Mul(shape, factors)
    doubled = Reshape(tall, doubled_shape)
    large = Transpose<perm = [0, 3, 1, 2]>(doubled)
}"""


def speed_up_doubling(model: onnx.ModelProto) -> None:
    """Replace each DequantizeLinear, Resize and QuantizeLinear in a row. onnxruntime's Resize copies byte by byte."""
    nodes = list(model.graph.node)
    for resize in [node for node in nodes if node.op_type == "Resize"]:
        (before,) = (node for node in nodes if resize.input[0] in node.output)
        (after,) = (node for node in nodes if resize.output[0] in node.input)
        doubling = compose.add_prefix_graph(parser.parse_graph(_DOUBLING), f"{resize.name}/")
        doubling.node[0].input[0] = before.input[0]
        doubling.node[-1].output[0] = after.output[0]
        place = nodes.index(after)
        nodes[place : place + 1] = doubling.node
        (scales,) = (node for node in nodes if resize.input[2] in node.output)
        for unused in (before, resize, scales):
            nodes.remove(unused)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
