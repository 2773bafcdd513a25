from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from peddet import Detections
from peddet.output import drawing
from peddet.output.drawing import annotate
from peddet.output.video import video_writer


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ([0, 0.04, 0.5, 0.52], [0, 0.04, 0.5, 0.52]),
        ([None] * 3, [0, 1 / 30, 2 / 30]),
        ([0, 0.1, 0], [0, 0.1, 0.2]),
        ([0], [0]),
    ],
)
def test_video_is_what_browsers_play_and_keeps_its_times(tmp_path, given, written):
    path = tmp_path / "12:30 %d.mp4"
    with video_writer(path) as add:
        for index, time in enumerate(given):
            add(np.full((129 + 40 * (index == 2), 165, 3), 200, np.uint8), time)
    with path.open("rb") as file, av.open(file) as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].codec_context.name == "h264"
    assert [frame.time for frame in frames] == pytest.approx(written)
    assert {(frame.width, frame.height, frame.format.name) for frame in frames} == {(166, 130, "yuv420p")}
    assert all(abs(int(frame.to_ndarray(format="rgb24")[50, 50, 0]) - 200) < 4 for frame in frames)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_small_raw_frame_is_enlarged_and_stretched():
    image = np.tile(np.linspace(7000, 7200, 164).astype(np.uint16), (129, 1))
    picture = annotate(image, Detections(np.array([[50, 40, 70, 100]]), np.array([0.9])))
    assert picture.shape == (516, 656, 3)
    assert picture[5, 0, 0] < 5 and picture[5, -1, 0] > 250
    assert picture[300, 200].tolist() == picture[400, 240].tolist() == [80, 255, 80]


def test_candidates_stand_to_the_left_of_detections():
    box = np.array([[100, 100, 140, 200]])
    picture = annotate(np.zeros((512, 640), np.uint8), Detections(box, np.ones(1)), candidates=box + 200)
    left, right = np.hsplit(picture.any(axis=2), 2)
    assert (left[350, 300], left[150, 100], right[350, 300], right[150, 100]) == (True, False, False, True)


def crowd(rng, count):
    corners, heights = rng.uniform((0, 0), (600, 420), (count, 2)), rng.uniform(30, 200, count)
    xyxy = np.hstack([corners, corners + heights[:, None] * [0.4, 1]]).clip(0, (640, 512, 640, 512))
    road = {name: rng.uniform(1, 30, count) for name in ("distance", "lateral", "ttc")}
    return Detections(xyxy, np.ones(count), tracker_id=np.arange(count) + 1, warning=np.arange(count) < 2, **road)


def test_labels_cover_neither_each_other_nor_anyone_who_is_warned_of(rng, monkeypatch):
    def paste(picture, tab, x, y):
        layers[y : y + tab.shape[0], x : x + tab.shape[1]] += 1

    monkeypatch.setattr(drawing, "_paste", paste)
    for count in [3, 10, 40] * 10:
        found, layers = crowd(rng, count), np.zeros((512, 640), int)
        found.plot(np.zeros((512, 640), np.uint8))
        assert layers.max() == 1
        assert not any(layers[y1:y2, x1:x2].any() for x1, y1, x2, y2 in found.xyxy[:2].round().astype(int))
        assert cv2.connectedComponents(layers.astype(np.uint8))[0] - 1 >= 0.6 * count


def test_the_words_tell_an_id_from_a_distance_and_give_the_status_time_and_speed(monkeypatch):
    written = []
    monkeypatch.setattr(drawing, "_write", lambda picture, text, *style, **more: written.append(text))
    monkeypatch.setattr(drawing, "_tab", drawing._tab.__wrapped__)
    monkeypatch.setattr(drawing, "_empty_panel", drawing._empty_panel.__wrapped__)
    found = Detections([[0, 0, 640, 512]], [0.9], tracker_id=[1], distance=[8], ttc=[1.25], warning=[True])
    found.plot(np.zeros((512, 640), np.uint8), time=3723.44, speed=10)
    assert {"#1 at 8 m, in 1.2 s", "PERSON IN PATH", "1:02:03.4", "36 km/h"} <= set(written)
    replace(found, warning=[False], status="clear").plot(np.zeros((512, 640), np.uint8))
    assert {"#1 at 8 m", "CLEAR", "no speed"} <= set(written)


def test_the_view_from_above_leaves_the_picture_uncovered(rng):
    image = rng.integers(0, 256, (512, 640), np.uint8)
    picture = Detections([], [], warning=[]).plot(image)
    assert picture.shape[1] > 640 and (picture[:, :640] == image[..., None]).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
def test_plot_takes_any_frame_and_leaves_it_alone(dtype, channels):
    ramp = np.linspace(0, 255, 640).reshape(640, *[1] * len(channels))
    image = np.broadcast_to(ramp, (512, 640, *channels)).astype(dtype, order="C")
    if image.dtype.kind == "f":
        image[0, 0] = np.nan
    before = image.copy()
    picture = Detections([[100, 100, 140, 200]], [0.9]).plot(image)
    assert (picture.shape, picture.dtype) == ((512, 640, 3), np.uint8)
    assert picture[300, 0, 0] < 5 and picture[300, -1, 0] > 250 and tuple(picture[150, 100]) == drawing.PERSON
    assert np.array_equal(image, before, equal_nan=True)
