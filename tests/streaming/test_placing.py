"""Any detector's boxes, alone or mixed with a Detector's results, on synthetic drives."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import peddet
from peddet.road.camera import as_toml
from peddet.training.synthetic.drives import CAMERA, Drive, Person

NOBODY = peddet.Detections([], [])
TIMES = np.arange(0, 2.55, 1 / 15)
APPROACH = Drive(CAMERA, 8, [Person(8 * 2.6 + 0.3j), Person(24 - 3j)], pitching=0.2)


def plain(found):
    return peddet.Detections(found.xyxy, found.confidence)


@pytest.mark.parametrize(
    ("camera", "gives_frames"),
    [
        (CAMERA, False),
        (replace(CAMERA, size=None), True),
        (replace(CAMERA, size=None, principal_point=(320, 256)), False),
        (replace(CAMERA, size=(1280, 1024), focal_length=1500), True),
    ],
)
def test_plain_boxes_get_metres_and_a_warning_that_lasts_until_contact(sight, camera, gives_frames):
    tracker = peddet.Tracker(camera=camera)
    for time in TIMES:
        frame = APPROACH.image(time) if gives_frames else None
        found = tracker.update(plain(sight(APPROACH, time)), time, frame=frame)
        if (remaining := 2.6 - time) <= 1.5:
            (ahead,) = found[found.warning]
            assert (ahead.tracker_id[0], found.health) == (1, "ok")
            assert ahead.distance[0] == pytest.approx(8 * remaining, rel=0.15, abs=0.8)
            assert ahead.lateral[0] == pytest.approx(0.3, abs=0.2)
            assert ahead.ttc[0] == pytest.approx(remaining, rel=0.25, abs=0.15)


def test_without_a_size_the_frame_s_lower_edge_is_learned_so_that_a_slow_approach_stays_a_warning(sight):
    drive = Drive(CAMERA, 2, [Person(7)])
    tracker = peddet.Tracker(camera=replace(CAMERA, size=None, principal_point=(320, 256)))
    results = [tracker.update(plain(sight(drive, time)), time) for time in np.arange(0, 3.2, 0.1)]
    assert all(found.warning.tolist() == [True] for found in results[20:])
    assert results[-1].distance == pytest.approx(0.8, abs=0.4)


def test_the_camera_may_be_a_file_and_its_pitch_may_change(tmp_path):
    (tmp_path / "car.toml").write_text(as_toml(CAMERA))
    distances = []
    for pitch in (0, 2):
        tracker = pickle.loads(pickle.dumps(peddet.Tracker(camera=tmp_path / "car.toml")))
        tracker.camera.pitch = pitch
        results = [tracker.update(peddet.Detections([[300, 250, 330, 316]], [0.9]), step / 10) for step in range(5)]
        distances += results[-1].distance.tolist()
    assert distances == pytest.approx([1.2 / math.tan(math.atan(60 / 750) + math.radians(p)) for p in (0, 2)])


@pytest.mark.parametrize("stand_in", [plain, lambda found: NOBODY])
@pytest.mark.parametrize("camera", [None, CAMERA])
def test_plain_results_among_a_detector_s_keep_the_ids_and_the_warning(sight, camera, stand_in):
    tracker = peddet.Tracker(camera=camera)
    for index, time in enumerate(TIMES[:30]):
        seen = sight(APPROACH, time)
        found = tracker.update(stand_in(seen) if index % 5 == 4 else seen, time)
        if index >= 18:
            assert dict(zip(found.tracker_id.tolist(), found.warning.tolist(), strict=True)) == {1: True, 2: False}
            assert found.distance[found.warning] == pytest.approx(8 * (2.6 - time), rel=0.15)


def test_plain_metres_before_a_detector_s_first_result_do_not_mislead(sight):
    tracker = peddet.Tracker()
    for index, time in enumerate(TIMES[:25]):
        seen = sight(APPROACH, time)
        if index < 8:
            distance, lateral = seen.view.road.locate(seen.xyxy[:, ::2].mean(axis=1), seen.xyxy[:, 3])
            seen = replace(plain(seen), distance=distance, lateral=lateral)
        found = tracker.update(seen, time)
    assert found.tracker_id[found.warning].tolist() == [1]
    assert found.ttc[found.warning] == pytest.approx(1, rel=0.2)


def test_the_tracker_s_camera_serves_a_detector_that_has_none(detector):
    tracker = peddet.Tracker(camera=CAMERA)
    for time in np.arange(0.6, 1.5, 0.1):
        seen = detector(APPROACH.image(time))
        found = tracker.update(seen[seen.xyxy[:, 0] < 340], time)
    assert found.warning.tolist() == [True]
    assert found.distance == pytest.approx(8 * (2.6 - time), rel=0.15)


@pytest.mark.filterwarnings("ignore::peddet.PeddetWarning")
@pytest.mark.parametrize("fault", ["ok", "frozen", "blind"])
def test_the_frame_s_health_is_checked_beside_plain_boxes(fault, rng):
    tracker, scene = peddet.Tracker(camera=CAMERA), APPROACH.image(0)
    pictures = {
        "ok": APPROACH.image,
        "frozen": lambda time: np.dstack([scene] * 3),
        "blind": lambda time: rng.integers(7000, 7010, scene.shape, np.uint16),
    }
    for time in np.arange(0, 2.5, 0.1):
        found = tracker.update(NOBODY, time, frame=pictures[fault](time))
    assert (found.health, found.stale) == (fault, fault != "ok")


@pytest.mark.filterwarnings("ignore::peddet.PeddetWarning")
def test_a_frozen_picture_is_noticed_while_a_cropping_detector_takes_turns_with_another():
    detector, tracker, scene = peddet.Detector("classic", crop=(0, 100, 400, 300)), peddet.Tracker(), APPROACH.image(0)
    seen = detector(scene)
    results = [tracker.update(NOBODY if index % 2 else seen, index / 10, frame=scene) for index in range(25)]
    assert [found.health for found in results[-2:]] == ["frozen"] * 2


def test_an_empty_road_has_road_fields_from_the_first_frame():
    assert peddet.Tracker(camera=CAMERA).update(NOBODY).warning.tolist() == []


@pytest.mark.parametrize(
    ("camera", "box", "message"),
    [
        (replace(CAMERA, size=None), [300, 220, 340, 316], "needs the frame's size"),
        (CAMERA, [0.4, 0.4, 0.5, 0.6], "in pixels"),
        (CAMERA, [900, 440, 980, 632], "outside the 640x512 frame"),
    ],
)
def test_boxes_that_the_camera_cannot_place_are_refused(camera, box, message):
    with pytest.raises(ValueError, match=message):
        peddet.Tracker(camera=camera).update(peddet.Detections([box], [0.9]))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"xyxy": [[1, 2, 3, 4], [1, math.nan, 3, 4]]}, r"finite boxes, got \[1.0, nan, 3.0, 4.0\] in row 1"),
        ({"xyxy": [[1, 2, math.inf, 4], [1, 2, 3, 4]]}, "finite boxes"),
        ({"xyxy": [[1, 2, 3, 4], [300, 220, 40, 96]]}, "x1, y1, x2, y2"),
        ({"confidence": [0.5, 90]}, "from 0 to 1, got 90.0 in row 1"),
        ({"confidence": [-2, 0.5]}, "from 0 to 1"),
        ({"confidence": [math.nan, 0.5]}, "from 0 to 1"),
        ({"distance": [math.nan, math.inf]}, "a finite distance, got inf in row 1; give NaN"),
        ({"lateral": [-math.inf, 0]}, "a finite lateral"),
    ],
)
def test_values_that_cannot_be_right_are_refused(wrong, message):
    with pytest.raises(ValueError, match=message):
        peddet.Detections(**{"xyxy": [[1, 2, 3, 4]] * 2, "confidence": [1, 0]} | wrong)
