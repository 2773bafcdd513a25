import json

import numpy as np
import pytest

from peddet import Camera, PeddetError
from peddet.road.intrinsics import read_intrinsics

MATRIX = [750.5, 0, 320, 0, 750.5, 256, 0, 0, 1]
COEFFICIENTS = [-0.3, 0.1, 0, 0, 0]
FILES = {
    "camera.toml": f"height = 1.2\nfocal_length = 750\nhorizon = 200\nsize = [640, 512]\ndistortion = {COEFFICIENTS}\n",
    "wide.toml": 'height = 1\nfield_of_view = 90\nprincipal_point = [320, 256]\ndistortion_model = "fisheye"\n',
    "ros.yaml": f"width: 640\nheight: 512\ndistortion_model: plumb_bob\nk: {MATRIX}\nd:\n  data: {COEFFICIENTS}\n",
    "opencv.json": json.dumps({"image_size": [640, 512], "camera_matrix": MATRIX, "dist_coeffs": COEFFICIENTS}),
    "opencv.xml": f"<storage><camera_matrix><data>{' '.join(map(str, MATRIX))}</data></camera_matrix></storage>",
}


def road_of(file):
    camera = Camera.load(file) if file.suffix == ".toml" else Camera(height=1, **read_intrinsics(file))
    return camera.road((512, 640))


@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_gives_a_finite_camera_or_one_line(tmp_path, name, mutations):
    file = tmp_path / name
    file.write_text(FILES[name])
    assert road_of(file).centre_x == (320 if file.suffix == ".toml" else 320.5)  # OpenCV counts from a pixel's centre
    for content in mutations(FILES[name]):
        file.write_bytes(content)
        try:
            road = road_of(file)
        except PeddetError as error:
            assert "\n" not in str(error), content
        else:
            assert np.isfinite([road.centre_x, road.centre_y, road.pitch]).all(), content
