import csv
import json
import math
from pathlib import Path

import cv2
import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.training.synthetic import scenes

TOML = "height = 1.478\nfocal_length = 375\nprincipal_point = [160, 96]\n"  # the synthetic scenes' camera


def projected(points, height, pitch):
    """Pixels of (ahead, left, up) points, by OpenCV."""
    ahead, left, up = np.transpose(points)
    intrinsics = np.array([[700.0, 0, 320], [0, 700, 256], [0, 0, 1]])
    turn = np.array([math.radians(pitch), 0, 0])
    return cv2.projectPoints(np.column_stack([-left, height - up, ahead]), turn, np.zeros(3), intrinsics, None)[0][:, 0]


@pytest.mark.parametrize("pitch", [-3, 0, 2, 20])
def test_the_road_agrees_with_opencv(rng, pitch):
    feet = np.column_stack([rng.uniform(5, 80, 50), rng.uniform(-4, 4, 50), np.zeros(50)])
    pixels = projected(feet, 1.2, pitch)
    by_pitch = peddet.Camera(height=1.2, focal_length=700, pitch=pitch)
    horizon, view = projected([[1e9, 0, 0]], 1.2, pitch)[0, 1], math.degrees(2 * math.atan(320 / 700))
    for camera in (by_pitch, peddet.Camera(height=1.2, field_of_view=view, horizon=horizon)):
        np.testing.assert_allclose(np.transpose(camera.road((512, 640)).locate(*pixels.T)), feet[:, :2], rtol=1e-4)
    assert np.isnan(by_pitch.road((512, 640)).locate(np.zeros(1), np.array([horizon - 1]))).all()


def test_people_fit_their_row_within_the_tolerance_and_giants_do_not(rng):
    road = peddet.Camera(height=1.2, focal_length=700, pitch=2).road((512, 640))
    for pitch, ahead in zip(rng.uniform(0.6, 3.4, 50), rng.uniform(5, 10, 50), strict=True):
        feet, child, adult, giant = projected([[ahead, 0, up] for up in (0, 1.05, 2.05, 4)], 1.2, pitch)[:, 1]
        ((least, most),) = road.standing_heights(np.array([feet]))
        assert least < feet - child < feet - adult < most < feet - giant


@pytest.mark.parametrize("model", ["classic", "paper"])
def test_distance_is_within_a_tenth_and_nobody_is_lost_in_synthetic_scenes(model):
    camera = peddet.Camera(height=1.7 / 1.15, focal_length=750, principal_point=(320, 192))
    plain, limited = peddet.Detector(model), peddet.Detector(model, camera=camera)
    errors, heights, found_without = [], [], 0
    for scene in (scenes.Scene(seed, zoom=2, farthest=13.1) for seed in range(500, 525)):
        image, people = scene.image(0), scene.labels(0)[0]
        found_without += (boxes.iou(people, plain(image).xyxy).max(axis=1, initial=0) >= 0.5).sum()
        found = limited(image)
        for person, match in np.argwhere(boxes.iou(people, found.xyxy) >= 0.5):
            heights.append(boxes.heights(people)[person])
            distance = 750 * 1.7 / heights[-1]
            lateral = (320 - boxes.centres(people)[person, 0]) / 750 * distance
            errors.append(np.hypot(found.distance[match] - distance, found.lateral[match] - lateral) / distance)
    assert len(errors) >= found_without
    assert min(heights) < 40
    assert np.percentile(errors, 97 if model == "classic" else 50) < 0.1  # feet on a hot wheel mislead


def test_pitch_changes_between_frames_and_a_crop_changes_nothing(scene):
    camera = peddet.Camera(height=1.478, focal_length=375, horizon=96)
    detector = peddet.Detector("classic", camera=camera)
    level = np.sort(detector(scene.image(0)).distance)
    cropped = peddet.Detector("classic", camera=camera, crop=(3, 30, 315, 220))(scene.image(0))
    np.testing.assert_allclose(np.sort(cropped.distance), level, rtol=0.05)
    camera.pitch = math.degrees(math.atan2(128 - 66, 375))
    np.testing.assert_allclose(np.sort(detector(np.roll(scene.image(0), -30, axis=0)).distance), level, rtol=0.06)
    camera.pitch = -40  # all sky
    assert (np.sort(detector(scene.image(0)).distance) < 1.3 * level).all()  # their heights still tell


def test_feet_out_of_view_are_not_placed_but_their_person_is(scene):
    feet = int(scene.labels(0)[0][:, 3].max())
    camera = peddet.Camera(height=1.478, focal_length=375, principal_point=(160, 96))
    found = peddet.Detector("accurate", camera=camera)(scene.image(0)[: feet - 6])  # classic misses this walker
    nearest, farthest = found.xyxy[:, 3].argmax(), found.xyxy[:, 3].argmin()
    assert np.isnan(found.feet[nearest]) and np.isfinite(found.feet[farthest])
    assert found.distance[nearest] == pytest.approx(375 * 1.478 / (feet - 96), rel=0.25)


@pytest.mark.parametrize("model", ["classic", "accurate"])
@pytest.mark.parametrize(("room", "out_of_view"), [(-12, True), (-6, True), (14, False)])
def test_only_feet_out_of_view_have_no_row(model, room, out_of_view):
    detector = peddet.Detector(model, camera=peddet.Camera(height=1.478, focal_length=375, principal_point=(160, 96)))
    rows = []
    for scene in map(scenes.Scene, range(10)):
        nearest = max(scene.labels(0)[0], key=lambda box: box[3])
        found = detector(scene.image(0)[: int(nearest[3]) + room])
        rows += found.feet[boxes.iou(nearest[None], found.xyxy)[0] > 0.4].tolist()
    assert len(rows) >= 8
    assert (np.isnan(rows) == out_of_view).all()


def test_results_gain_tracks_and_metres(cli, tmp_path, scene, write_video):
    Path("camera.toml").write_bytes(b"\xef\xbb\xbf" + TOML.replace("\n", "\r\n").encode())
    clip = write_video(tmp_path / "a.mkv", [scene.image(index) for index in range(5)])
    outputs = ["-o", "-", "-o", "r.csv", "-o", "r.txt", "-o", "r.mp4"]
    last = json.loads(
        cli("detect", "-m", "classic", clip, "--camera", "camera.toml", "--track", *outputs).out.splitlines()[-1]
    )
    assert [list(one) for one in last["detections"]] == [
        ["box", "confidence", "track", "distance", "lateral", "ttc", "predicted"]
    ] * 3
    assert {one["ttc"] for one in last["detections"]} == {None}
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))[-3:]
    assert [(int(r["track"]), float(r["distance"]), r["ttc"]) for r in rows] == [
        (one["track"], one["distance"], "") for one in last["detections"]
    ]
    assert set(np.loadtxt("r.txt", delimiter=",")[:, 1]) == {1, 2, 3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no height"),
        ("height = 1,2", "line 1"),
        ("height = 1.2", "one of focal_length and field_of_view"),
        ("height = 120\nfocal_length = 700", "metres"),
        ("height = 1.2\nfocal_length = 13", "pixel pitch"),
        ("height = '1.2'\nfocal_length = 700", "got '1.2'"),
        ("height = nan\nfocal_length = 700", "got nan"),
        (TOML + "ptich = 2", "unknown key 'ptich'"),
        (TOML + "pitch = 2\nhorizon = 90", "not both"),
        (TOML.replace("160, ", ""), "x and y"),
        (TOML.replace("160", "[1]"), "x and y"),
        (TOML.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_camera_file_gets_one_line(cli, repository, content, cause):
    Path("camera.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    cli("detect", repository / "sample_data", "--camera", "camera.toml").assert_one_line("camera.toml", cause)
