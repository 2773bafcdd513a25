"""Tracks, distances and warnings on synthetic drives, whose truth is known."""

import json
import math
import runpy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import peddet
from peddet.detection.detections import View
from peddet.output import drawing
from peddet.road.camera import as_toml, road_in_frame
from peddet.streaming.metres import observe
from peddet.training.synthetic import drives
from peddet.training.synthetic.drives import CAMERA, MEETING, Drive, Person


def approach(speed, left=0.0, seconds=2.6, velocity=0):
    """The car reaches the person after `seconds`, when they are `left` metres from its middle."""
    start = complex(speed * seconds, left) - velocity * seconds
    return Drive(CAMERA, speed, [Person(start, velocity)], pitching=0.3)


def first_warning(sight, drive, tracker=None, **vehicle):
    tracker = tracker or peddet.Tracker()
    for time in np.arange(0, MEETING, 1 / 15):
        if tracker.update(sight(drive, time), time, **vehicle).warning.any():
            return time
    return math.inf


@pytest.mark.parametrize(("speed", "rate"), [(5, 30), (9, 30), (9, 5), (17, 9), (17, 30)])
def test_one_id_a_true_distance_and_a_warning_last_until_contact(sight, speed, rate):
    drive, tracker = approach(speed), peddet.Tracker()
    for time in np.arange(0, 2.55, 1 / rate):
        seen, remaining = sight(drive, time), 2.6 - time
        found = tracker.update(seen, time)
        if remaining <= 1.5:
            assert found.tracker_id.tolist() == [1]
            assert found.warning[0]
            assert found.predicted[0] == (len(seen) == 0)
            assert found.distance[0] == pytest.approx(speed * remaining, rel=0.15, abs=0.3)
            assert found.ttc[0] == pytest.approx(remaining, rel=0.25, abs=0.1)
    assert not any(len(tracker.update(sight(drive, time), time)) for time in np.arange(3, 4, 1 / rate))


def test_velocity_is_relative_to_the_camera(sight):
    drive, tracker = approach(8, velocity=1.4j), peddet.Tracker()
    results = [tracker.update(sight(drive, time), time) for time in np.arange(0, 2, 1 / 30)]
    ahead, left = np.mean([found.velocity[0] for found in results[30:]], axis=0)
    assert (ahead, left) == (pytest.approx(-8, abs=0.6), pytest.approx(1.4, abs=0.2))


@pytest.mark.parametrize("speed", [None, 0])
@pytest.mark.parametrize("velocity", [0, 1.4j, -2.2j, 1.4])
def test_a_standing_car_gives_no_time_to_collision(sight, speed, velocity):
    drive, tracker = Drive(CAMERA, 0, [Person(10 - 1.5 * velocity, velocity)], pitching=0.1), peddet.Tracker()
    results = [tracker.update(sight(drive, time), time, speed) for time in np.arange(0, 3, 1 / 30)]
    assert np.isnan([found.ttc[0] for found in results[2:]]).all()


def test_a_slow_approach_is_warned_of_unless_the_car_is_known_to_stand(sight):
    walking_up = Drive(CAMERA, 0, [Person(1.4 * 3.6, -1.4)])
    assert first_warning(sight, walking_up) < 2.6
    tracker = peddet.Tracker(camera=CAMERA)  # without a picture, which could not show that this car stands

    def boxes_alone(drive, time):
        return replace(sight(drive, time), view=None)

    assert first_warning(boxes_alone, walking_up, tracker, speed=0) == math.inf


@pytest.mark.parametrize("warn_time", [1.0, 2.0])
def test_the_warning_begins_at_the_set_time(sight, warn_time):
    began = first_warning(sight, approach(8, seconds=MEETING), peddet.Tracker(warn_time=warn_time), speed=8)
    assert warn_time - 0.2 <= MEETING - began <= 1.3 * warn_time  # the picture alone may be early, and is heard


@pytest.mark.parametrize(("width", "warned"), [(1.8, False), (4.0, True)])
def test_the_path_is_as_wide_as_the_vehicle(sight, width, warned):
    assert (first_warning(sight, approach(8, left=1.8), peddet.Tracker(vehicle_width=width)) < 1.6) == warned


@pytest.mark.parametrize("kilometres_an_hour", [20, 50])
@pytest.mark.parametrize("kind", [*drives.COLLISIONS, *drives.HARMLESS])
def test_collisions_are_warned_of_and_harmless_meetings_are_not(sight, kind, kilometres_an_hour):
    began = first_warning(sight, drives.encounter(kind, kilometres_an_hour / 3.6, seed=1).drive)
    assert began <= MEETING - 1 if kind in drives.COLLISIONS else began == math.inf


def towards_the_lane(pace, left, stops_before=None):
    """Someone comes from the right, and is `left` metres from the car's middle as it passes, or when they stop."""
    stops_at = math.inf if stops_before is None else MEETING - stops_before
    start = complex(8 * MEETING, left - pace * min(stops_at, MEETING))
    return Drive(CAMERA, 8, [Person(start, 1j * pace, stops_at=stops_at)], pitching=0.3)


@pytest.mark.parametrize("vehicle", [{}, {"speed": 8, "yaw_rate": 0}])
@pytest.mark.parametrize("stops_before", [1.4, 1.7, 1.9])
def test_a_walker_who_stops_at_the_kerb_in_time_draws_no_warning(sight, stops_before, vehicle):
    assert first_warning(sight, towards_the_lane(1.4, -2, stops_before), **vehicle) == math.inf


@pytest.mark.parametrize(
    ("pace", "left", "warn_time", "lead"),
    [
        (1.4, -0.5, 2, 1.2),  # until the last call
        (1.4, -0.6, 1.5, 0.9),
        (1.4, 0.5, 2, 1.6),  # until they have no room to stop
        (2.4, 0, 2, 1.9),  # a runner's does not wait
        (0.5, -0.3, 2, 2),  # nor does that of someone at the edge of the lane
    ],
)
def test_a_warning_waits_only_while_someone_could_still_stop(sight, pace, left, warn_time, lead):
    began = first_warning(sight, towards_the_lane(pace, left), peddet.Tracker(warn_time=warn_time), speed=8, yaw_rate=0)
    earliest = 1.3 * warn_time if lead == warn_time else lead + 0.17  # the picture alone may be early, and is heard
    assert lead - 0.17 <= MEETING - began <= earliest


def test_a_walker_who_appears_suddenly_is_warned_of_at_once(sight):
    drive, tracker = towards_the_lane(1.4, -0.5), peddet.Tracker()
    results = [tracker.update(sight(drive, time), time, 8, 0) for time in np.arange(1.2, 1.65, 1 / 15)]
    assert results[-1].warning.all() and results[-1].lateral[0] < -2.2


def test_a_warning_lasts_when_the_box_of_someone_taller_than_the_frame_stops_short_of_its_top(sight):
    drive, tracker = approach(1.4, seconds=MEETING), peddet.Tracker()
    for time in np.arange(0, 2.3, 0.1):
        seen = sight(drive, time)
        seen.xyxy[:, 1] = seen.xyxy[:, 1].clip(min=15)
        found = tracker.update(seen, time)
    assert found.warning.tolist() == [True]


@pytest.mark.parametrize("seed", range(3))
def test_the_yaw_rate_bends_the_path(sight, seed):
    in_lane, on_pavement = (
        drives.encounter(kind, 10, seed).drive for kind in ("in the lane, in a bend", "on the pavement, in a bend")
    )
    assert first_warning(sight, in_lane, speed=10, yaw_rate=in_lane.yaw_rate) <= MEETING - 1.5
    assert first_warning(sight, on_pavement, speed=10, yaw_rate=on_pavement.yaw_rate) == math.inf


@pytest.mark.parametrize("vehicle", [{"speed": math.nan}, {"speed": 1000}, {"yaw_rate": 20}])
def test_an_impossible_motion_is_refused(vehicle):
    with pytest.raises(ValueError, match="a second"):
        peddet.Tracker().update(peddet.Detections([], []), **vehicle)


def test_the_study_tells_a_drawn_collision_from_a_harmless_meeting(repository):
    study = runpy.run_path(repository / "tools" / "studies" / "warning_study.py")
    detector, outcomes = peddet.Detector("classic", camera=CAMERA), []
    for kind in ("crossing from the right", "on the pavement"):
        meeting = drives.encounter(kind, 8, seed=2)
        outcomes.append(study["outcome"](kind, meeting, study["detect"](meeting, detector, 10)))
    rows = [" ".join(row.split()) for row in study["report"](outcomes).splitlines()]
    assert min(outcomes[0].leads) > 1
    assert "all of those 1 0 0" in rows


def test_warn_adds_its_keys_and_track_alone_does_not(cli, tmp_path, write_video):
    Path("car.toml").write_text(as_toml(CAMERA))
    times = range(0, 1500, 100)
    clip = write_video(tmp_path / "a.mkv", [approach(8).image(time / 1000) for time in times], times)

    def last_person(*flags):
        lines = cli("detect", "-m", "classic", clip, "--camera", "car.toml", "-o", "-", *flags).out.splitlines()
        return json.loads(lines[-1])["detections"][0]

    person = last_person("--warn", "--speed", 8, "-o", "r.csv")
    assert (person["warning"], person["predicted"]) == (True, False)
    assert person["velocity"] == pytest.approx([-8, 0], abs=1)
    assert Path("r.csv").read_text().splitlines()[0].endswith("velocity_left,predicted,warning,health,status")
    assert not last_person("--warn", "--warn-time", 0.5)["warning"]
    assert list(last_person("--track")) == ["box", "confidence", "track", "distance", "lateral", "ttc", "predicted"]


@pytest.mark.parametrize(("flags", "cause"), [(["--warn"], "needs --camera"), (["--speed", 8], "has no effect")])
def test_flags_that_need_a_camera_say_so(cli, repository, flags, cause):
    cli("detect", repository / "sample_data", *flags).assert_one_line(flags[0], cause, status=2)


def test_the_picture_shows_the_warning_and_the_person_from_above():
    road = {"distance": [20], "lateral": [5], "velocity": [[0, 0]], "warning": [True]}
    found = peddet.Detections([[100, 200, 130, 280]], [0.9], **road)
    warned, calm = (
        cv2.inRange(drawing.annotate(np.zeros((512, 640), np.uint8), one), drawing.DANGER, drawing.DANGER)
        for one in (found, replace(found, warning=[False], status="clear"))
    )
    assert not calm.any()
    assert warned[:, 0].all()
    # The view is 200 px wide, under a header of 84 px, and its 428 rows show 40 m ahead and 3 m behind.
    dot = np.argwhere(warned[84:, 640:]).mean(axis=0)
    assert dot == pytest.approx([428 * 20 / 43, 100 - 428 * 5 / 43], abs=2)


def test_a_box_just_short_of_the_lower_edge_gives_no_size_if_the_legs_run_on():
    road = road_in_frame(drives.CAMERA, (512, 640), "the camera")
    view = View((512, 640), np.array([0, 0, 640, 512]), road=road)
    found = peddet.Detections([[200, 120, 350, 503]] * 2, [0.9, 0.9], feet=[503, np.nan], distance=[3.4, 3.0])
    standing, cut = observe(found, view)
    assert standing.size == pytest.approx(383 / 750, rel=0.01) and np.isnan(cut.size)
