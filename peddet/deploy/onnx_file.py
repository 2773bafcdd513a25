"""A model as one ONNX file."""

import json

import numpy as np
from onnx import helper

from peddet import __version__
from peddet.deploy.stages import pipeline
from peddet.deploy.tracing import trace
from peddet.detection.model import Model

_CONTRACT = (
    "Finds pedestrians in a thermal frame. `frame` may be in any unit where warmer is larger. Each row of "
    "`detections` is x1, y1, x2, y2 in pixels and a confidence, best first, with rows of zeros after the last box."
)


def content(model: Model, width: int, height: int) -> bytes:
    """The file for frames of one size. Raises NotExportable, with the reason, if a stage has no graph."""
    frame = np.zeros((1, 1, height, width), np.float32)
    graph = trace(lambda frame: {"detections": pipeline.detect(model, frame.reshape(height, width))}, frame=frame)
    graph.producer_name = "peddet"
    graph.producer_version = __version__
    graph.doc_string = _CONTRACT
    metadata = {
        "pipeline": model.pipeline.name,
        "min_height": f"{model.pipeline.min_height:g}",
        "threshold": repr(model.threshold),
        "terms": model.pipeline.provenance.terms_in_words,
        "card": json.dumps(dict(model.card)),
    }
    helper.set_model_props(graph, metadata)
    return graph.SerializeToString()
