from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection import storage
from peddet.detection.features import tone
from peddet.detection.segmentation import learned
from peddet.files import modelfile


@pytest.fixture(scope="module")
def segmenter():
    return storage.load_model("accurate").pipeline.segmenter


def enlarged(scene, height):
    """The synthetic scene around its tallest walker, who is made `height` px tall, and that walker's box."""
    people = scene.labels(0)[0]
    person = people[boxes.heights(people).argmax()][None]
    zoom = height / boxes.heights(person)[0]
    corner = boxes.centres(person)[0] * zoom - (320, 256)
    matrix = np.column_stack([zoom * np.eye(2), zoom / 2 - 0.5 - corner])
    frame = cv2.warpAffine(scene.image(0), matrix, (640, 512), borderMode=cv2.BORDER_REPLICATE)
    return frame, boxes.with_aspect(person * zoom - np.tile(corner, 2))


def test_outputs_decode_to_the_boxes_that_they_state():
    outputs = np.full((4, 3, 5), -9, np.float32)
    outputs[:, 2, 1] = 1.5, 0.25, -0.5, np.log(2)
    found, scores = learned.decoded(outputs, floor=-3)
    np.testing.assert_allclose(found, [[14 - 0.41 * 48, 16 - 48, 14 + 0.41 * 48, 16 + 48]], atol=1e-4)
    assert scores.tolist() == [1.5]
    with_width = np.concatenate([outputs, np.full((1, 3, 5), np.log(200 / (0.41 * 48)), np.float32)])
    np.testing.assert_allclose(learned.decoded(with_width, floor=-3)[0], [[-86, -32, 114, 64]], atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "min_height", "steps"),
    [(512, 24, [1, 4]), (120, 24, [1]), (1080, 24, [1, 4, 16]), (512, 60, [2, 8]), (200, 12, [0.5, 2]), (15, 24, [])],
)
def test_levels_reach_from_the_least_height_to_the_whole_frame(rows, min_height, steps):
    assert [step for _, step in learned.levels(np.zeros((rows, 300), np.float32), min_height)] == steps


def test_a_coarser_level_holds_the_means_of_whole_blocks(rng):
    image = rng.random((203, 90), np.float32)
    _, (quarter, _) = learned.levels(image, 24)
    np.testing.assert_allclose(quarter, image[:200, :88].reshape(50, 4, 22, 4).mean(axis=(1, 3)), atol=1e-6)


@pytest.mark.parametrize("height", [26, 45, 90, 130, 180, 300, 500])
def test_people_of_any_height_are_found(scene, height):
    frame, person = enlarged(scene, height)
    assert boxes.iou(person, peddet.Detector("accurate")(frame).xyxy).max(initial=0) > 0.5


@pytest.mark.parametrize("shown", [np.s_[:285], np.s_[:, :328]], ids=["no feet", "one side cut"])
def test_a_person_cut_by_the_border_is_found(scene, shown):
    frame, person = enlarged(scene, 110)
    visible = boxes.with_aspect(person.clip(0, frame[shown].shape[::-1] * 2))
    assert boxes.iou(visible, boxes.with_aspect(peddet.Detector("accurate")(frame[shown]).xyxy)).max(initial=0) > 0.5


@pytest.mark.parametrize(("height", "min_height", "found"), [(16, 14, True), (80, 60, True), (30, 60, False)])
def test_min_height_moves_the_search(segmenter, scene, height, min_height, found):
    frame, person = enlarged(scene, height)
    candidates = segmenter.propose(tone.normalise(frame), min_height, 32)
    assert (boxes.iou(person, candidates.boxes).max(initial=0) > 0.5) == found
    assert (boxes.heights(candidates.boxes) >= 0.85 * min_height).all()


def test_a_limit_keeps_the_best_candidates(segmenter, scene):
    image = tone.normalise(scene.image(0))
    np.testing.assert_array_equal(segmenter.propose(image, 24, 2).boxes, segmenter.propose(image, 24, 32).boxes[:2])


@pytest.mark.parametrize(("sure", "faint", "proposed"), [(0, 5, 5), (3, 30, 20), (24, 13, 24)])
def test_faint_candidates_only_fill_the_first_20_places(sure, faint, proposed):
    outputs = np.zeros((1, 4, 4, 200), np.float32)
    outputs[0, 0] = -9
    outputs[0, 0, 2, : 5 * (sure + faint) : 5] = [-1.5] * faint + [0] * sure
    network = SimpleNamespace(run=lambda cells: outputs)
    candidates = learned.LearnedSegmenter(network, floor=-2).propose(np.zeros((32, 1600), np.float32), 24, 32)
    assert candidates.scores.tolist() == [0] * sure + [-1.5] * (proposed - sure)


@pytest.mark.parametrize("damage", ["cut short", "another network"])
def test_a_damaged_segmenter_is_refused(tmp_path, damage):
    header, arrays = modelfile.load(storage.locate("accurate"), "detector")
    graph = arrays["segmenter.graph"][:1000] if damage == "cut short" else arrays["crop_network"]
    modelfile.save(tmp_path / "m.npz", "detector", header, arrays | {"segmenter.graph": graph})
    with pytest.raises(peddet.PeddetError, match=r"m\.npz: damaged"):
        peddet.Detector(tmp_path / "m.npz")
