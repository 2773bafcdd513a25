"""The one list of steps, under a stream, a Tracker and a replay."""

import json
from dataclasses import fields, replace

import numpy as np
import pytest

import peddet
from peddet.detection.detections import View
from peddet.streaming.clock import Stamp
from peddet.streaming.steps import Settings, Steps
from peddet.training.synthetic.drives import CAMERA, Drive, Person

DRIVE = Drive(CAMERA, 8, [Person(22), Person(20 - 3j), Person(26 + 4j)], pitching=0.2)
HIGH_CAMERA = replace(CAMERA, pitch=-6)  # under which the scene doubts everyone of whom the model is unsure


@pytest.fixture(scope="module")
def frames():
    return [(DRIVE.image(time), time) for time in np.arange(15) / 10]


def assert_same(found, expected):
    for name in {field.name for field in fields(found)} - {"view"}:
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)


@pytest.mark.parametrize("scene", [True, False])
def test_one_s_own_loop_gets_what_a_stream_gets(frames, scene):
    detector, tracker = peddet.Detector(camera=HIGH_CAMERA), peddet.Tracker(scene=scene)
    for frame, streamed in detector.stream(frames, track=True, scene=scene):
        assert_same(tracker.update(detector(frame.image), frame.time), streamed)
    assert len(streamed)


def test_a_tracker_after_a_stream_does_not_judge_the_scene_twice(frames):
    detector, tracker = peddet.Detector(camera=HIGH_CAMERA), peddet.Tracker()
    for (frame, found), (_, tracked) in zip(detector.stream(frames), detector.stream(frames, track=True), strict=True):
        assert_same(tracker.update(found, frame.time), tracked)
    seen = detector(frames[0][0])
    doubtful = replace(seen, confidence=np.full(len(seen), 0.65))
    once = Steps(Settings(scene=True)).see(doubtful, Stamp("a", 0, 0)).found
    twice = Steps(Settings(scene=True)).see(once, Stamp("a", 0, 0)).found
    assert once.view.faint.confidence.max() == twice.view.faint.confidence.max() < 0.65 and not len(once)


def as_plain_data(value):
    if isinstance(value, peddet.Detections | View):
        return {field.name: as_plain_data(getattr(value, field.name)) for field in fields(value)}
    return value.tolist() if isinstance(value, np.ndarray) else value


def from_plain_data(columns):
    if view := columns["view"]:
        arrays = {"searched": np.array(view["searched"]), "thumbnail": np.array(view["thumbnail"], np.uint8)}
        boxes = {name: from_plain_data(view[name]) for name in ("faint", "removed")}
        view = View(**view | arrays | boxes | {"shape": tuple(view["shape"])})
    return peddet.Detections(**columns | {"view": view})


def test_stored_results_replay_with_a_camera_as_if_the_detector_had_had_it(frames):
    plain = peddet.Detector()
    stored = json.dumps([(as_plain_data(plain(image)), time) for image, time in frames])
    steps = Steps(Settings(scene=True, track=True), CAMERA)
    fresh = peddet.Detector(camera=CAMERA).stream(frames, track=True)
    for (columns, time), (frame, expected) in zip(json.loads(stored), fresh, strict=True):
        assert_same(steps.see(from_plain_data(columns), Stamp("drive", frame.index, time)).found, expected)
    assert expected.warning.sum() == 1


def test_slicing_keeps_every_column_and_the_view(frames):
    found = peddet.Detector()(frames[-1][0])
    rest = found[1:]
    assert len(rest) and rest.embedding.tolist() == found.embedding[1:].tolist()
    assert rest.feet.tolist() == found.feet[1:].tolist()
    assert rest.view.removed.xyxy.tolist() == found.xyxy[:1].tolist()


def test_only_slim_boxes_that_are_clear_of_the_top_and_bottom_are_upright():
    slim, wide, at_top, at_bottom = [10, 20, 71, 120], [200, 20, 263, 120], [300, 0, 340, 100], [400, 412, 440, 512]
    found, tracker = (
        peddet.Detections([slim, wide, at_top, at_bottom], [0.9, 0.8, 0.75, 0.7]),
        peddet.Tracker(camera=CAMERA),
    )
    assert found.upright.tolist() == [True, False, False, True]  # nothing tells the frame's size yet
    assert [tracker.update(found, k / 30) for k in range(9)][-1].upright.tolist() == [True, False, False, False]
    assert peddet.Detections([slim], [0.9], upright=[False]).upright.tolist() == [False]


def test_someone_whom_a_crop_cuts_is_not_upright(frames):
    image = frames[-1][0]
    nearest = peddet.Detector()(image)[0]
    x1, y1, x2, y2 = nearest.xyxy[0].astype(int).tolist()
    cut = peddet.Detector(crop=(x1 - 30, 100, x2 - x1 + 60, y2 - (y2 - y1) // 8 - 100))(image)
    assert (nearest.upright[0], cut.upright[0]) == (True, False)
