"""`clear` has to be earned."""

import io
import runpy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import peddet
from peddet.output.text_formats import comma_separated
from peddet.sources.source import Frame
from peddet.training.synthetic.drives import CAMERA, Drive, Person, roadside

NOBODY = peddet.Detections([], [])
STREET = Drive(replace(CAMERA, focal_length=375, size=(320, 256)), 8, [], roadside(np.random.default_rng(0), 80))
TIMES = (np.arange(8) / 8).tolist()


def statuses(tracker, has_picture=True):
    return [tracker.update(NOBODY, time, frame=STREET.image(time) if has_picture else None).status for time in TIMES]


def test_an_empty_road_is_clear_once_someone_could_have_been_confirmed():
    assert statuses(peddet.Tracker(camera=STREET.camera)) == ["unchecked"] * 3 + ["clear"] * 5


def test_nothing_is_clear_without_a_camera_or_a_picture_or_a_stream():
    assert set(statuses(peddet.Tracker())) == {"unchecked"}
    assert set(statuses(peddet.Tracker(camera=STREET.camera), has_picture=False)) == {"unchecked"}
    assert peddet.Detector("classic", camera=STREET.camera)(STREET.image(0)).status == "unchecked"


def test_a_gap_in_the_frames_has_to_be_made_up_for():
    tracker = peddet.Tracker(camera=STREET.camera)
    assert statuses(tracker)[-1] == "clear"
    assert tracker.update(NOBODY, 2.0, frame=STREET.image(2)).status == "unchecked"


def test_a_mask_cannot_turn_a_warning_into_an_all_clear(sight):
    drive, tracker, masked = Drive(CAMERA, 8, [Person(20)]), peddet.Tracker(), peddet.Tracker()
    for time in np.arange(12) / 10:
        seen = sight(drive, time)
        found, without = tracker.update(seen, time, 8), masked.update(seen[:0], time, 8)
    assert (found.status, found[:0].status, without.status) == ("warning", "warning", "unchecked")


def test_the_status_follows_the_health_and_the_warnings():
    person = peddet.Detections([[0, 5, 4, 15]], [0.9], warning=[True], status="clear")
    assert (person.status, replace(person, health="blind").status) == ("warning", "fault")


@pytest.mark.parametrize(("health", "rows"), [("ok", []), ("blind", ["a.mp4,3,0.1,,,,,,,,blind,fault"])])
def test_a_table_has_a_row_for_a_faulty_frame_with_nobody_in_it(health, rows):
    text = io.StringIO()
    with comma_separated(text) as record:
        record(Frame(np.zeros((2, 2)), 3, 0.1, "a.mp4"), replace(NOBODY, distance=[], warning=[], health=health))
    heading = "source,frame,time,x1,y1,x2,y2,confidence,distance,warning,health,status"
    assert text.getvalue().splitlines() == [heading, *rows]


@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize(("speed", "start"), [(2, 3), (0.65, 4), (0.25, 3.2)])
@pytest.mark.parametrize("stature", [1.1, 1.8])
def test_the_nearest_people_are_warned_of_and_never_give_way_to_an_all_clear(sight, stature, speed, start, is_told):
    drive, tracker = Drive(CAMERA, speed, [Person(start, stature=stature)], pitching=0.1), peddet.Tracker()
    for time in np.arange(0, start / speed, 0.1):
        found, ahead = tracker.update(sight(drive, time), time, speed if is_told else None), start - speed * time
        if time > 0.25 and 1.6 < ahead < 2.6:
            assert found.status == "warning" and found.distance[0] == pytest.approx(ahead, abs=0.9)
        assert found.status != "clear" or ahead > 2.6


@pytest.mark.parametrize("rate", [9, 30])
def test_another_detector_s_steady_but_modest_boxes_draw_a_warning(sight, rate):
    drive, tracker = Drive(CAMERA, 8, [Person(24)]), peddet.Tracker(camera=CAMERA)
    for time in np.arange(0, 1.5, 1 / rate):
        found = tracker.update(peddet.Detections(sight(drive, time).xyxy, [0.28]), time)
    assert found.status == "warning"


def test_without_times_people_keep_their_metres_and_nothing_rests_on_seconds(sight):
    drive, tracker = Drive(CAMERA, 8, [Person(20 + 3j)]), peddet.Tracker()
    with pytest.warns(peddet.PeddetWarning, match="has no times.*--fps"):
        found = [tracker.update(sight(drive, step / 30)) for step in range(30)][-1]
    assert found.distance == pytest.approx([12.3], rel=0.1) and np.isnan([*found.ttc, *found.velocity[0]]).all()
    assert (found.status, found.warning.tolist()) == ("unchecked", [True])


@pytest.mark.filterwarnings("ignore::peddet.PeddetWarning")
def test_no_mix_of_faults_makes_the_last_second_before_a_collision_clear(repository, rng):
    def true_boxes(drive, time, _image):
        whole = drive.box(drive.people[0], time)
        box = (whole + rng.normal(0, 0.02 * (whole[3] - whole[1]), 4)).clip(0, (320, 256, 320, 256))
        return peddet.Detections([box], [0.9])[: int(np.prod(box[2:] - box[:2]) > np.prod(whole[2:] - whole[:2]) / 2)]

    study = runpy.run_path(repository / "tools" / "studies" / "status_study.py")["study"]
    runs = list(study(true_boxes, drive_count=5, runs_each=8, seed=0))
    assert [faults for faults, statuses in runs if "clear" in statuses] == []
    assert {status for _, statuses in runs for status in statuses} == {"warning", "fault", "unchecked"}


@pytest.mark.parametrize("fault", ["none", "covered lower", "frozen lower", "frozen right", "loop all"])
def test_a_part_that_may_have_failed_is_not_clear_even_without_a_speed(repository, fault, rng):
    study = runpy.run_path(repository / "tools" / "studies" / "status_study.py")
    drive, tracker = Drive(study["CAMERA"], 8, []), peddet.Tracker(camera=study["CAMERA"])
    shots = [(drive.image(step / 10), np.empty((0, 5))) for step in range(20)]
    early = SimpleNamespace(integers=lambda *bounds: 6 if len(bounds) == 2 else rng.integers(*bounds))
    spoiled = study["spoiled"](shots, fault, early)
    statuses = [tracker.update(NOBODY, step / 10, frame=image).status for step, (image, _) in enumerate(spoiled)]
    assert statuses[5] == "clear"
    assert ("clear" in statuses[13:]) == (fault == "none")
