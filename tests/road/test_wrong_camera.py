"""A camera's file that does not suit the frames."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detector import finder_of
from peddet.road.search_band import SearchBand
from peddet.streaming.checks import BandAudit
from peddet.training.synthetic.scenes import Scene

SCENE_CAMERA = peddet.Camera(height=1.478, focal_length=375, principal_point=(160, 96))


def test_a_camera_with_a_size_is_scaled_to_a_resized_frame():
    lens = {"focal_length": 750, "principal_point": (330, 250), "distortion": (-0.3, 0.1, 0, 0)}
    camera = peddet.Camera(height=1.2, horizon=230, size=(640, 512), **lens)
    pixels = np.array([[40.0, 320, 600], [300, 280, 500]])
    np.testing.assert_allclose(camera.road((128, 160)).locate(*pixels / 4), camera.road((512, 640)).locate(*pixels))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [("size = [640, 480]", "640x480 frames"), ("principal_point = [320, 256]", "outside the 320x256 frame")],
)
def test_a_camera_for_other_frames_is_refused_once(cli, tmp_path, scene, write_video, keys, cause):
    Path("car.toml").write_text(f"height = 1.2\nfocal_length = 750\n{keys}")
    clip = write_video(tmp_path / "a.mkv", [scene.image(index) for index in range(3)])
    cli("detect", clip, "--camera", "car.toml", "-o", "found.jsonl").assert_one_line("car.toml", cause)
    assert not Path("found.jsonl").exists()
    with pytest.raises(peddet.PeddetError, match=cause):
        peddet.Detector("classic", camera="car.toml")(scene.image(0))


@pytest.mark.parametrize(("pitch", "expected"), [(0, 0), (-12, 1)])
def test_a_wrong_pitch_draws_one_warning(pitch, expected):
    detector = peddet.Detector("classic", camera=replace(SCENE_CAMERA, pitch=pitch))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        list(detector.stream(Scene(seed).image(0) for seed in range(12)))
    assert ["peddet calibrate" in str(warning.message) for warning in caught] == [True] * expected


def test_someone_who_stays_on_a_balcony_draws_no_warning(detector):
    band = SearchBand(SCENE_CAMERA.road((256, 320)).standing_heights(np.arange(256.0)))
    on_balcony = boxes.upright(np.array([[100.0, 40]]), np.array([50.0]))
    assert not band.allows(on_balcony).any()
    said, audits = [], 0
    audit = BandAudit(finder_of(detector), said.append)
    for _ in range(10_000):
        if audit.is_due():
            audits += 1
            audit.count(on_balcony, np.array([0.95]), band)
    assert not said
    assert 200 < audits < 500
