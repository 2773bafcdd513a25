import runpy
from dataclasses import replace

import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection.detections import Hints


def seen(*people, confidence=0.9, **columns):
    """People as centre x, centre y and height."""
    table = np.reshape(people, (-1, 3)).astype(float)
    return peddet.Detections(boxes.upright(table[:, :2], table[:, 2]), np.full(len(table), confidence), **columns)


def ids(found):
    return found.tracker_id[np.argsort(found.xyxy[:, 0])].tolist()


def test_a_person_is_confirmed_on_the_third_frame_and_a_flicker_never():
    tracker = peddet.Tracker()
    flicker = [[(400, 99, 50)], [(400, 99, 50)], [], [], [], [(200, 99, 50)]]
    reported = [ids(tracker.update(seen((100 + k, 99, 50), *more))) for k, more in enumerate(flicker)]
    assert reported == [[], [], [1], [1], [1], [1]]


@pytest.mark.parametrize("rate", [9, 30, 60])
def test_crossing_people_keep_their_ids(rng, rate):
    tracker = peddet.Tracker()
    for time in np.arange(0, 4, 1 / rate):
        people = np.array([(100 + 50 * time, 100, 60), (300 - 50 * time, 102, 64)]) + rng.normal(0, 1.5, (2, 3))
        found = tracker.update(seen(*people[1 if abs(time - 2) < 0.15 else 0 :]), time=1.7e9 + time)
        if 0.5 < time < 1.5 or time > 2.5:
            assert ids(found) == ([1, 2] if time < 2 else [2, 1])


@pytest.mark.parametrize(("gap", "bridged", "same_id"), [(0.2, True, True), (1.0, False, True), (3.0, False, False)])
def test_gaps_are_measured_in_seconds(gap, bridged, same_id):
    tracker = peddet.Tracker()
    for time in np.arange(11) / 10:
        tracker.update(seen((40 * time, 100, 60)), time)
    unseen = tracker.update(seen(), 1 + gap)
    assert len(unseen) == bridged
    if bridged:
        assert boxes.centres(unseen.xyxy)[0, 0] == pytest.approx(40 * (1 + gap), abs=1)
    for time in 1 + gap + np.arange(1, 5) / 30:
        found = tracker.update(seen((40 * time, 100, 60)), time)
    assert ids(found) == [1 if same_id else 2]


def test_boxes_get_steadier(rng):
    tracker, noisy = peddet.Tracker(), rng.normal((100, 100, 60), 3, (90, 3))
    heights = [boxes.heights(tracker.update(seen(person)).xyxy) for person in noisy][20:]
    assert np.std(heights) < 0.5 * noisy[:, 2].std()


@pytest.mark.parametrize("speed", [10, 0, -3])
def test_time_to_collision_holds_while_the_car_pitches(rng, speed):
    tracker, errors = peddet.Tracker(), []
    for time in np.arange(60) / 30:
        distance = 35 - speed * time
        height, misjudged = 1275 / distance * rng.normal(1, 0.02), distance * (1 + 0.2 * np.sin(9 * time))
        found = tracker.update(seen((320, 256, height), distance=[misjudged], lateral=[0.0]), time)
        if time > 1:
            errors.append(found.ttc[0] * speed / distance - 1)
    assert np.abs(errors).max() < 0.15 if speed > 0 else np.isnan(errors).all()


def test_faint_boxes_continue_a_track_and_start_none(rng):
    def with_faint(sure, faint):
        return replace(sure, _hints=Hints(0.4, faint, rng.random((4, 4)), (512, 640)))

    tracker = peddet.Tracker()
    for _ in range(30):
        tracker.update(with_faint(seen((100, 99, 50)), seen()))
    for step in range(20):
        found = tracker.update(with_faint(seen(), seen((100 + step, 99, 50), (300, 99, 50), confidence=0.3)))
        assert ids(found) == [1]
    assert boxes.centres(found.xyxy)[0, 0] == pytest.approx(119, abs=2)
    for _ in range(30):  # but not for ever
        found = tracker.update(with_faint(seen(), seen((120, 99, 50), confidence=0.3)))
    assert len(found) == 0


@pytest.mark.parametrize(("least_x", "kept"), [(0, [1, 2]), (200, [2]), (400, [])])
def test_a_mask_costs_only_the_people_that_it_removes(rng, least_x, kept):
    whole, masked = peddet.Tracker(), peddet.Tracker()
    for step in range(40):
        people = (100 + step, 99, 50), (300 - step, 99, 60)
        sure, faint = (seen(*people), seen()) if step % 20 < 12 else (seen(), seen(*people, confidence=0.35))
        found = replace(sure, _hints=Hints(0.4, faint, rng.random((4, 4)), (512, 640)))
        mask = found.xyxy[:, 0] > (least_x if step >= 5 else 0)
        everyone, some = whole.update(found), masked.update(found[mask][:])
        if step >= 5:
            assert ids(everyone) == [1, 2]
            assert ids(some) == kept
            np.testing.assert_array_equal(some.xyxy, everyone.xyxy[np.isin(everyone.tracker_id, kept)])


def test_a_frozen_picture_confirms_nobody_and_loses_nobody(scene, detector):
    tracker = peddet.Tracker()
    assert not any(len(tracker.update(detector(scene.image(0)))) for _ in range(10))
    for index in range(10):
        before = tracker.update(detector(scene.image(index)))
    for _ in range(45):
        assert ids(tracker.update(detector(scene.image(9)))) == ids(before)
    assert set(ids(tracker.update(detector(scene.image(55))))) == set(ids(before)) == {1, 2, 3}


def test_a_gain_jump_makes_no_people(scene, detector):
    tracker, everyone = peddet.Tracker(), set()
    for index in range(24):
        gain, offset = [(1, 0), (2.2, -90), (0.3, 100)][index // 4 % 3]
        everyone |= set(ids(tracker.update(detector((gain * scene.image(index) + offset).clip(0, 255)))))
    assert everyone == {1, 2, 3}


def test_a_callback_gets_what_stream_gets(detector, repository):
    tracker = peddet.Tracker()
    for frame, streamed in detector.stream(repository / "sample_data" / "synthetic-street.mp4", track=True):
        own = tracker.update(detector(frame.image), time=frame.time)
        np.testing.assert_array_equal(np.c_[own.xyxy, own.tracker_id], np.c_[streamed.xyxy, streamed.tracker_id])
    assert len(own)


@pytest.mark.parametrize("name", ["camel-08", "camel-21"])
def test_tracking_makes_fewer_mistakes_on_real_clips(detector, real_data, repository, name):
    score, clip = (
        runpy.run_path(repository / "tools" / "studies" / "tracking_study.py")["score"],
        real_data / "clips" / name,
    )
    tracker = peddet.Tracker()
    plain = [(frame.time, found) for frame, found in detector.stream(clip.with_suffix(".mp4"))]
    before = score([found for _, found in plain], clip.with_suffix(".gt.txt"))
    after = score([tracker.update(found, time) for time, found in plain], clip.with_suffix(".gt.txt"))
    assert after["num_misses"] + after["num_false_positives"] < before["num_misses"] + before["num_false_positives"]
    assert after["idf1"] > 0.7


def test_someone_who_enters_where_another_left_gets_an_id_of_their_own(rng):
    def in_frame(*people):
        return replace(seen(*people), _hints=Hints(0.4, seen(), rng.random((4, 4)), (512, 640)))

    tracker = peddet.Tracker()
    for step in range(30):
        found = tracker.update(in_frame((600 + step, 200, 100)))
    assert ids(found) == [1]
    for _ in range(20):
        tracker.update(in_frame())
    for step in range(5):
        found = tracker.update(in_frame((630 - step, 200, 90)))
    assert ids(found) == [2]
