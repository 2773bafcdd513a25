"""A model as one ONNX file."""

import json
import math
from typing import Literal

import numpy as np
import onnx
from onnx import helper

from peddet import __version__, boxes
from peddet.deploy.stages import crop_network, pipeline
from peddet.deploy.tracing import Tensor, trace
from peddet.detection.model import Model

Form = Literal["plain", "portable", "yolo"]  # "yolo" is the portable graph in ultralytics' layout

_CONTRACT = (
    "Finds pedestrians in a thermal frame. `frame` may be in any unit where warmer is larger. Each row of "
    "`detections` is x1, y1, x2, y2 in pixels and a confidence, best first, with rows of zeros after the last box."
)
_YOLO_CONTRACT = (
    "Finds pedestrians in a white-hot thermal picture. `images` is RGB from 0 to 1. Each column of `output0` is "
    "centre x, centre y, width and height in pixels and a confidence, best first, with zeros after the last box."
)
_LUMA = np.array([[0.299, 0.587, 0.114]])
_FEWEST_COLUMNS = 8  # ultralytics takes six for another layout, and other tools take the shorter axis for the values


def content(model: Model, width: int, height: int, form: Form = "plain") -> bytes:
    """The file for frames of one size. Raises NotExportable, with the reason, if a stage has no graph."""
    metadata = {
        "pipeline": model.pipeline.name,
        "min_height": f"{model.pipeline.min_height_in(height):g}",
        "threshold": repr(model.threshold),
        "terms": model.pipeline.provenance.terms_in_words,
        "card": json.dumps(dict(model.card)),
    }
    if form == "yolo":
        graph = _yolo_graph(model, width, height)
        metadata |= _yolo_metadata(width, height)
    else:
        frame = np.zeros((1, 1, height, width), np.float32)
        graph = trace(lambda frame: {"detections": pipeline.detect(model, frame)}, form == "portable", frame=frame)
        graph.doc_string = _CONTRACT
    graph.producer_name = "peddet"
    graph.producer_version = __version__
    helper.set_model_props(graph, metadata)
    return graph.SerializeToString()


def most_people(model: Model, form: Form) -> int:
    """That the graph can report in one frame."""
    network, limit = model.pipeline.crop_network, model.pipeline.max_candidates
    if form == "plain" or network is None:
        return limit
    return crop_network.portable_places(network, limit)


def signature(content: bytes) -> str:
    """The names and shapes of a file's input and output."""
    graph = onnx.load_from_string(content).graph
    ends = (*graph.input, *graph.output)
    return " to ".join(f"{end.name} {tuple(d.dim_value for d in end.type.tensor_type.shape.dim)}" for end in ends)


def _yolo_graph(model: Model, width: int, height: int) -> onnx.ModelProto:
    def detect(images: Tensor) -> dict[str, Tensor]:
        rows = pipeline.detect(model, (_LUMA @ images.reshape(3, -1)).reshape(height, width))
        found = rows[:, :4]
        columns = np.hstack([boxes.centres(found), found[:, 2:] - found[:, :2], rows[:, 4:]]).T
        if len(rows) < _FEWEST_COLUMNS:
            columns = np.pad(columns, ((0, 0), (0, _FEWEST_COLUMNS - len(rows))))
        return {"output0": columns[None]}

    graph = trace(detect, portable=True, images=np.zeros((1, 3, height, width), np.float32))
    graph.doc_string = _YOLO_CONTRACT
    return graph


def _yolo_metadata(width: int, height: int) -> dict[str, str]:
    """What ultralytics reads from its own files."""
    return {
        "description": "peddet's thermal pedestrian detector",
        "task": "detect",
        "names": str({0: "person"}),
        "batch": "1",
        "channels": "3",
        "imgsz": str([height, width]),
        "stride": str(math.gcd(32, width, height)),  # it rounds `imgsz` up to whole strides
        "end2end": "False",
        "args": str({"batch": 1, "dynamic": False, "nms": False}),
    }
