import cv2
import numpy as np
import pytest
from scipy import ndimage

from peddet import boxes
from peddet.detection.features import resampling
from peddet.detection.features.resampling import Framing


def sampled(image, centre, step, shape):
    offsets = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
    return ndimage.map_coordinates(image, centre[::-1, None, None] - 0.5 + offsets * step, order=1, mode="nearest")


def test_any_size_agrees_with_opencv(rng):
    for _ in range(100):
        image, size = rng.random(rng.integers(1, 150, 2), np.float32), rng.integers(1, 150, 2).tolist()
        np.testing.assert_allclose(resampling.resized(image, *size), cv2.resize(image, size), atol=5e-5)


@pytest.mark.parametrize(("step", "zoom"), [(0.01, 1), (0.5, 1), (1.6, 1), (1.7, 2), (3.3, 2), (3.4, 4), (900, 16)])
def test_patches_are_bilinear_samples_of_the_nearest_halving(rng, step, zoom):
    image, centres = rng.random((131, 260), np.float32), rng.uniform(-30, 290, (20, 2))
    rows, columns = 131 // zoom, 260 // zoom
    halving = image[: rows * zoom, : columns * zoom].reshape(rows, zoom, columns, zoom).mean(axis=(1, 3))
    patches = resampling.patches(image, Framing.of(boxes.upright(centres, np.ones(20))), step, 54, 30)
    for patch, centre in zip(patches, centres, strict=True):
        np.testing.assert_allclose(patch, sampled(halving, centre / zoom, step / zoom, (54, 30)), atol=1e-5)


def test_someone_who_lies_is_framed_as_they_would_be_standing(rng):
    image = rng.random((90, 120), np.float32)
    standing = boxes.around(rng.uniform(0, 90, (30, 2)), rng.uniform((5, 30), (29, 70), (30, 2)))
    expected = resampling.patches(image, Framing.of(standing), 1 / 48, 64, 32)
    lying = resampling.patches(image.T.copy(), Framing.of(boxes.transposed(standing)), 1 / 48, 64, 32)
    np.testing.assert_allclose(lying, expected, atol=1e-4)


def test_a_box_of_any_shape_fits_inside_its_patch(rng):
    for width, height in rng.integers(20, 70, (30, 2)).tolist():
        image = np.zeros((200, 200), np.float32)
        image[60 : 60 + height, 70 : 70 + width] = 1
        (patch,) = resampling.patches(
            image, Framing.of(np.array([[70.0, 60, 70 + width, 60 + height]])), 1 / 48, 64, 32
        )
        assert patch[:, 16].sum() == pytest.approx(48, abs=1)
        assert patch[32].sum() == pytest.approx(min(24, 48 * min(width / height, height / width)), abs=1)
