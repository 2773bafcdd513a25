"""Distances under a wrong pitch, and without feet, from boxes whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import peddet
from peddet.road.ground import Outlines, locate
from peddet.training.synthetic.drives import CAMERA, Drive, Person

FRAME = np.array([0, 0, 640, 512])


def ranged(people, pitch_error=0.0, camera=CAMERA):
    """The distances and their errors in one frame."""
    found = np.array([Drive(camera, 0, people).box(one, 0) for one in people]).clip(0, np.tile(FRAME[2:], 2))
    road, everyone = replace(camera, pitch=camera.pitch + pitch_error).road((512, 640)), np.ones(len(people), bool)
    metres = locate(Outlines.of(found, None, road, FRAME), everyone, everyone, camera.height)
    return metres["distance"], metres["distance_error"]


@pytest.mark.parametrize("pitch_error", [-9, -1, 1, 4])
def test_a_few_adults_mend_a_wrong_pitch(pitch_error):
    people = [Person(15, stature=1.62), Person(22 + 3j, stature=1.8), Person(28 - 2j), Person(35 + 4j, stature=1.66)]
    assert ranged(people, pitch_error)[0] == pytest.approx([15, 22, 28, 35], rel=0.1)


@pytest.mark.parametrize("pitch_error", [-9, -1, 0, 1])
@pytest.mark.parametrize("stature", [1.55, 1.7, 1.9])
def test_an_adult_alone_is_never_put_much_too_far(pitch_error, stature):
    for ahead in (15, 25, 35):
        assert 0.6 * ahead < ranged([Person(ahead, stature=stature)], pitch_error)[0][0] < 1.2 * ahead


@pytest.mark.parametrize("stature", [0.9, 1.15, 1.4])
@pytest.mark.parametrize("adults", [[], [Person(18 + 3j), Person(30 - 3j)]])
def test_a_child_is_not_taken_for_an_adult_further_off(stature, adults):
    for ahead in (8, 15, 25, 35):
        assert ranged([Person(ahead, stature=stature), *adults])[0][0] == pytest.approx(ahead, rel=0.05)


def test_the_error_grows_with_the_distance_and_shrinks_in_company():
    near, far = (ranged([Person(ahead)])[1][0] for ahead in (8, 35))
    in_company = ranged([Person(35), Person(30 + 3j), Person(25 - 3j), Person(33 - 2j)])[1][0]
    assert 0.2 < near < 0.8 and near < in_company < far < 6


@pytest.mark.parametrize("stature", [1.1, 1.7, 1.9])
@pytest.mark.parametrize("ahead", [1.2, 2, 3])
def test_someone_whose_feet_are_below_the_frame_is_near(stature, ahead):
    (distance,), (error,) = ranged([Person(ahead, stature=stature)])
    assert distance < 3.4 and abs(distance - ahead) < 2 * error


def last_distance(sight, person, pitch_error, speed):
    drive, camera = Drive(CAMERA, 8, [person], pitching=0.2), replace(CAMERA, pitch=CAMERA.pitch + pitch_error)
    tracker = peddet.Tracker(camera=camera)
    for time in np.arange(0, 2.55, 0.1):
        found = tracker.update(replace(sight(drive, time), view=None), time, speed)
    return found.distance[0]


def test_the_speed_tells_an_adult_at_a_wrong_pitch_from_a_child_at_a_right_one(sight):
    assert last_distance(sight, Person(44), 1, 8) == pytest.approx(24, rel=0.1)
    assert last_distance(sight, Person(36, stature=1.25), 0, 8) == pytest.approx(16, rel=0.1)


def test_distances_from_a_range_sensor_are_kept():
    detector, tracker = peddet.Detector("classic", camera=CAMERA), peddet.Tracker()
    drive = Drive(CAMERA, 0, [Person(12)])
    for time in np.arange(5) / 10:
        seen = detector(drive.image(time))[:1]
        found = tracker.update(replace(seen, distance=[7.0]), time)
    assert (seen.distance[0], found.distance[0]) == (pytest.approx(12, rel=0.1), pytest.approx(7, rel=0.05))
    assert 0 < seen.distance_error[0] < 2
