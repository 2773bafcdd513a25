"""People who bend, fall, get up or lie, as boxes whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import peddet
from peddet.detection.detections import View
from peddet.training.synthetic import drives
from peddet.training.synthetic.drives import CAMERA, MEETING

ROAD = CAMERA.road((512, 640))
# Width and height in metres.
STANDING, STOOPING, FROM_BEHIND, CROUCHING, LYING = (0.55, 1.75), (1.0, 1.15), (0.55, 1.1), (0.7, 0.85), (1.75, 0.35)


def boxed(rng, extent, ahead, left=0.0):
    width, height = extent
    xs, ys = ROAD.pixels(np.array([left + width / 2, left - width / 2]) / ahead, np.array([1.2 - height, 1.2]) / ahead)
    box = np.array([xs[0], ys[0], xs[1], ys[1]]) + rng.normal(0, 0.012 * 750 * max(extent) / ahead, 4)
    return peddet.Detections([box.clip(0, (640, 512, 640, 512))], [0.9])


def extent_at(time, times, extents):
    return [np.interp(time, times, side) for side in np.transpose(extents)]


@pytest.mark.parametrize(("rate", "seconds", "ahead"), [(30, 0.6, 8), (30, 2, 20), (9, 0.6, 20), (6, 1, 8)])
@pytest.mark.parametrize("low", [STOOPING, FROM_BEHIND, LYING])
def test_someone_who_goes_down_and_gets_up_keeps_their_id_and_place_and_draws_no_ttc(rng, low, rate, seconds, ahead):
    tracker, times = peddet.Tracker(camera=CAMERA), np.cumsum([1, seconds, 1.5, seconds])
    for time in np.arange(0, times[-1] + 1.5, 1 / rate):
        found = tracker.update(boxed(rng, extent_at(time, times, [STANDING, low, low, STANDING]), ahead), time)
        if time > 0.5:
            assert found.tracker_id.tolist() == [1]
            assert np.isnan(found.ttc[0]) and not found.warning[0]
            assert found.distance[0] == pytest.approx(ahead, rel=0.15)
        if times[1] < time < times[2]:
            assert not found.upright[0]
    assert found.upright[0]


@pytest.mark.parametrize("low", [FROM_BEHIND, CROUCHING, LYING])
@pytest.mark.parametrize("ahead", [8, 20])
def test_someone_who_is_first_seen_low_and_gets_up_draws_no_ttc(rng, low, ahead):
    tracker = peddet.Tracker(camera=CAMERA)
    for time in np.arange(0, 3, 1 / 15):
        found = tracker.update(boxed(rng, extent_at(time, [0.3, 1.3], [low, STANDING]), ahead), time)
        assert np.isnan(found.ttc).all()
    assert (found.tracker_id.tolist(), found.upright.tolist()) == ([1], [True])


def test_stooping_is_told_by_a_track_s_history_without_a_camera_too(rng):
    tracker = peddet.Tracker()
    times, extents = [1, 1.7, 4, 4.7], [STANDING, FROM_BEHIND, FROM_BEHIND, STANDING]
    results = [tracker.update(boxed(rng, extent_at(k / 10, times, extents), 8), k / 10) for k in range(65)]
    assert [results[k].upright.tolist() for k in (9, 20, 39, 64)] == [[True], [False], [False], [True]]


@pytest.mark.parametrize("speed", [None, 9])
@pytest.mark.parametrize("low", [FROM_BEHIND, LYING])
def test_someone_who_goes_down_before_a_moving_car_stays_warned_of(rng, low, speed):
    tracker = peddet.Tracker(camera=CAMERA)
    for time in np.arange(0, 2.7, 1 / 15):
        found = tracker.update(boxed(rng, extent_at(time, [1, 1.6], [STANDING, low]), 9 * (3.1 - time)), time, speed)
        if time > 1.7:
            assert (found.tracker_id.tolist(), found.status) == ([1], "warning")
            assert found.ttc[0] == pytest.approx(3.1 - time, rel=0.35)


@pytest.mark.parametrize(("extent", "status"), [(LYING, "warning"), (STANDING, "unchecked")])
def test_someone_who_lies_beside_the_path_reaches_into_it(rng, extent, status):
    tracker = peddet.Tracker(camera=CAMERA)
    for time in np.arange(0, 2, 1 / 15):
        found = tracker.update(boxed(rng, extent, 8 * (3 - time), left=1.4), time, 8, 0)
    assert (found.status, found.distance[0]) == (status, pytest.approx(8.5, rel=0.08))


@pytest.mark.parametrize("kilometres_an_hour", [10, 40])
@pytest.mark.parametrize("kind", drives.ON_THE_GROUND)
def test_people_on_the_ground_are_warned_of_a_second_ahead(sight, kind, kilometres_an_hour):
    drive, tracker = drives.encounter(kind, kilometres_an_hour / 3.6, seed=3).drive, peddet.Tracker()
    results = [tracker.update(sight(drive, time), time) for time in np.arange(0, MEETING - 0.3, 0.1)]
    assert {found.status for found in results[20:]} == {"warning"}


def test_a_bad_box_cannot_make_a_new_track_rush_at_a_standing_camera(rng):
    tracker, street = peddet.Tracker(), rng.random((8, 10))
    for step in range(12):
        ahead = np.interp(step, [5, 7], [42, 27])
        seen = boxed(rng, STANDING, ahead)[: int(step >= 5)]
        view = View((512, 640), np.array([0, 0, 640, 512]), street + 0.02 * rng.random(street.shape), ROAD)
        found = tracker.update(replace(seen, view=view), step / 6)
        assert (found.velocity[:, 0] > -5).all() and not found.warning.any()
    assert len(found) == 1
