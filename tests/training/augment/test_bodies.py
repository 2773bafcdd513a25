import numpy as np
import pytest

from peddet.training.augment import bodies


@pytest.mark.parametrize(
    ("posture", "heights", "lengths"),
    [
        ("walking", (1.6, 1.85), (0.3, 0.9)),
        ("stooping", (0.9, 1.6), (0.6, 1.3)),
        ("crouching", (0.7, 1.3), (0.5, 1.1)),
        ("crawling", (0.5, 1.0), (1.1, 1.7)),
        ("lying", (0.3, 0.9), (1.5, 1.9)),
    ],
)
def test_a_body_from_the_side_has_a_persons_measures_in_metres(posture, heights, lengths, rng):
    found = np.array([bodies.Body.random(posture, rng).seen(90, 0, rng).box for _ in range(21)])
    length, height = np.median(found[:, 2:] - found[:, :2], axis=0) / bodies.PIXELS_A_METRE
    assert heights[0] < height < heights[1]
    assert lengths[0] < length < lengths[1]


def test_the_box_is_that_of_the_body_also_when_it_is_laid_down(rng):
    for _ in range(40):
        body = bodies.drawn(rng)
        for cutout in (body, body.turned(rng.uniform(60, 120), 0.6)):
            rows, columns = np.nonzero(cutout.cover > 0.5)
            assert cutout.box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert np.isfinite(cutout.texture).all()
