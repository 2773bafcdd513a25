import runpy
from dataclasses import replace

import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection.detections import NOBODY, View


def seen(*people, confidence=0.9, **columns):
    """People as centre x, centre y and height."""
    table = np.reshape(people, (-1, 3)).astype(float)
    return peddet.Detections(boxes.upright(table[:, :2], table[:, 2]), np.full(len(table), confidence), **columns)


def view_of(thumbnail, faint=NOBODY):
    return View((512, 640), np.array([0, 0, 640, 512]), thumbnail, threshold=0.4, faint=faint)


def ids(found):
    return found.tracker_id[np.argsort(found.xyxy[:, 0])].tolist()


def test_a_person_is_confirmed_on_the_third_frame_and_a_flicker_never():
    tracker = peddet.Tracker()
    flicker = [[(400, 99, 50)], [(400, 99, 50)], [], [], [], [(200, 99, 50)]]
    reported = [ids(tracker.update(seen((100 + k, 99, 50), *more))) for k, more in enumerate(flicker)]
    assert reported == [[], [], [1], [1], [1], [1]]


def test_everyone_in_a_crowd_keeps_their_id(rng):
    """They stand in ten rows, overlap their neighbours, and come in another order on each frame."""
    columns, rows = np.meshgrid(50 + 15 * np.arange(20), 100 + 45 * np.arange(10))
    crowd = np.column_stack([columns.ravel(), rows.ravel(), rng.uniform(40, 60, 200)])
    tracker, known = peddet.Tracker(), []
    for frame in range(8):
        people = crowd + np.array([2 * frame, 0, 0])
        found = tracker.update(seen(*rng.permutation(people + rng.normal(0, 0.5, people.shape))), time=frame / 30)
        if frame >= 2:
            known.append(found.tracker_id[boxes.iou(seen(*people).xyxy, found.xyxy).argmax(axis=1)].tolist())
    assert sorted(known[0]) == list(range(1, 201))
    assert all(later == known[0] for later in known)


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


def before_wall(rng, still=True):
    """Gives results as a detector would, before a background that stays as it is or keeps changing."""
    wall = rng.random((32, 40))

    def result(sure, faint=NOBODY, embedding=None):
        picture = wall + 0.05 * rng.random(wall.shape) if still else rng.random(wall.shape)
        return replace(sure, embedding=embedding, view=view_of(picture, faint))

    return result


def test_faint_boxes_continue_a_track_and_start_none(rng):
    result, tracker = before_wall(rng), peddet.Tracker()
    for step in range(30):
        tracker.update(result(seen((70 + step, 99, 50))))
    for step in range(90):
        found = tracker.update(result(seen(), seen((100 + step, 99, 50), (300, 99, 50), confidence=0.1)))
        assert ids(found) == [1]
    assert boxes.centres(found.xyxy)[0, 0] == pytest.approx(189, abs=2)
    for step in range(240):  # but not for ever
        found = tracker.update(result(seen(), seen((190 + step, 99, 50), confidence=0.1)))
    assert len(found) == 0


def test_a_faint_box_beside_a_lost_person_is_not_taken_for_them(rng):
    result, tracker = before_wall(rng), peddet.Tracker()
    for _ in range(5):
        tracker.update(result(seen((100, 99, 50))))
    for _ in range(9):
        found = tracker.update(result(seen(), seen((110, 99, 50), confidence=0.39)))
        assert found.predicted.all()


@pytest.mark.parametrize(
    ("confidence", "pace", "camera_is_still", "reported"),
    [(0.58, 0, True, False), (0.48, 1, True, True), (0.48, 1, False, False), (0.8, 0, True, True)],
    ids=["a post", "a faint walker", "a post that a car passes", "someone who stands"],
)
def test_what_scores_near_the_threshold_must_move_against_the_background(
    rng, confidence, pace, camera_is_still, reported
):
    result, tracker = before_wall(rng, camera_is_still), peddet.Tracker()
    shown = [len(tracker.update(result(seen((100 + pace * k, 99, 50), confidence=confidence)))) for k in range(150)]
    assert shown[60:] == [reported] * 90


def test_a_walker_who_stops_and_is_then_hard_to_see_stays_reported(rng):
    result, tracker = before_wall(rng), peddet.Tracker()
    for step in range(600):
        found = tracker.update(result(seen((100 + min(step, 40), 99, 50), confidence=0.95 if step < 40 else 0.42)))
        assert ids(found) == [1] * (step >= 2)


def test_someone_who_passes_behind_a_nearer_person_stays_reported_and_keeps_their_id(rng):
    result, tracker = before_wall(rng), peddet.Tracker()
    for step in range(120):
        walker = (240 + step, 200, 50)
        found = tracker.update(result(seen((300, 220, 100), *[walker] * (abs(walker[0] - 300) > 13))))
        if step >= 2:
            assert sorted(found.tracker_id) == [1, 2]
            assert boxes.centres(found.xyxy[found.tracker_id == 2])[0, 0] == pytest.approx(walker[0], abs=2)


@pytest.mark.parametrize("turn_back", [False, True])
def test_looks_tell_apart_two_who_meet_and_part(rng, turn_back):
    result, tracker, looks = before_wall(rng), peddet.Tracker(), rng.normal(3, 1, (2, 64))
    for offset in [*range(-40, 0), *[0] * 45, *(-k if turn_back else k for k in range(40))]:
        people = seen((300 + offset, 200, 60), (300.01 - offset, 200, 60))
        found = tracker.update(result(people, embedding=rng.normal(looks, 0.5)))
    assert ids(found) == ([1, 2] if turn_back else [2, 1])


def test_a_box_does_not_linger_where_its_person_left(rng):
    result, tracker = before_wall(rng), peddet.Tracker()
    for step in range(40):
        whole = seen((540 + 2 * step, 200, 100))
        assert len(tracker.update(result(replace(whole, xyxy=whole.xyxy.clip(max=640))))) == (step >= 2)
    assert len(tracker.update(result(seen()))) == 0


@pytest.mark.parametrize(("least_x", "kept"), [(0, [1, 2]), (200, [2]), (400, [])])
def test_a_mask_costs_only_the_people_that_it_removes(rng, least_x, kept):
    whole, masked = peddet.Tracker(), peddet.Tracker()
    for step in range(40):
        people = (100 + step, 99, 50), (300 - step, 99, 60)
        sure, faint = (seen(*people), seen()) if step % 20 < 12 else (seen(), seen(*people, confidence=0.35))
        found = replace(sure, view=view_of(rng.random((4, 4)), faint))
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


def test_a_doubtful_box_around_a_known_person_is_nobody_but_a_neighbour_or_a_sure_one_is():
    def reported(other, confidence):
        tracker = peddet.Tracker()
        for step in range(20):
            people = seen((100 + step, 200, 60), (other[0] + step, *other[1:]))
            found = tracker.update(replace(people, confidence=[0.99, confidence]))
        return len(found)

    assert reported((100, 180, 100), 0.85) == 1
    assert reported((130, 180, 100), 0.85) == reported((100, 180, 100), 0.95) == 2


# Until frame 150 of clip 08, its cyclist is hidden or under the model's least height, which no tracker can mend.
@pytest.mark.parametrize(("name", "first", "share"), [("camel-08", 150, 0.9), ("camel-21", 0, 0.9), ("camel-05", 0, 1)])
def test_tracking_makes_fewer_mistakes_on_real_clips(real_data, repository, name, first, share):
    score = runpy.run_path(repository / "tools" / "studies" / "tracking_study.py")["score"]
    clip, tracker = real_data / "clips" / name, peddet.Tracker()
    timed = [(frame.time, found) for frame, found in peddet.Detector().stream(clip.with_suffix(".mp4"))]
    plain, tracked = [found for _, found in timed], [tracker.update(found, time) for time, found in timed]

    def mistakes(results):
        figures = score(results, clip.with_suffix(".gt.txt"))
        return figures["num_misses"] + figures["num_false_positives"]

    before, after = mistakes(plain), mistakes(tracked)
    assert after <= before
    if first:
        before, after = before - mistakes(plain[:first]), after - mistakes(tracked[:first])
    assert after <= share * before
    assert score(tracked, clip.with_suffix(".gt.txt"))["idf1"] > 0.7


def test_someone_who_enters_where_another_left_gets_an_id_of_their_own(rng):
    def in_frame(*people):
        return replace(seen(*people), view=view_of(rng.random((4, 4))))

    tracker = peddet.Tracker()
    for step in range(30):
        found = tracker.update(in_frame((600 + step, 200, 100)))
    assert ids(found) == [1]
    for _ in range(20):
        tracker.update(in_frame())
    for step in range(5):
        found = tracker.update(in_frame((630 - step, 200, 90)))
    assert ids(found) == [2]
