import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import peddet
from peddet.output import drawing
from peddet.road import calibration
from peddet.training.synthetic import drives

CAMERA = peddet.Camera(height=1.4, focal_length=400, pitch=2.5, size=(400, 300), distortion=(-0.3, 0.1, 0, 0, 0))
# The same lens, calibrated on frames of twice the size.
LENS = """image_width: 800
image_height: 600
camera_matrix: {data: [800, 0, 399.5, 0, 800, 299.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {data: [-0.3, 0.1, 0, 0, 0]}
"""


@pytest.fixture(scope="module")
def images():
    drive = drives.ordinary_drive(0, CAMERA, 24)
    return [drive.image(time) for time in np.arange(0, 24, 0.4)]


@pytest.fixture(scope="module")
def clip(images, tmp_path_factory, write_video):
    return write_video(tmp_path_factory.mktemp("drive") / "drive.mkv", images)


def test_a_synthetic_drive_gives_its_camera_and_a_picture_of_the_horizon(cli, clip):
    Path("lens.yaml").write_text(LENS)
    outcome = cli("calibrate", clip, "--intrinsics", "lens.yaml", "-o", "car.toml")
    assert outcome.status == 0
    assert "95% intervals" in outcome.out
    camera = peddet.Camera.load("car.toml")
    assert camera.pitch == pytest.approx(2.5, abs=0.3)
    assert camera.height == pytest.approx(1.4, rel=0.1)
    lens = {"principal_point": [200, 150], "size": [400, 300], "distortion": list(CAMERA.distortion)}
    assert camera == replace(CAMERA, pitch=camera.pitch, height=camera.height, **lens)

    picture = cv2.imread("car.png").astype(int)
    row = abs(picture[:, 300:500] - drawing.DANGER).sum(axis=(1, 2)).argmin() * 300 / len(picture)
    assert row == pytest.approx(150 - 400 * math.tan(math.radians(camera.pitch)), abs=1)


def test_a_given_height_is_kept_and_a_field_of_view_becomes_pixels(cli, clip):
    assert cli("calibrate", clip, "--field-of-view", 53.13, "--height", 1.4, "-o", "car.toml").status == 0
    camera = peddet.Camera.load("car.toml")
    assert (camera.height, round(camera.focal_length)) == (1.4, 400)
    assert camera.pitch == pytest.approx(2.5, abs=0.5)


def test_too_few_people_leave_an_earlier_file_alone(cli, images, tmp_path, write_video):
    Path("car.toml").write_text("earlier")
    short = write_video(tmp_path / "short.mkv", images[:1] * 15)
    cli("calibrate", short, "--focal-length", 400, "-o", "car.toml").assert_one_line("short.mkv", "too few people")
    assert Path("car.toml").read_text() == "earlier"
    assert not Path("car.png").exists()


@pytest.mark.parametrize(
    ("flags", "cause", "status"),
    [
        ([], "in one way", 2),
        (["--focal-length", 400, "--field-of-view", 50], "in one way", 2),
        (["--focal-length", 9], "pixel pitch", 2),
        (["--focal-length", 400, "--height", 140], "metres", 2),
        (["--focal-length", 400, "-o", "car.png"], "TOML", 2),
        (["--intrinsics", "wide.yaml"], "cannot be scaled to 400x300", 1),
        (["--intrinsics", "absent.yaml"], "absent.yaml", 1),
        (["--intrinsics", "sizeless.yaml"], "fits frames of about 200x150, and these are 400x300", 1),
    ],
)
def test_a_wrong_lens_gets_one_line(cli, clip, flags, cause, status):
    Path("wide.yaml").write_text(LENS.replace("600", "450"))
    Path("sizeless.yaml").write_text("K: [200, 0, 100, 0, 200, 75, 0, 0, 1]")
    output = [] if "-o" in flags else ["-o", "car.toml"]
    cli("calibrate", clip, *output, *flags).assert_one_line(cause, status=status)


def test_the_picture_replaces_only_one_of_its_own(cli, images, monkeypatch):
    monkeypatch.setattr(calibration, "estimate", lambda *_: calibration.Estimate(2.5, 0.1, 1.4, 0.1, 20))
    cv2.imwrite("car.png", images[0])
    for name, picture in (("car", "car.peddet.png"), ("van", "van.png"), ("van", "van.png")):
        outcome = cli("calibrate", "car.png", "-m", "classic", "--focal-length", 400, "-o", f"{name}.toml")
        assert f"wrote {picture};" in outcome.err
    np.testing.assert_array_equal(cv2.imread("car.png", cv2.IMREAD_GRAYSCALE), images[0])
