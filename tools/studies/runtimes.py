"""The runtimes that exported graphs are tried in, by the studies and the tests. Each runs on one thread."""

import sys
from collections.abc import Callable

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from peddet.compute.onnx_graph import OnnxGraph
from peddet.runs.export import Run


def in_onnxruntime(content: bytes) -> Run:
    return OnnxGraph(content).run


def in_openvino(content: bytes, precision: str = "f32") -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or the import is reported to Intel
    import openvino

    core = openvino.Core()
    # An untrained YOLO's activations fade to denormal numbers, which would slow it unfairly.
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision, "CPU_DENORMALS_OPTIMIZATION": True}
    request = core.compile_model(core.read_model(content), "CPU", settings).create_infer_request()
    return lambda batch: request.infer([batch], share_inputs=True)[0]


def in_opencv(content: bytes) -> Run:
    net = cv2.dnn.readNetFromONNX(np.frombuffer(content, np.uint8))

    def run(batch: np.ndarray) -> np.ndarray:
        net.setInput(batch)
        return net.forward()

    return run


def in_float16(content: bytes) -> Run:
    """Rounds every weight, and the result of every operator, to float16. Sums within an operator stay in float32."""
    import onnxruntime  # only after peddet, which switches its telemetry off

    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(content))
    graph = model.graph
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(_rounded(numpy_helper.to_array(tensor)), tensor.name))
    floats = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT}
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for place, name in enumerate(node.output):
            if name in floats:
                node.output[place] = f"{name}/exact"
                nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/half"], to=TensorProto.FLOAT16))
                nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT))
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # or the casts may go
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return lambda batch: session.run(None, {graph.input[0].name: batch})[0]


def in_float16_from_the_input(content: bytes) -> Run:
    run = in_float16(content)
    return lambda batch: run(_rounded(batch))


def _rounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(np.float32)


RUNTIMES: dict[str, Callable[[bytes], Run]] = {
    "onnxruntime": in_onnxruntime,
    "openvino": in_openvino,
    "opencv": in_opencv,
    "float16": in_float16,
    "float16-input": in_float16_from_the_input,
    "openvino-bf16": lambda content: in_openvino(content, "bf16"),
}
