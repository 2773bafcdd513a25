import numpy as np
import pytest
from pycocotools import mask

from peddet import boxes


def random_boxes(rng, count):
    return boxes.from_xywh(rng.uniform(5, 60, (count, 4)))


def test_overlaps_agree_with_pycocotools(rng):
    a, b = random_boxes(rng, 30), random_boxes(rng, 20)
    expected = [mask.iou(boxes.to_xywh(a), boxes.to_xywh(b), [crowd] * 20) for crowd in (0, 1)]
    np.testing.assert_allclose(boxes.iou(a, b), expected[0], atol=1e-12)
    np.testing.assert_allclose(boxes.share_inside(a, b), expected[1].max(axis=1), atol=1e-12)


def test_moving_by_the_offsets_reaches_the_targets(rng):
    a, b = (boxes.with_aspect(random_boxes(rng, 20)) for _ in range(2))
    np.testing.assert_allclose(boxes.moved(a, boxes.offsets(a, b)), b)


@pytest.mark.parametrize("of_smaller", [False, True])
def test_suppression_matches_a_plain_twin(rng, of_smaller):
    found, scores = random_boxes(rng, 200), rng.random(200)
    overlap = boxes.iou(found, found)
    if of_smaller:
        overlap = boxes.intersections(found, found) / np.minimum.outer(boxes.areas(found), boxes.areas(found))
    expected = []
    for index in np.argsort(-scores):
        if not (overlap[index, expected] > 0.5).any():
            expected.append(index)
    assert boxes.suppress(found, scores, overlap=0.5, of_smaller=of_smaller).tolist() == expected
    assert boxes.suppress(found, scores, overlap=0.5, of_smaller=of_smaller, limit=3).tolist() == expected[:3]
