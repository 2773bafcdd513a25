import ast
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

import peddet
from peddet import boxes
from peddet.compute.onnx_graph import OnnxGraph
from peddet.deploy import onnx_file, operators
from peddet.detection import storage
from peddet.detection.classifier import Classifier
from peddet.detection.segmentation import learned
from peddet.evaluation import coco
from peddet.runs.export import Agreement, graph_detections, yolo_detections

# Each is in onnx-tensorrt's docs/operators.md for TensorRT 8.5 and 10.15. Look a new one up before you add it.
IN_TENSORRT = {
    *("Abs", "Add", "And", "AveragePool", "BatchNormalization", "Cast", "Clip", "Concat", "Conv", "Div", "Exp"),
    *(
        "Flatten",
        "Floor",
        "Gather",
        "Gemm",
        "Greater",
        "GreaterOrEqual",
        "Identity",
        "IsNaN",
        "Less",
        "Log",
        "MatMul",
        "Max",
    ),
    *("MaxPool", "Min", "Mul", "Neg", "Not", "Or", "Pad", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu"),
    *("Reshape", "Resize", "Slice", "SpaceToDepth", "Sqrt", "Sub", "TopK", "Transpose", "Unsqueeze", "Where", "Xor"),
}
RUNTIMES = ["onnxruntime", "openvino", "opencv", "float16"]
SIZE = (301, 211)  # multiples of nothing


@pytest.fixture(scope="module")
def model():
    return storage.load_model("accurate")


@pytest.fixture(scope="module")
def content(model):
    return onnx_file.content(model, *SIZE, "portable")


@pytest.fixture(scope="module")
def images(scene):
    return [scene.image(index)[: SIZE[1], : SIZE[0]] for index in (0, 40, 80)]


def assert_the_librarys_people(model, images, given):
    agreement = Agreement.of(map(peddet.Detector(model), images), given)
    assert agreement.expected >= 5 and agreement.differing <= 1


def test_nodes_that_a_runtime_may_fuse_have_names_of_their_own(content):
    names = [node.name for node in onnx.load_from_string(content).graph.node if node.op_type != "Identity"]
    assert all(names) and len(set(names)) == len(names)


@pytest.mark.parametrize("form", ["portable", "yolo"])
def test_the_graph_is_static_and_has_only_what_tensorrt_lists(form, model):
    stored = onnx.load_from_string(onnx_file.content(model, *SIZE, form))
    onnx.checker.check_model(stored, full_check=True)
    graph = onnx.shape_inference.infer_shapes(stored, strict_mode=True).graph
    assert {node.op_type for node in graph.node} <= IN_TENSORRT
    assert len(graph.value_info) == sum(len(node.output) for node in graph.node) - 1
    assert all(side.dim_value > 0 for value in graph.value_info for side in value.type.tensor_type.shape.dim)
    for constant in map(onnx.numpy_helper.to_array, graph.initializer):
        assert constant.dtype.name in ("float32", "int32", "int64")
        if constant.dtype.kind == "f":  # converters to float16 cut what is larger
            assert abs(constant[np.isfinite(constant)]).max(initial=0) <= 10_000


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_runtime_finds_the_librarys_people_in_raw_counts(runtime, runtimes, model, content, images):
    run = runtimes[runtime](content)
    counts = [32_000 + 2 * image.astype(np.uint16) for image in images]
    assert_the_librarys_people(model, counts, (graph_detections(run, frame) for frame in counts))

    rows = run(counts[0].astype(np.float32)[None, None])
    assert rows.shape == (model.pipeline.max_candidates, 5)
    assert (np.diff(rows[:, 4]) <= 0).all() and not rows[rows[:, 4] < 0.99 * model.threshold].any()
    for value in (0, 7000, np.nan, np.inf):
        assert not run(np.full((1, 1, *SIZE[::-1]), value, np.float32)).any()


def test_counts_that_become_infinite_in_float16_are_still_the_hottest(runtimes, model, content, images):
    run = runtimes["float16-input"](content)
    counts = [np.minimum(image * (65_535 / np.percentile(image, 99.5)), 65_535).astype(np.uint16) for image in images]
    assert_the_librarys_people(model, counts, (graph_detections(run, frame) for frame in counts))


def test_a_released_model_has_a_portable_graph(repository, images):
    model = storage.load_model(repository / "tests" / "releases" / "format-2" / "accurate.npz")
    run = OnnxGraph(onnx_file.content(model, *SIZE, "portable")).run
    assert_the_librarys_people(model, images, (graph_detections(run, image) for image in images))


def test_a_descendant_keeps_the_svms_that_it_inherited(model, images):
    silent = replace(model.classifier.svm, coefficients=0 * model.classifier.svm.coefficients, bias=0.0)
    pipeline = replace(model.pipeline, inherited_svms=(model.classifier,), max_candidates=12)
    descendant = replace(model, pipeline=pipeline, classifier=Classifier(silent, 1 + model.classifier.fusion))
    run = OnnxGraph(onnx_file.content(descendant, *SIZE, "portable")).run
    assert_the_librarys_people(descendant, images, (graph_detections(run, image) for image in images))


@pytest.mark.parametrize("form", ["plain", "portable"])
def test_both_graphs_search_small_frames_further_and_mirror_the_second_look(form, model, scene):
    crop_network = replace(model.pipeline.crop_network, mirrors=True)
    pipeline = replace(model.pipeline, crop_network=crop_network, min_height=24, small_frame_share=0.6)
    model = replace(model, pipeline=pipeline)
    images = [cv2.resize(scene.image(index), (106, 85), interpolation=cv2.INTER_AREA) for index in (0, 40, 80)]
    run = OnnxGraph(onnx_file.content(model, 106, 85, form)).run
    given = [graph_detections(run, image) for image in images]
    assert_the_librarys_people(model, images, given)
    assert min(boxes.heights(found.xyxy).min() for found in given) < 0.85 * model.pipeline.min_height


def test_an_int8_network_gives_nearly_the_same_in_floats(model, through, image):
    network, cells = model.pipeline.segmenter.graph, learned.network_input(image, model.pipeline.segmenter.inputs)
    expected = network.run(cells)
    given = through(lambda x: operators.run_network(network, x, expected.shape), cells, portable=True)
    assert np.sqrt(((given - expected) ** 2).mean()) < 0.05 * expected.std()


def test_the_yolo_graph_has_ultralytics_layout_and_the_same_people(model, content, images):
    yolo = OnnxGraph(onnx_file.content(model, *SIZE, "yolo"))
    assert onnx_file.signature(yolo.content) == (
        f"images (1, 3, 211, 301) to output0 (1, 5, {model.pipeline.max_candidates})"
    )
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(yolo.content).metadata_props}
    assert (metadata["task"], ast.literal_eval(metadata["names"])) == ("detect", {0: "person"})
    assert ast.literal_eval(metadata["imgsz"]) == [211, 301] and 211 % int(metadata["stride"]) == 0

    given, expected = yolo_detections(yolo.run, images[0]), graph_detections(OnnxGraph(content).run, images[0])
    assert len(expected)
    np.testing.assert_allclose(given.xyxy, expected.xyxy, atol=0.05)
    np.testing.assert_allclose(given.confidence, expected.confidence, atol=0.01)


def test_a_yolo_output_is_never_six_wide_which_ultralytics_takes_for_finished_boxes(model):
    few = replace(model, pipeline=replace(model.pipeline, max_candidates=6))
    assert onnx_file.signature(onnx_file.content(few, 64, 64, "yolo")).endswith("(1, 5, 8)")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_on_real_frames_each_runtime_gives_the_librarys_boxes(runtime, runtimes, model, real_data):
    frames = coco.read_labels(real_data / "thermal" / "test.json").frames
    images = [frame.read() for frame in frames if frame.dataset == "camel"][::3]
    run = runtimes[runtime](onnx_file.content(model, *images[0].shape[::-1], "portable"))
    agreement = Agreement.of(map(peddet.Detector(model), images), (graph_detections(run, image) for image in images))
    assert agreement.matched >= 0.95 * agreement.expected > 50 and agreement.extra <= 0.05 * agreement.expected


def test_a_crowd_beyond_the_cap_does_not_cost_the_nearest_person_their_place(model, scene):
    image, people = scene.image(0), scene.labels(0)[0]
    person = people[boxes.heights(people).argmax()][None]
    side = 1.3 * boxes.heights(person)[0]
    tile = cv2.getRectSubPix(image, (round(side / 2), round(side)), boxes.centres(person)[0].tolist())
    crowd = np.tile(cv2.resize(tile, (32, 64), interpolation=cv2.INTER_AREA), (4, 10))
    near = cv2.resize(tile, (128, 256))
    near[150:] = near[:106, :1]  # half hidden, so that every far person outscores them
    frame = np.hstack([crowd, near])
    few = replace(model, pipeline=replace(model.pipeline, max_candidates=24))
    found = graph_detections(OnnxGraph(onnx_file.content(few, 448, 256, "portable")).run, frame)
    assert 14 < len(found) <= onnx_file.most_people(few, "portable") == 18
    assert boxes.heights(found.xyxy).max() > 100
