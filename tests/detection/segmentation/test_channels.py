import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from peddet.detection.segmentation import channels


def block_means(plane, side):
    return plane.reshape(len(plane) // side, side, -1, side).mean(axis=(1, 3))


def plain_channels(image):
    padded = np.pad(image.astype(float), [(1, 1 + -side % 4) for side in image.shape], mode="edge")
    gx, gy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    steps = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
    parts = []
    for x, y in steps:
        part = np.minimum(x * gx, y * gy) if x and y else x * gx + y * gy - abs(y * gx + x * gy)
        parts.append(block_means(part.clip(0), 4))
    gradients = np.sqrt(parts / (uniform_filter(sum(parts), 5, mode="nearest") + 0.004))

    halved = block_means(padded[1:-1, 1:-1], 2)
    quarters = np.array([halved[y::2, x::2] for y in (0, 1) for x in (0, 1)])
    quarters -= uniform_filter(quarters.mean(axis=0), 9, mode="nearest")
    deviation = uniform_filter(abs(quarters).mean(axis=0), 9, mode="nearest")
    heat = block_means(halved, 2).clip(-0.5, 1.5)
    excess = (heat - uniform_filter(heat, 25, mode="nearest")).clip(-1, 1)
    heats = [heat, excess, abs(excess), np.minimum(np.log(deviation + 0.01) / 2 + 1.5, 1)]
    return np.concatenate([gradients, (quarters / (4 * (deviation + 0.01))).clip(-1, 1), heats])


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (40, 64), (33, 131)])
def test_channels_equal_their_plain_twin(rng, shape):
    image = rng.random(shape, np.float32) ** 4 * 6 - 1
    np.testing.assert_allclose(channels.channels(image), plain_channels(image), atol=1e-3)


def test_mirroring_the_image_mirrors_and_swaps_the_channels(rng):
    image = rng.random((48, 72), np.float32)
    swapped = channels.channels(image)[channels.MIRRORED, :, ::-1]
    np.testing.assert_allclose(channels.channels(image[:, ::-1].copy()), swapped, atol=1e-3)
