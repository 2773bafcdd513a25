"""A camera's file that does not suit the frames."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import peddet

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


@pytest.mark.parametrize("pitch", [-12, 0, 12])
@pytest.mark.parametrize("model", ["accurate", "classic", "paper"])
def test_a_camera_changes_no_box_whatever_its_pitch(model, pitch, scene):
    expected = peddet.Detector(model)(scene.image(0))
    found = peddet.Detector(model, camera=replace(SCENE_CAMERA, pitch=pitch))(scene.image(0))
    assert len(expected) and found.xyxy.tolist() == expected.xyxy.tolist()
