"""A model's own networks, copied into the graph that is being traced."""

from collections.abc import Sequence

import onnx
from onnx import compose, helper, version_converter

from peddet.compute.onnx_graph import OnnxGraph
from peddet.deploy.tracing import OPSET, Tensor, Traced, current

_STANDARD_DOMAINS = ("", "ai.onnx")


class NotExportable(Exception):
    """Its message is the reason, as a clause that follows the model's name."""


def run(network: OnnxGraph, batch: Tensor, shape: Sequence[int | None]) -> Tensor:
    """The network's first output, which has this shape."""
    recording = current()
    graph = compose.add_prefix_graph(_standard(network).graph, recording.new_name("network") + "/")
    output = recording.placeholder(batch.dtype, shape)
    recording.constants += graph.initializer
    recording.nodes.append(helper.make_node("Identity", [batch.value.info.name], [graph.input[0].name]))
    recording.nodes += graph.node
    recording.nodes.append(helper.make_node("Identity", [graph.output[0].name], [output.info.name]))
    return Traced(output)


def _standard(network: OnnxGraph) -> onnx.ModelProto:
    model = onnx.load_from_string(network.content)
    for node in model.graph.node:
        if node.domain not in _STANDARD_DOMAINS:
            raise NotExportable(f"has a network with the operator {node.op_type!r}, which is not standard ONNX")
    try:
        return version_converter.convert_version(model, OPSET)
    except (RuntimeError, version_converter.ConvertError):
        raise NotExportable(f"has a network that cannot be written in ONNX opset {OPSET}") from None
