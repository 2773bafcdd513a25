"""Bilinear samples of an image: a whole level of the pyramid, or patches of one size around boxes of any size."""

from typing import NamedTuple

import numpy as np

from peddet import boxes
from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES

SMALLEST_HALVED = 16  # px of an image's shorter side
WIDEST_UNSQUEEZED = 0.5  # of a box's length


class Framing(NamedTuple):
    """How patches of one upright shape are laid over boxes."""

    centres: np.ndarray  # (n, 2) x and y
    spans: np.ndarray  # (n, 2) px of the image that a person's length in the patch covers, across it and down it
    turned: np.ndarray  # (n,) whether the patch's columns run along the image's rows

    @classmethod
    def of(cls, found: np.ndarray) -> "Framing":
        """Someone who lies is stood up, and someone who crouches is squeezed, so that all of them shows."""
        sizes = boxes.sizes(found)
        width, height = sizes[:, :1], sizes[:, 1:]
        length = np.maximum(width, height)
        across = np.maximum(length, np.minimum(width, height) / WIDEST_UNSQUEEZED)
        return cls(boxes.centres(found), np.concatenate([across, length], axis=1), (width > height)[:, 0])

    def to_image(self, pairs: np.ndarray) -> np.ndarray:
        """From (n, 2) values across and down the patches to values along x and y, or back."""
        swapped = np.concatenate([pairs[:, 1:], pairs[:, :1]], axis=1)
        return np.where(self.turned[:, None], swapped, pairs)


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    rows, columns = image.shape
    out = np.empty((height, width), np.float32)
    fill(out, image, columns / 2, rows / 2, columns / width, rows / height)
    return out


def patches(image: np.ndarray, framing: Framing, step: float, height: int, width: int) -> np.ndarray:
    """(n, height, width) samples, which are this share of the framing's spans apart.

    So that they do not alias, each comes from the halving of the image whose pixels are nearest to its steps.
    """
    return _patches(image, framing.centres, framing.spans * step, framing.turned, height, width)


@compiled
def _patches(
    image: np.ndarray, centres: np.ndarray, steps: np.ndarray, turned: np.ndarray, height: int, width: int
) -> np.ndarray:
    out, done, zoom, left = np.empty((len(centres), height, width), np.float32), 0.0, 1.0, len(centres)
    lying = np.empty((width, height), np.float32)
    while True:
        last = min(image.shape) < SMALLEST_HALVED
        reach = 1e30 if last else 2 * zoom / 1.2
        for n in range(len(centres)):
            if done <= (steps[n, 0] + steps[n, 1]) / 2 < reach:
                x, y, across, down = centres[n, 0] / zoom, centres[n, 1] / zoom, steps[n, 0] / zoom, steps[n, 1] / zoom
                if turned[n]:
                    fill(lying, image, x, y, down, across)
                    for row in range(height):
                        for column in range(width):
                            out[n, row, column] = lying[column, row]
                else:
                    fill(out[n], image, x, y, across, down)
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
