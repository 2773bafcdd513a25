"""Bilinear samples of an image: a whole level of the pyramid, or patches of one size around boxes of any size."""

import numpy as np

from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES

SMALLEST_HALVED = 16  # px of an image's shorter side


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    rows, columns = image.shape
    out = np.empty((height, width), np.float32)
    fill(out, image, columns / 2, rows / 2, columns / width, rows / height)
    return out


@compiled
def patches(image: np.ndarray, found: np.ndarray, steps: np.ndarray, height: int, width: int) -> np.ndarray:
    """(n, height, width) samples around each box's centre, `steps` pixels apart.

    So that they do not alias, each comes from the halving of the image whose pixels are nearest to its step.
    """
    out, done, zoom, left = np.empty((len(found), height, width), np.float32), 0.0, 1.0, len(found)
    while True:
        last = min(image.shape) < SMALLEST_HALVED
        reach = 1e30 if last else 2 * zoom / 1.2
        for n in range(len(found)):
            if done <= steps[n] < reach:
                x, y = (found[n, 0] + found[n, 2]) / 2, (found[n, 1] + found[n, 3]) / 2
                fill(out[n], image, x / zoom, y / zoom, steps[n] / zoom, steps[n] / zoom)
                left -= 1
        if last or not left:
            return out
        half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.float32)
        fill(half, image, float(half.shape[1]), float(half.shape[0]), 2.0, 2.0)
        image, done, zoom = half, reach, 2 * zoom


@compiled
def fill(patch: np.ndarray, image: np.ndarray, x: float, y: float, across: float, down: float) -> None:
    """Samples centred on (x, y), `across` and `down` pixels apart, repeating the image's edges."""
    height, width = patch.shape
    run = int(min((2 * LANES - 2) / across + 1, LANES))  # how many samples lie within two vectors of pixels
    starts = np.empty(-(-width // run), np.int64)
    positions = np.empty((len(starts), LANES), np.float32)
    for k in range(len(starts)):
        starts[k] = int(_position(x, across, k * run, width, image.shape[1]))
        for lane in range(LANES):
            positions[k, lane] = _position(x, across, k * run + min(lane, run - 1), width, image.shape[1]) - starts[k]
    for row in range(height):
        place = _position(y, down, row, height, len(image))
        upper = int(place)
        lower, share = min(upper + 1, len(image) - 1), np.float32(place - upper)
        for k in range(len(starts)):
            first = _between(image, upper, lower, share, starts[k])
            second = _between(image, upper, lower, share, starts[k] + LANES)
            simd.store(patch, (row, k * run), simd.interpolated(first, second, simd.load(positions, (k, 0))))


@inlined
def _position(centre: float, step: float, sample: int, count: int, limit: int) -> float:
    return min(max(centre + (sample - (count - 1) / 2) * step - 0.5, 0.0), limit - 1.0)


@inlined
def _between(image: np.ndarray, upper: int, lower: int, share: np.float32, x: int) -> simd.Vector:
    top = simd.load(image, (upper, x))
    return top + share * (simd.load(image, (lower, x)) - top)
