import cv2
import numpy as np
import pytest

from peddet import boxes
from peddet.evaluation import coco
from peddet.evaluation.labelled import LabelledFrame
from peddet.training.augment import cameras, cutouts, street_furniture
from peddet.training.augment.augmentation import Augmentation


@pytest.fixture
def figure():
    image = np.full((100, 80), 0.2, np.float32)
    cv2.ellipse(image, (40, 50), (11, 30), 0, 0, 360, 0.8, cv2.FILLED)
    return image, np.array([25.0, 20, 55, 81])


def test_only_a_plainly_warm_shape_is_lifted(figure, rng):
    image, box = figure
    assert cutouts.lift(image, box).cover.sum() == pytest.approx((image > 0.5).sum())
    assert cutouts.lift(1 - image, box) is cutouts.lift(image + rng.normal(0, 0.4, image.shape), box) is None


def test_a_pasted_shape_lies_in_its_box_and_on_nobody(figure, rng):
    cutout, taken, signs = cutouts.lift(*figure), np.array([[0, 0, 100, 200]]), set()
    for _ in range(60):
        image = np.full((200, 300), 0.5, np.float32)
        box = cutouts.paste(image, cutout, rng.uniform(26, 90), taken, rng)
        if box is None:
            assert (image == 0.5).all()
        elif (changed := abs(image - 0.5) > 0.005).any():
            x, y, width, height = cv2.boundingRect(changed.astype(np.uint8))
            assert boxes.share_inside(np.array([[x, y, x + width, y + height]]), box[None])[0] > 0.85
            assert box[0] >= 100
            signs.add(np.sign(image.mean() - 0.5))
    assert signs == {-1, 1}


def test_a_frame_turned_into_background_ignores_its_people(figure, tmp_path, rng, monkeypatch):
    image, box = figure
    cv2.imwrite(str(tmp_path / "a.png"), (255 * np.pad(image, ((0, 60), (0, 90)), "edge")).astype(np.uint8))
    frame, turned = LabelledFrame(1, tmp_path / "a.png", box[None], np.empty((0, 4))), 0
    monkeypatch.setattr(cutouts, "paste", lambda *arguments: None)
    for _ in range(80):
        view = Augmentation(frozenset({"backgrounds"})).view(frame, rng)
        shape = boxes.from_xywh(
            np.array([cv2.boundingRect((abs(view.image - np.median(view.image)) > 0.5).astype("u1"))])
        )
        assert boxes.share_inside(shape, np.vstack([view.people, view.ignored]))[0] > 0.85
        turned += len(view.ignored)
    assert turned > 3


def test_enhancement_keeps_warm_above_cold(figure, rng):
    for _ in range(10):
        enhanced = cameras.enhanced(figure[0], rng)
        assert enhanced[figure[0] > 0.5].mean() > enhanced[figure[0] < 0.5].mean() + 0.05


def test_every_kind_gives_finite_views(sample_labels, rng):
    frames = coco.read_labels(sample_labels / "val.json").frames
    augmentation = Augmentation.of(["cameras", "enhancement", "backgrounds", "pasting", "postures"], frames, 1)
    assert augmentation.people
    assert all(np.isfinite(augmentation.view(frame, rng).image).all() for frame in frames * 3)
    assert all(np.isfinite(street_furniture.drawn(rng).texture).all() for _ in range(100))
