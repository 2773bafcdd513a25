from dataclasses import replace

import cv2
import numpy as np
import pytest

from peddet import boxes
from peddet.evaluation.labelled import LabelledFrame
from peddet.training.augment import frame_store, mosaics
from peddet.training.augment.cutouts import Outlines
from peddet.training.augment.frame_store import FrameStore, StoredFrame
from peddet.training.augment.mosaics import Supply
from peddet.training.views import View


@pytest.fixture
def frame(tmp_path):
    """A white block on black stands for a person."""
    image = np.zeros((200, 240), np.uint8)
    image[60:140, 100:132] = 255
    cv2.imwrite(str(tmp_path / "block.png"), image)
    return LabelledFrame(0, tmp_path / "block.png", np.array([[100.0, 60, 132, 140]]), np.empty((0, 4)))


@pytest.fixture
def outlines():
    parts = np.zeros((1, 128, 80), np.uint8)
    parts[0, 4:124, 20:60] = 2
    return Outlines(parts, parts)


@pytest.mark.parametrize("zoom", [0.2, 0.45, 1, 1.7])
def test_a_windows_box_stays_on_its_person(frame, zoom):
    corner, size = np.array([40, 20]) * zoom, np.rint(np.array([170, 160]) * zoom).astype(int)
    view = StoredFrame.of(frame).window(corner, np.array([1.1 * zoom, zoom]), size, tilt=0.05)
    moments = cv2.moments(view.image)
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(centroid, boxes.centres(view.people)[0], atol=0.1)
    assert moments["m00"] == pytest.approx(boxes.areas(view.people)[0], rel=0.03)


@pytest.mark.parametrize("tile", ["_tile_either_way", "_unaltered_tile"])
def test_every_box_of_a_mosaic_lies_on_a_person(frame, rng, monkeypatch, tile):
    monkeypatch.setattr(mosaics, "_regraded", lambda image, *_: image)
    source, people = mosaics.Mosaics([Supply(FrameStore([frame], 1))]), 0
    for _ in range(100):
        view = mosaics._tiled(getattr(source, tile), np.array([mosaics.WIDTH, mosaics.HEIGHT]), rng)
        for x1, y1, x2, y2 in np.rint(view.people).astype(int):
            assert view.image[y1:y2, x1:x2].mean() > 0.7
            people += 1
    assert people > 100


def test_mosaics_have_one_size_and_repeat_with_their_seed(frame, outlines, tmp_path):
    cv2.imwrite(str(tmp_path / "dot.png"), np.zeros((3, 2), np.uint8))
    dot = replace(frame, path=tmp_path / "dot.png", people=np.empty((0, 4)))
    source = mosaics.Mosaics([Supply(FrameStore([frame, dot], 1)), Supply(FrameStore([dot], 1))], outlines)
    for seed in range(80):
        draw = source.draw if seed % 2 else source.draw_unaltered
        view = draw(np.random.default_rng(seed))
        assert (view.image.shape, view.image.dtype) == ((mosaics.HEIGHT, mosaics.WIDTH), np.float32)
        assert np.isfinite(view.image).all()
        assert ((view.people >= 0) & (view.people <= (mosaics.WIDTH, mosaics.HEIGHT) * 2)).all()
        np.testing.assert_array_equal(view.image, draw(np.random.default_rng(seed)).image)


def test_a_supply_gives_people_as_often_as_its_weight_says(frame, rng, monkeypatch):
    monkeypatch.setattr(mosaics, "_regraded", lambda image, *_: image)
    wide = replace(frame, people=np.array([[76.0, 60, 156, 140]]))
    supplies = [Supply(FrameStore([frame], 1), 1, 1), Supply(FrameStore([wide], 1), 3, 0)]
    monkeypatch.setattr(mosaics, "PERSON_SHARE", 1)
    people = np.vstack([mosaics.Mosaics(supplies)._tile(np.array([256, 160]), rng).people for _ in range(300)])
    assert np.mean(people[:, 2] - people[:, 0] > 0.55 * boxes.heights(people)) == pytest.approx(0.75, abs=0.08)


def test_a_mast_leaves_the_far_side_of_one_person_and_all_of_the_next(rng):
    people, hidden = np.array([[100.0, 40, 132, 120], [140, 40, 172, 120]]), []
    for _ in range(200):
        image = mosaics._with_mast(View(np.zeros((160, 256), np.float32), people, people[:0]), rng).image
        shares = [(image[40:120, int(x1) : int(x2)] != 0).mean() for x1, _, x2, _ in people]
        assert min(shares) == 0
        hidden.append(max(shares))
    assert 0.4 < max(hidden) < 0.6


def test_a_crowds_boxes_cover_it_and_the_nearest_shows_whole(outlines, rng):
    crowd, people, shown = outlines.crowd(6, rng)
    covered = np.zeros_like(crowd.cover)
    for x1, y1, x2, y2 in people.astype(int):
        covered[y1:y2, x1:x2] = 1
    np.testing.assert_array_equal(crowd.cover, covered)
    assert shown[-1] == 1 > shown.min()


def test_a_set_too_large_for_memory_is_sampled(frame, monkeypatch):
    monkeypatch.setattr(frame_store, "MAX_PIXELS", 3 * 200 * 240)
    assert len(FrameStore([frame] * 10, 1).frames) == 3
