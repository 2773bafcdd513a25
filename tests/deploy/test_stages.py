import math
from dataclasses import replace

import numpy as np
import onnx
import pytest

from peddet import boxes
from peddet.boxes import Suppression
from peddet.compute.onnx_graph import OnnxGraph
from peddet.compute.simd import LANES
from peddet.deploy.stages import cells, contours, crop_network, learned, pipeline, suppression, windows
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import traced
from peddet.detection import crop_network as library_network
from peddet.detection import storage
from peddet.detection.features import contours as library_contours
from peddet.detection.features import resampling
from peddet.detection.features.resampling import Framing
from peddet.detection.segmentation import LearnedSegmenter
from peddet.detection.segmentation import cells as library_cells
from peddet.detection.segmentation import channels as library_channels
from peddet.detection.segmentation import edge_pairs as library_pairs
from peddet.detection.segmentation import template as library_template
from peddet.detection.segmentation.learned import UprightSegmenter
from peddet.detection.segmentation.segmenter import SEGMENTERS, Candidates
from peddet.svm.gaussian import GaussianSVM

in_both_graphs = pytest.mark.parametrize("portable", [False, True], ids=["plain", "portable"])


@pytest.fixture
def found(rng):
    """Of every size and shape, and some across the image's edge or wholly outside it."""
    sizes = 10 ** rng.uniform(1.1, 3.1, (60, 1)) * rng.uniform(0.3, 1, (60, 2))
    return boxes.around(rng.uniform(-20, (300, 170), (60, 2)), sizes).astype(np.float32)


@pytest.fixture
def crowd(rng):
    """Rows of a box and its score, with long chains of overlaps, some equal scores and some empty boxes."""
    crowd = boxes.upright(rng.uniform(0, (200, 40), (150, 2)), rng.uniform(20, 90, 150)).clip(0, 180)
    return np.column_stack([crowd, rng.normal(size=150).round(1)]).astype(np.float32)


def rows(found, scores):
    return np.hstack([found, scores[:, None]])


def candidate_rows(candidates):
    return rows(candidates.boxes, candidates.scores)


def without_empty_places(given):
    return given[given[:, 4] > suppression.ABSENT]


@in_both_graphs
def test_patches(portable, through, image, found):
    given = through(lambda x: Halvings(x).patches(Framing.of(traced(found)), 1 / 40, 21, 10), image, portable)
    np.testing.assert_allclose(
        given, resampling.patches(image, Framing.of(found.astype(float)), 1 / 40, 21, 10), atol=1e-4
    )


def test_the_descriptor_of_the_same_patches_is_the_same(through, image, found, rng):
    patches = library_contours.patches(image, found.astype(float))
    patches[:10] = rng.normal(size=patches[:10].shape)
    patches[10] = 0
    np.testing.assert_allclose(through(contours.described, patches), library_contours.described(patches), atol=1e-6)


def test_a_faint_contour_is_followed_all_the_way_from_its_one_strong_end(through):
    patch = np.zeros((1, 54, 30), np.float32)
    patch[0, :, 15:] = np.maximum(50 - np.arange(54) * 2, 25)[:, None]  # an edge that is strong in the top rows only
    patch[0, 0, 0] = 255
    given = through(contours.described, patch)
    np.testing.assert_allclose(given, library_contours.described(patch), atol=1e-6)
    assert given.reshape(8, -1)[-1].max() > 0


def test_a_portable_graph_follows_a_faint_contour_for_a_few_steps(through):
    patch = np.zeros((1, 54, 30), np.float32)
    patch[0, :, 15:] = np.maximum(50 - np.arange(54) * 2, 25)[:, None]
    patch[0, 0, 0] = 255
    given, expected = through(contours.described, patch, portable=True), library_contours.described(patch)
    np.testing.assert_allclose(given.reshape(8, -1)[0], expected.reshape(8, -1)[0], atol=1e-6)
    assert given.reshape(8, -1)[-1].max() == -1


def test_the_descriptor_of_boxes(through, image, found):
    given = through(lambda x: contours.describe(Halvings(x), traced(found)), image)
    same = np.isclose(given, library_contours.describe(image, found.astype(float)), atol=1e-6).all(axis=1)
    assert same.mean() > 0.9  # a grey value that rounds the other way may move a point


def test_crops_and_their_scores(through, image, found):
    given = through(lambda x: crop_network.crops(Halvings(x), Framing.of(traced(found)), 3), image)
    np.testing.assert_allclose(given, library_network.crops(image, Framing.of(found.astype(float))), atol=2e-3)
    mirrored = through(lambda x: crop_network.crops(Halvings(x), Framing.of(traced(found)), 3, mirrored=True), image)
    np.testing.assert_allclose(mirrored, given[..., ::-1], atol=1e-4)
    network = storage.load_model("accurate").pipeline.crop_network
    moved = through(lambda x: crop_network.score(network, Halvings(x), traced(found)).boxes, image)
    assert np.diag(boxes.iou(moved, network.score(image, found.astype(float)).boxes)).min() > 0.95


def test_gradient_cells_and_what_the_segmenters_make_of_them(through, image):
    planes = library_cells.gradient_planes(image)
    np.testing.assert_allclose(through(cells.gradient_planes, image), planes, atol=1e-5)
    np.testing.assert_allclose(through(windows.pair_strength, planes), library_pairs.pair_strength(planes), atol=1e-5)
    everywhere = np.ones((planes.shape[1], math.ceil(planes.shape[2] / LANES)), bool)
    features = library_template.normalised(planes, everywhere)[:-1]
    given = through(windows.normalised, planes).transpose(1, 2, 0) * library_template.UNIT
    assert abs(given - features).max() <= 1 and (given == features).mean() > 0.999


@pytest.mark.parametrize("min_height", [16, 60])
@pytest.mark.parametrize("name", storage.SHIPPED)
def test_each_segmenter_proposes_the_librarys_candidates(name, min_height, through, image):
    segmenter = storage.load_model(name).pipeline.segmenter
    propose = pipeline.SEGMENTERS[segmenter.kind]
    given = through(lambda x: candidate_rows(propose(segmenter, x, min_height, 12)), image)
    expected = candidate_rows(segmenter.propose(image, min_height, 12))
    assert len(expected)
    # In int8, a rounding error in a cell can move the network's values by a whole step.
    np.testing.assert_allclose(given, expected, atol=0.25 if isinstance(segmenter, LearnedSegmenter) else 0.02)


@in_both_graphs
@pytest.mark.parametrize("shape", [(148, 280), (151, 283), (5, 3)])
def test_the_learned_segmenters_channels(shape, portable, through, image):
    part = image[: shape[0], : shape[1]].copy()
    # A square root makes 1e-3 of a rounding error around zero, which is a quarter of a step in int8.
    np.testing.assert_allclose(through(learned.channels, part, portable), library_channels.channels(part), atol=2e-3)


@in_both_graphs
@pytest.mark.parametrize(("min_height", "scale"), [(16, 1), (24, 1), (60, 1), (130, 1), (24, 0.9), (60, 0.63)])
@pytest.mark.parametrize("kind", [LearnedSegmenter, UprightSegmenter])
def test_the_learned_segmenter_on_every_level(kind, min_height, scale, portable, through, image, rng):
    network = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 13]>
        one_layer (float[1, N, R, C] cells) => (float[1, n, r, c] outputs) {
            outputs = Conv<strides = [2, 2]>(cells, weights)
        }""")
    weights = rng.normal(0, 0.3, (kind.outputs, kind.inputs, 2, 2)).astype(np.float32)
    network.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    segmenter = kind(OnnxGraph(network.SerializeToString()), floor=-0.5, scale=scale)
    given = through(lambda x: candidate_rows(learned.propose(segmenter, x, min_height, 1000)), image, portable)
    given = without_empty_places(given)
    expected = segmenter.propose(image, min_height, 1000)
    count = 10 if portable else None  # random weights make longer chains of overlaps than a portable graph follows
    given, expected = given[:count, :4], expected.boxes[:count]
    assert len(given) == len(expected) > 1
    assert boxes.iou(given, expected).max(axis=0).min() > 0.99


def test_every_segmenter_of_the_package_has_a_graph():
    assert {kind for kind, cls in SEGMENTERS.items() if cls.__module__.startswith("peddet.")} == {*pipeline.SEGMENTERS}


@pytest.mark.parametrize("vectors", [0, 30])
def test_the_svm_and_its_calibration(vectors, through, rng):
    model = storage.load_model("classic")
    points, features = rng.uniform(-1, 1, (2, 30, 20)).astype(np.float32) + 50
    svm = GaussianSVM(points[:vectors], rng.normal(0, 9, vectors).astype(np.float32), -0.3, rng.uniform(0, 0.2, 20))
    decision = replace(model.classifier, svm=svm, fusion=0.7)
    given = through(lambda x: pipeline.margin(decision, x, x[:, 0] - 50), features)
    np.testing.assert_allclose(given, decision.margin(features, features[:, 0] - 50), atol=1e-4)
    scores = np.linspace(-30, 30, 61)
    given = through(lambda x: pipeline.calibrated(model.calibration, x), scores)
    np.testing.assert_allclose(given, model.calibration.confidence(scores), rtol=1e-4, atol=1e-30)


@in_both_graphs
@pytest.mark.parametrize("settings", [Suppression(), Suppression(0.45, False), Suppression(0.45, False, nesting=0.8)])
def test_suppression(settings, portable, through, crowd):
    given = through(lambda x: candidate_rows(suppression.apply(settings, x[:, :4], x[:, 4])), crowd, portable)
    np.testing.assert_array_equal(without_empty_places(given), rows(*settings.apply(crowd[:, :4], crowd[:, 4])))


@in_both_graphs
def test_distinct_candidates(portable, through, crowd):
    crowd = crowd[boxes.areas(crowd[:, :4]) > 0]
    crowd[:, 4] -= 10  # a portable graph prefers the near among likely people, and ranks the others by score
    given = through(lambda x: candidate_rows(suppression.distinct(x[:, :4], x[:, 4], 25)), crowd, portable)
    np.testing.assert_array_equal(given, candidate_rows(Candidates.distinct(crowd[:, :4], crowd[:, 4], 25)))
