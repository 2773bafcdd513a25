"""One palette for a source, isotherms, masked arrays, and what a run says of unusable or crowded frames."""

import warnings

import cv2
import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.sources.heat.reader import HeatReader


def run(detector, frames):
    """The detections, and the notices."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return [found for _, found in detector.stream(frames)], [str(notice.message) for notice in said]


def test_a_source_keeps_its_palette_until_another_clearly_fits(scene):
    image, reader = scene.image(0), HeatReader()
    whole = cv2.applyColorMap(image, cv2.COLORMAP_JET)
    only_reds = cv2.applyColorMap(image // 12 + 180, cv2.COLORMAP_JET) + np.uint8([20, 0, 0])
    with pytest.warns(peddet.PeddetWarning) as said:
        for picture in (whole, only_reds, cv2.applyColorMap(image, cv2.COLORMAP_INFERNO)):
            reader.read(picture, "a.mp4")
        HeatReader().read(only_reds, "b.png")
    names = [str(notice.message).split("fits, ")[1].split(";")[0] for notice in said]
    assert names[:3] == ["jet", "jet", "inferno"] and names[3] != "jet"


@pytest.mark.parametrize("palette", ["white-hot", "black-hot"])
@pytest.mark.parametrize(("share", "paint"), [(1, (0, 0, 255)), (1, (0, 160, 255)), (2.5, (0, 0, 255))])
def test_an_isotherm_leaves_the_people(detector, scene, palette, share, paint):
    image = scene.image(0)
    picture = np.dstack([image if palette == "white-hot" else ~image] * 3)
    picture[image > np.percentile(image, 100 - share)] = paint
    (found,), _ = run(peddet.Detector("classic", palette=palette), [picture])
    assert boxes.iou(detector(image).xyxy, found.xyxy).max(axis=1).min() > 0.5


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_what_a_mask_hides_is_not_seen(detector, scene, rng, kind):
    frame = scene.image(0).astype(kind) + 7000
    frame[:50] = rng.integers(0, 60000, frame[:50].shape)
    masked = np.ma.array(frame, mask=np.indices(frame.shape)[0] < 50)
    assert boxes.iou(detector(scene.image(0)).xyxy, detector(masked).xyxy).max(axis=1).min() > 0.7


def test_unusable_frames_are_named_once_and_an_empty_street_is_not(detector, scene, rng):
    sky = scene.image(0)[:24]
    for frame, cause in [
        (np.full((24, 320), 7000, np.uint16), "nearly constant"),
        (rng.normal(20, 0.1, sky.shape), "noise"),
        (scene.image(0)[100:116] // 50, "few grey levels"),
        ((scene.image(0)[100:116] * np.uint16(9) + 7000).view(np.uint8), "twice as many bytes"),
    ]:
        for count in (2, 60):
            (notice,) = run(detector, [frame[:16]] * count)[1]
            assert cause in notice
    assert not run(detector, [scene.image(0)[100:116]] * 3)[1]


def test_a_few_people_do_not_hide_that_the_frames_have_few_levels(detector, scene):
    results, (notice,) = run(detector, [scene.image(k) // 50 for k in range(3)])
    assert any(map(len, results)) and "few grey levels" in notice


def test_a_crowd_that_fills_the_candidates_is_named_once(scene):
    crowd = np.tile(scene.image(0), (2, 2))
    (notice,) = run(peddet.Detector("classic", max_candidates=8), [crowd] * 3)[1]
    assert "8 candidates" in notice and "--max-candidates" in notice
    assert not run(peddet.Detector("classic"), [crowd])[1]
