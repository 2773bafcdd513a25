import runpy

import numpy as np
import pytest

from peddet.compute.onnx_graph import OnnxGraph
from peddet.deploy.tracing import trace
from peddet.detection.features import tone


@pytest.fixture(scope="session")
def runtimes(repository):
    """By name, functions from a graph's content to a function that runs it."""
    return runpy.run_path(repository / "tools" / "studies" / "runtimes.py")["RUNTIMES"]


@pytest.fixture(scope="session")
def graphed():
    """Traces a function of one array like the example, and gives a function that runs that graph."""

    def graphed(function, example, portable=False):
        return OnnxGraph(trace(lambda x: {"y": function(x)}, portable, x=example).SerializeToString()).run

    return graphed


@pytest.fixture(scope="session")
def through(graphed):
    """What the graph of a function gives for one array, whose floats are given to it as float32."""

    def through(function, array, portable=False):
        array = np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None)
        return graphed(function, array, portable)(array)

    return through


@pytest.fixture(scope="session")
def image(scene):
    """Tone-normalised, with sides that are multiples of nothing."""
    return tone.normalise(scene.image(0)[60:211, 17:300])
