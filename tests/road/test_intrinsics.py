import json

import cv2
import numpy as np
import pytest

import peddet
from peddet.road.intrinsics import read_intrinsics

MATRIX = [764.7, 0, 321.5, 0, 764.7, 250, 0, 0, 1]
COEFFICIENTS = (-0.35, 0.12, 1e-05, -0.002, 0.01)
EXPECTED = {
    "focal_length": 764.7,
    "principal_point": (322, 250.5),  # OpenCV puts the first pixel's centre at 0, and peddet at 0.5
    "size": (640, 512),
    "distortion": COEFFICIENTS,
    "distortion_model": "plumb_bob",
}
ROS = f"""image_width: 640
image_height: 512
camera_name: thermal
camera_matrix:
  rows: 3
  cols: 3
  data: {MATRIX}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {list(COEFFICIENTS)}
projection_matrix:
  rows: 3
  cols: 4
  data: [700, 0, 320, 0, 0, 700, 256, 0, 0, 0, 1, 0]
"""
MESSAGE = f"""header:
  frame_id: thermal
height: 512
width: 640
distortion_model: plumb_bob
d: {list(COEFFICIENTS)}
k: {MATRIX}
roi:
  height: 0
  width: 0
---
"""
KALIBR = """cam0:
  camera_model: pinhole
  intrinsics: [400.0, 500.0, 321.5, 250]
  distortion_model: equidistant
  distortion_coeffs: [-0.05, 0.02, 0, 0]
  resolution: [640, 512]
"""
MATLAB = {"RadialDistortion": [-0.35, 0.12, 0.01], "TangentialDistortion": [1e-05, -0.002], "ImageSize": [512, 640]}
FROM_ONE = np.add(MATRIX, [0, 0, 1, 0, 0, 1, 0, 0, 0]).reshape(3, 3)  # the same lens, as MATLAB counts
NUMPY = json.dumps({"mtx": np.reshape(MATRIX, (3, 3)).tolist(), "dist": [COEFFICIENTS], "image_size": [640, 512]})


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "lens.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_intrinsics(tmp_path / "lens.yaml")

    return read


@pytest.mark.parametrize(
    "content",
    [ROS, "\ufeff" + ROS.replace("\n", "\r\n"), "%YAML:1.0\n---\n" + ROS, 2 * MESSAGE, NUMPY],
    ids=["ros", "from windows", "with an old opencv's header", "ros2 topic echo", "json"],
)
def test_each_form_gives_the_same_lens(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_what_opencv_writes_is_read(tmp_path, suffix):
    path = (tmp_path / "lens").with_suffix(suffix)
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 512)
    storage.writeComment("flags: +fix_aspectRatio")
    storage.write("fisheye_model", 0)
    storage.write("camera_matrix", np.reshape(MATRIX, (3, 3)))
    storage.write("distortion_coefficients", np.reshape(COEFFICIENTS, (5, 1)))
    storage.release()
    assert read_intrinsics(path) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"K": FROM_ONE.tolist(), "Skew": 0, "EstimateTangentialDistortion": 1} | MATLAB),
        json.dumps({"IntrinsicMatrix": FROM_ONE.T.tolist()} | MATLAB),
        ROS.replace("distortion_model: plumb_bob", "fisheye_model: false"),
        ROS.replace("distortion_model", "camera_model"),
        f"%YAML 1.2\n---\n{ROS}".replace("\n", "\r"),
        json.dumps({"camera": {"K": MATRIX}, "dist": COEFFICIENTS, "resolution": [640, 512]}),
    ],
    ids=[
        "matlab",
        "older matlab",
        "opencv 5",
        "ros's calibrator 1.14",
        "carriage returns",
        "beside the camera's section",
    ],
)
@pytest.mark.filterwarnings("error")
def test_each_tool_s_keys_are_understood(read, content):
    assert read(content) == EXPECTED


def test_a_key_that_is_not_understood_is_named(read):
    with pytest.warns(peddet.PeddetWarning, match="lens.yaml: .* left out: zoom"):
        assert read(ROS + "zoom: 2") == EXPECTED


def test_a_region_and_binning_leave_each_ray_where_it_was(read):
    region = "binning_x: 2\nbinning_y: 4\nroi: {x_offset: 160, y_offset: 128, height: 256, width: 320}"
    whole = peddet.Camera(height=1.2, **read(ROS)).road((512, 640))
    part = peddet.Camera(height=1.2, **read(ROS + region)).road((64, 160))
    xs, ys = np.array([170.0, 400]), np.array([300.0, 370])
    np.testing.assert_allclose(part.locate((xs - 160) / 2, (ys - 128) / 4), whole.locate(xs, ys))


def test_a_camera_s_own_file_is_checked_alike(tmp_path):
    (tmp_path / "car.toml").write_text("height = 1\nfocal_length = 400\ndistortion = [-0,35, 0,12, 0,1, 0,2]")
    with pytest.raises(peddet.PeddetError, match="commas"):
        peddet.Camera.load(tmp_path / "car.toml")
    halved = peddet.Camera(height=1, focal_length=200, principal_point=(80, 63))
    with pytest.warns(peddet.PeddetWarning, match="fits frames of about 160x128, and not 320x256"):
        peddet.Detector("classic", camera=halved)(np.zeros((256, 320), np.uint8))


def test_a_fisheye_with_pixels_that_are_not_square(read):
    lens = {"distortion": (-0.05, 0.02, 0, 0), "distortion_model": "fisheye"}
    assert read(KALIBR) == EXPECTED | lens | {"focal_length": 500, "pixel_aspect": 1.25}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no camera_matrix"),
        ("height = 1.2", "no camera_matrix"),
        ("a: [1, 2", "cannot be read as YAML"),
        ("<opencv_storage>", "cannot be read as YAML"),
        (ROS.encode("utf-16"), "UTF-8"),
        (ROS.replace("764.7", "0"), "never calibrated"),
        (ROS.replace("764.7", "9.1"), "pixel pitch"),
        (ROS.replace("764.7", "764,7"), "not of the form"),
        (ROS.replace("321.5", "nan"), "principal_point"),
        (ROS.replace("321.5", "middle"), "other than numbers"),
        (ROS.replace(str(MATRIX), str(np.reshape(MATRIX, (3, 3)).T.tolist())), "not of the form"),
        (ROS.replace("image_height: 512", ""), "a width and a height"),
        (ROS.replace("plumb_bob", "double_sphere"), "distortion_model other than"),
        (ROS.replace("distortion_coefficients", "distortion_parameters"), "distortion_coefficients are expected"),
        (ROS.replace("0.01]", "0.01, 0, 0, 0, 0.1, 0, 0, 0]"), "thin-prism"),
        (KALIBR.replace("distortion_model", "note"), "fisheye or plumb_bob"),
        (KALIBR.replace("pinhole", "omni"), "other than pinhole"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), "several cameras"),
        (ROS.replace("640", "320").replace("512", "256"), "for 320x256 frames, but .* fits about 640x512"),
        (ROS.replace("640", "2560").replace("512", "2048") + "binning_x: 4\nbinning_y: 4", "fits about 640x512"),
        (ROS.replace(str(list(COEFFICIENTS)), "[-0,35, 0,12, 0,001, 0,002]"), "commas"),
        (ROS.replace(str(list(COEFFICIENTS)), "[-0,3, 0, 0]"), "commas"),
        (ROS.replace("-0.002", "-2.5"), "no lens has"),
        (ROS.replace("-0.35", "-35.0"), "no lens has"),
        (ROS.replace("-0.35", "35.0"), "no lens has"),
        (ROS.replace("764.7, 0,", "764.7, 90,", 1), "not of the form"),
        (ROS + ROS.replace("764.7", "500"), "cameramatrix, .* more than once"),
        (NUMPY.replace("{", '{"dist": [0.1, 0, 0, 0, 0], '), "dist more than once"),
        (ROS + "k4: 0.2", "has k4 where"),
        (ROS + "RadialDistortion: [0.1, 0.2]", "has distortioncoefficients where"),
        (ROS + "fisheye_model: true", "both a fisheye and not"),
        (ROS + "fisheye_model: maybe", "neither true nor false"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_file_that_cannot_be_trusted_is_refused_in_one_line(read, content, cause):
    with pytest.raises(peddet.PeddetError, match=cause) as refusal:
        read(content)
    assert "lens.yaml" in str(refusal.value)
    assert "\n" not in str(refusal.value)
