import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.road.calibration import CalibrationError, Sightings, estimate
from peddet.training.synthetic.drives import Drive, Person

OPTICS = peddet.Camera(height=1, focal_length=750).road((512, 640))


def sightings_of(rng, distances, height=1.2, pitch=1.0, false_boxes=0):
    """One person in each frame, of a stature that varies, from a car that pitches."""
    drive = Drive(peddet.Camera(height=height, focal_length=750, pitch=pitch, size=(640, 512)), 0, [], pitching=0.4)
    people = [Person(ahead * (1 + 1j * rng.uniform(-0.4, 0.4)), stature=rng.normal(1.7, 0.09)) for ahead in distances]
    found = [drive.box(person, rng.uniform(0, 100)) for person in people]
    found += list(boxes.upright(rng.uniform(50, 450, (false_boxes, 2)), rng.uniform(30, 100, false_boxes)))
    sightings = Sightings()
    for box in found:
        sightings.add(box[None], box[[3]])
    return sightings


@pytest.mark.parametrize(("height", "pitch"), [(0.6, -2), (1.2, 1), (2.5, 5), (6, 15)])
def test_pitch_and_height_are_found_among_false_boxes(rng, height, pitch):
    found = estimate(sightings_of(rng, rng.uniform(10, 40, 200), height, pitch, false_boxes=30), OPTICS)
    assert found.pitch == pytest.approx(pitch, abs=0.3 * max(height / 2.5, 1))
    assert found.height == pytest.approx(height, rel=0.1)


def test_the_intervals_hold_the_truth_in_most_drives(rng):
    drives = [estimate(sightings_of(rng, rng.uniform(10, 40, 40), false_boxes=6), OPTICS) for _ in range(10)]
    assert sum(abs(found.pitch - 1) <= found.pitch_margin < 0.6 for found in drives) >= 8
    assert sum(abs(found.height - 1.2) <= found.height_margin < 0.2 for found in drives) >= 8


def test_the_margin_narrows_with_more_people_more_distances_and_a_known_height(rng):
    few, many = (sightings_of(rng, rng.uniform(8, 40, count)) for count in (20, 200))
    at_a_crossing = sightings_of(rng, rng.uniform(14, 16, 20))
    assert estimate(many, OPTICS).pitch_margin < estimate(few, OPTICS).pitch_margin / 2
    rough = estimate(at_a_crossing, OPTICS)
    assert rough.pitch == pytest.approx(1, abs=rough.pitch_margin)
    assert estimate(few, OPTICS).pitch_margin < rough.pitch_margin / 2
    assert estimate(at_a_crossing, OPTICS, known_height=1.2).pitch_margin < rough.pitch_margin / 2


def test_three_people_who_stand_for_a_minute_are_too_few():
    sightings = Sightings()
    found = boxes.upright(np.array([[100.0, 260], [300, 270], [500, 280]]), np.array([40.0, 80, 160]))
    for _ in range(600):
        sightings.add(found, found[:, 3])
    with pytest.raises(CalibrationError, match=r"about 3\)"):
        estimate(sightings, OPTICS)


def test_a_given_height_that_the_people_contradict_is_named(rng):
    sightings = sightings_of(rng, rng.uniform(8, 40, 60), height=0.8)
    for wrong in (0.3, 3):
        with pytest.raises(CalibrationError, match=f"about 0.8 m, and not {wrong} m"):
            estimate(sightings, OPTICS, wrong)
    assert "about 0.8 m" in estimate(sightings, OPTICS, 1.15).doubt
    assert estimate(sightings, OPTICS, 0.85).doubt is None


def test_people_at_one_distance_contradict_no_height(rng):
    assert estimate(sightings_of(rng, rng.uniform(29, 31, 20), height=6, pitch=10), OPTICS, 6).doubt is None
