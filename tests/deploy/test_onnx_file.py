import json
from dataclasses import replace

import numpy as np
import onnx
import pytest

import peddet
from peddet.compute.onnx_graph import OnnxGraph
from peddet.deploy import onnx_file
from peddet.deploy.operators import NotExportable
from peddet.detection import storage
from peddet.evaluation import coco
from peddet.runs.export import Agreement, graph_detections

STORED = ["format-1/accurate.npz", "format-1/nested.npz", "format-1/adapted.npz", "2417d48/adapted-run/model.npz"]
PART = np.s_[70:200, :]  # of a scene, where its people are


def operator_domains(graph):
    for node in graph.node:
        yield node.domain
        for attribute in node.attribute:
            yield from operator_domains(attribute.g)


@pytest.mark.parametrize("name", [*storage.SHIPPED, *STORED])
def test_a_graph_keeps_the_contract_and_gives_the_librarys_people(name, repository, scene):
    model = storage.load_model(name if name in storage.SHIPPED else repository / "tests" / "releases" / name)
    images = [scene.image(index)[PART] for index in (0, 40, 80)]
    height, width = images[0].shape
    graph = OnnxGraph(onnx_file.content(model, width, height))

    stored = onnx.load_from_string(graph.content)
    onnx.checker.check_model(stored, full_check=True)
    assert set(operator_domains(stored.graph)) == {""}
    assert list(stored.graph.input) == [onnx.helper.make_tensor_value_info("frame", 1, (1, 1, height, width))]
    shape = (model.pipeline.max_candidates, 5)
    assert list(stored.graph.output) == [onnx.helper.make_tensor_value_info("detections", 1, shape)]

    expected = [peddet.Detector(model)(image) for image in images]
    assert sum(map(len, expected))
    for image, people in zip(images, expected, strict=True):
        rows = graph.run(image.astype(np.float32)[None, None] * 0.25 - 20)
        assert rows.shape == shape and not rows[len(people) :].any()
        np.testing.assert_allclose(rows[: len(people), :4], people.xyxy, atol=0.5)
        np.testing.assert_allclose(rows[: len(people), 4], people.confidence, atol=0.05)
    for value in (0, 7000, np.nan):
        np.testing.assert_array_equal(graph.run(np.full((1, 1, height, width), value, np.float32)), np.zeros(shape))


def test_the_card_and_the_terms_travel_in_the_metadata():
    model = storage.load_model("paper")
    metadata = {
        entry.key: entry.value for entry in onnx.load_from_string(onnx_file.content(model, 32, 32)).metadata_props
    }
    assert json.loads(metadata["card"]) == model.card
    assert "research and prototypes" in metadata["terms"]
    assert float(metadata["threshold"]) == model.threshold


def test_a_feature_version_without_a_graph_is_refused():
    model = storage.load_model("paper")
    with pytest.raises(NotExportable, match="feature version 99"):
        onnx_file.content(replace(model, pipeline=replace(model.pipeline, feature_version=99)), 32, 32)


def test_a_network_with_an_operator_that_is_not_standard_is_refused():
    model = storage.load_model("accurate")
    network = onnx.load_from_string(model.pipeline.crop_network.graph.content)
    network.graph.node[-1].domain = "com.microsoft"
    crop_network = replace(model.pipeline.crop_network, graph=OnnxGraph(network.SerializeToString()))
    with pytest.raises(NotExportable, match="not standard ONNX"):
        onnx_file.content(replace(model, pipeline=replace(model.pipeline, crop_network=crop_network)), 32, 32)


def test_agreement_counts_missed_and_extra_boxes():
    library = peddet.Detections([[0, 0, 10, 100], [50, 0, 60, 100]], [0.9, 0.8])
    graph = peddet.Detections([[0, 0, 10, 86], [50, 0, 60, 84], [90, 0, 99, 50]], [0.9, 0.8, 0.7])
    agreement = Agreement.of([library, library], [graph, graph[:0]])
    assert (agreement, agreement.differing) == (Agreement(expected=4, matched=1, extra=2), 5)


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_on_real_frames_a_graph_gives_the_librarys_boxes(name, real_data):
    frames = [frame for frame in coco.read_labels(real_data / "thermal" / "test.json").frames if frame.dataset == "lsi"]
    images = [frame.read() for frame in frames[::4]]
    graph = OnnxGraph(onnx_file.content(storage.load_model(name), *frames[0].size))
    agreement = Agreement.of(
        map(peddet.Detector(name), images), (graph_detections(graph.run, image) for image in images)
    )
    assert agreement.expected >= 20 and agreement.differing <= 2
