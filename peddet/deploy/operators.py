"""What a traced graph needs beyond numpy's functions: single ONNX operators, and a model's own networks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper, version_converter

from peddet.compute.onnx_graph import OnnxGraph
from peddet.deploy.tracing import OPSET, Tensor, Traced, current, op, portable


def positive_part(values: Tensor) -> Tensor:
    return op("Relu", values)


def take(table: Tensor, indices: Tensor) -> Tensor:
    """`np.take`. In onnxruntime, GatherElements fetches single values six times as fast as Gather."""
    if portable():  # OpenVINO has it the other way round
        return op("Gather", table.ravel(), indices)
    values = op("GatherElements", table.ravel(), indices.ravel())
    return values.reshape(*(-1 if length is None else length for length in indices.shape))


def indices_where(flags: Tensor) -> Tensor:
    return op("NonZero", flags).ravel()


def highest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` highest of a row of values, highest first, and their indices. Of equals, the earlier wins."""
    return op("TopK", values, [min(count, len(values))])


def neighbours(image: Tensor, down: int, right: int) -> Tensor:
    """For each pixel, the one so far below and to the right of it, repeating the edges. Negative pads cut."""
    return op("Pad", image, [-down, -right, down, right], mode="edge")


def dilated(planes: Tensor, side: int) -> Tensor:
    """The highest value in the square around each, of one plane or of a batch of them."""
    if planes.ndim == 2:
        return dilated(planes[None, None], side).reshape(*planes.shape)
    return op("MaxPool", planes, kernel_shape=[side, side], pads=[side // 2] * 4)


def window_means(plane: Tensor, height: int, width: int) -> Tensor:
    """The mean under every window that fits, by the window's first value."""
    means = op("AveragePool", op("AveragePool", plane[None, None], kernel_shape=[height, 1]), kernel_shape=[1, width])
    return means.reshape(*means.shape[2:])


def block_means(image: Tensor, side: int) -> Tensor:
    """The means of whole square blocks."""
    rows, columns = (length // side for length in image.shape)
    if not portable():
        means = op("AveragePool", image[None, None], kernel_shape=[side, side], strides=[side, side])
        return means.reshape(rows, columns)
    return block_sums([image[: side * rows, : side * columns]], side, 1 / side**2).reshape(rows, columns)


def block_sums(images: Sequence[Tensor], side: int, weight: float = 1) -> Tensor:
    """(images, blocks) of images that hold whole blocks. In OpenVINO this is quicker than pooling single channels."""
    columns = np.concatenate([image.reshape(-1, side, image.shape[1]).sum(axis=1) for image in images])
    run = math.gcd(columns.size // side, 16)  # blocks at a time, which fills a processor's vectors
    return (columns.reshape(-1, run * side) @ (weight * np.eye(run).repeat(side, axis=0))).reshape(len(images), -1)


def bilinear(image: Tensor, width: int, height: int) -> Tensor:
    if not portable():
        return op("Resize", image, None, None, [height, width], mode="linear")
    # Resize is only portable in four axes, where OpenVINO takes ten times as long for a single channel.
    places = ((np.arange(height) + 0.5) * len(image) / height - 0.5).clip(0, len(image) - 1)
    above = places.astype(np.int32)
    upper, lower = image[above], image[np.minimum(above + 1, len(image) - 1)]
    rows = upper + (places - above)[:, None] * (lower - upper)
    return op("Resize", rows[None, :, None], None, None, [1, height, 1, width], mode="linear").reshape(height, width)


_STANDARD_DOMAINS = ("", "ai.onnx")
# What a network may hold besides its quantisation, to be part of a portable graph.
_PORTABLE_LAYERS = {"Add", "BatchNormalization", "Concat", "Conv", "Flatten", "Gemm", "Identity", "Relu", "Resize"}
# In an int8 network, `speed_up_doubling` has replaced each Resize by nodes from the first of these values to the last.
_DOUBLING_START, _DOUBLING_END = "/pixels", "/doubled"


class NotExportable(Exception):
    """Its message is the reason, as a clause that follows the model's name."""


def run_network(network: OnnxGraph, batch: Tensor, shape: Sequence[int | None]) -> Tensor:
    """The network's first output, which has this shape. In a portable graph it is computed in floats."""
    if portable():
        return _in_floats(_standard(network).graph, batch)
    recording = current()
    graph = compose.add_prefix_graph(_standard(network).graph, recording.new_name("network") + "/")
    output = recording.placeholder(batch.dtype, shape)
    recording.constants += graph.initializer
    recording.nodes.append(helper.make_node("Identity", [batch.value.info.name], [graph.input[0].name]))
    recording.nodes += graph.node
    recording.nodes.append(helper.make_node("Identity", [graph.output[0].name], [output.info.name]))
    return Traced(output)


def _in_floats(graph: onnx.GraphProto, batch: Tensor) -> Tensor:
    """Traces the layers anew, with the values that their int8 weights stand for."""
    values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values |= {"": None, graph.input[0].name: batch}
    being_doubled = None
    for node in graph.node:
        if being_doubled is not None:
            if node.op_type == "Transpose" and node.input[0].endswith(_DOUBLING_END):
                values[node.output[0]], being_doubled = _doubled(being_doubled), None
        elif node.op_type == "Transpose" and node.output[0].endswith(_DOUBLING_START):
            being_doubled = values[node.input[0]]
        else:
            values[node.output[0]] = _layer(node, [values[name] for name in node.input])
    return values[graph.output[0].name]


def _layer(node: onnx.NodeProto, inputs: Sequence[Any]) -> Any:
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    if node.op_type == "Constant" and "value" in attributes:
        return numpy_helper.to_array(attributes["value"])
    if node.op_type == "QuantizeLinear":
        return _rectified(*inputs)
    if node.op_type == "DequantizeLinear":
        return inputs[0] if isinstance(inputs[0], Traced) else _dequantised(*inputs, **attributes)
    if node.op_type not in _PORTABLE_LAYERS:
        raise NotExportable(f"has a network with the operator {node.op_type!r}, which a portable graph cannot hold")
    return op(node.op_type, *inputs, **attributes)


def _rectified(activations: Tensor, scale: np.ndarray, zero: np.ndarray) -> Tensor:
    """The quantiser removes a ReLU by starting the range at zero. Other ranges, and all rounding, are left out."""
    limits = np.iinfo(zero.dtype)
    return activations.clip(0, scale * (limits.max - limits.min)) if zero == limits.min else activations


def _dequantised(weights: np.ndarray, scale: np.ndarray, zero: np.ndarray, axis: int = 1) -> np.ndarray:
    along_axis = [-1 if other == axis else 1 for other in range(weights.ndim)]
    return (weights.astype(np.float32) - zero.reshape(along_axis)) * scale.reshape(along_axis)


def _doubled(planes: Tensor) -> Tensor:
    return op(
        "Resize",
        planes,
        None,
        [1.0, 1.0, 2.0, 2.0],
        mode="nearest",
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    )


def _standard(network: OnnxGraph) -> onnx.ModelProto:
    model = onnx.load_from_string(network.content)
    for node in model.graph.node:
        if node.domain not in _STANDARD_DOMAINS:
            raise NotExportable(f"has a network with the operator {node.op_type!r}, which is not standard ONNX")
    try:
        return version_converter.convert_version(model, OPSET)
    except (RuntimeError, version_converter.ConvertError):
        raise NotExportable(f"has a network that cannot be written in ONNX opset {OPSET}") from None
