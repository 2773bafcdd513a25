import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import peddet

STORED = Path(__file__).parent / "d0ca4d8"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def load(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("model", ["default", "accurate"])
def test_a_pickled_detector_finds_what_it_found_and_streams(model, repository):
    clip = repository / "sample_data" / "synthetic-street.mp4"
    detector = load(f"detector-{model}")
    frame, streamed = next(detector.stream(clip))
    then = np.array(EXPECTED[model])
    for found in (detector(frame.image), streamed):
        np.testing.assert_allclose(found.xyxy, then[:, :4], atol=0.5)
        np.testing.assert_allclose(found.confidence, then[:, 4], atol=0.02)
    assert next(detector.stream([frame.image], track=True))[1].tracker_id is not None
    assert "crop=(2, 2, 316, 250)" in repr(detector) and detector.camera == load("camera")


def test_a_tracker_that_was_pickled_in_mid_stream_keeps_its_people():
    tracker = load("tracker")
    for time, found in load("later-detections"):
        tracked = tracker.update(found, time=time)
        assert sorted(tracked.tracker_id) == sorted(EXPECTED["ids"])
    then = np.array(EXPECTED["tracked"])[np.argsort(EXPECTED["ids"]), :4]
    np.testing.assert_allclose(tracked.xyxy[np.argsort(tracked.tracker_id)], then, atol=3)


def test_pickled_detections_and_a_camera_work():
    found, tracked = load("detections"), load("tracked")
    np.testing.assert_allclose(found.xyxy, np.array(EXPECTED["detections"])[:, :4], atol=1e-3)
    assert len(found[found.distance > 0]) == len(found) and "xyxy" in repr(found)
    assert sorted(tracked[:].tracker_id) == sorted(EXPECTED["ids"]) and not tracked.stale
    assert load("camera") == peddet.Camera(height=1.2, focal_length=375, pitch=0.5)
