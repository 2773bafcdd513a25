"""Cameras that freeze, stick, or send frames too slowly."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet.training.synthetic.drives import CAMERA, Drive, Person

# Two walkers and someone who stands, all of whom stay in view for four seconds.
STREET = Drive(CAMERA, 6, [Person(34 + 4j, -1j), Person(38 - 1j, -0.7j), Person(42 + 3j)], pitching=0.3)


def ids_by_distance(found):
    return found.tracker_id[np.argsort(found.distance)].tolist()


@pytest.mark.filterwarnings("ignore:.*the picture has not changed")
@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("pause", [0.5, 1, 2])
def test_ids_survive_a_pause_while_the_car_drives_on(sight, pause, frozen):
    tracker = peddet.Tracker()
    for time in np.arange(46) / 30:
        seen = sight(STREET, time)
        before = tracker.update(seen, time)
    if frozen:
        for time in np.arange(1.5, 1.5 + pause, 1 / 30)[1:]:
            assert tracker.update(seen, time).predicted.all()
    for time in 1.5 + pause + np.arange(3) / 30:
        after = tracker.update(sight(STREET, time), time)
    assert sorted(before.tracker_id) == [1, 2, 3]
    assert ids_by_distance(after) == ids_by_distance(before)


@pytest.mark.filterwarnings("ignore:.*the picture has not changed")
def test_a_warning_falls_due_during_a_freeze(sight):
    drive, tracker = Drive(CAMERA, 8, [Person(8 * 3.5)]), peddet.Tracker()
    for time in np.arange(31) / 30:
        seen = sight(drive, time)
        assert not tracker.update(seen, time, 8).warning.any()
    # It is due at 1.5 s, and the distance may be a tenth off.
    assert [tracker.update(seen, time, 8).warning[0] for time in (1.1, 1.25, 1.75)] == [False, False, True]


def test_a_stuck_camera_gives_no_distance_and_no_all_clear_until_it_recovers(sight):
    tracker = peddet.Tracker()
    for time in np.arange(11) / 10:
        seen = sight(STREET, time)
        moving = tracker.update(seen, time)
    with pytest.warns(peddet.PeddetWarning, match="camera is stuck") as caught:
        repeats = [tracker.update(seen, time) for time in np.arange(1.05, 4, 0.1)]
    assert len(caught) == 1
    assert [found.stale for found in repeats] == [False] * 20 + [True] * 10
    np.testing.assert_array_equal(repeats[19].distance, moving.distance)
    stuck = repeats[-1]
    assert np.isnan(np.column_stack([stuck.distance, stuck.lateral, stuck.ttc, stuck.velocity])).all()
    assert stuck.warning.tolist() == [True] * 3
    for time in 4 + np.arange(5) / 10:
        recovered = tracker.update(sight(STREET, time), time)
    assert not recovered.stale
    assert len(recovered) and np.isfinite(recovered.distance).all()


def test_a_stuck_picture_of_an_empty_road_is_no_all_clear_either(cli, tmp_path, write_video):
    Path("car.toml").write_text("height = 1.2\nfocal_length = 150")
    road = Drive(CAMERA, 0, []).image(0)[::4, ::4]
    clip = write_video(tmp_path / "a.mkv", [road] * 8, range(0, 3200, 400))
    outcome = cli("detect", "-m", "classic", clip, "--camera", "car.toml", "--warn", "-o", "-")
    assert [json.loads(line)["stale"] for line in outcome.out.splitlines()] == [False] * 5 + [True] * 3
    assert outcome.err.count("a.mkv: the picture has not changed") == 1


def test_a_still_scene_from_a_working_sensor_is_not_stuck(detector):
    still = Drive(CAMERA, 0, [Person(12)])
    frames = [(still.image(time), time) for time in np.arange(0, 3, 0.25)]
    results = [found for _, found in detector.stream(frames, track=True)]
    assert len(results[-1]) and not any(found.stale for found in results)


@pytest.mark.parametrize(
    ("times", "expected"),
    [(np.arange(9) * 2.0, 1), (np.arange(9) * 33.3, 1), (np.arange(9) * 0.5, 0), ([0, 0.1, 5, 5.1, 9, 9.1, 15], 0)],
    ids=["every two seconds", "in milliseconds", "two a second", "with gaps"],
)
def test_slow_frames_draw_one_warning(times, expected):
    tracker = peddet.Tracker()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for time in times:
            tracker.update(peddet.Detections([[10, 20, 30, 70]], [0.9]), time)
    assert ["too slow" in str(warning.message) for warning in caught] == [True] * expected


def test_nothing_is_imported_or_compiled_after_warmup():
    program = """
import sys
import peddet
from numba.core import event
from peddet.training.synthetic.drives import CAMERA, Drive, Person

images = [Drive(CAMERA, 8, [Person(16)]).image(step / 10) for step in range(8)]
detector, tracker = peddet.Detector("classic", camera=CAMERA), peddet.Tracker()
detector.warmup()
loaded = set(sys.modules)
with event.install_recorder("numba:compiler_lock") as compiling:
    for step, image in enumerate(images):
        found = tracker.update(detector(image), step / 10, speed=8, yaw_rate=0.01)
print(sorted(set(sys.modules) - loaded), len(compiling.buffer), found.warning.any())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[] 0 True"
