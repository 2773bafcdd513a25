"""Patches of one size around boxes of any size."""

import numpy as np

from peddet import boxes
from peddet.deploy.operators import block_means, take
from peddet.deploy.tracing import Tensor, traced
from peddet.detection.features.resampling import SMALLEST_HALVED


class Halvings:
    """An image and its halvings, laid end to end so that one lookup serves boxes of all sizes."""

    def __init__(self, image: Tensor) -> None:
        levels = [image]
        while min(levels[-1].shape) >= SMALLEST_HALVED:
            levels.append(block_means(levels[-1], 2))
        self.image = image
        self._pixels = np.concatenate([level.ravel() for level in levels])
        self._starts = np.cumsum([0, *(level.size for level in levels[:-1])], dtype=np.int32)
        self._sizes = np.array([level.shape[::-1] for level in levels], np.int32)
        self._zooms = 2.0 ** np.arange(len(levels))

    def patches(self, found: Tensor, steps: Tensor, height: int, width: int, mirrored: bool = False) -> Tensor:
        """(n, height, width) samples around each box's centre, `steps` pixels apart."""
        reaches = 2 * self._zooms / 1.2
        level = np.minimum((steps[:, None] >= reaches).sum(axis=1), len(reaches) - 1).astype(np.int32)
        start, size, zoom = (traced(table)[level] for table in (self._starts, self._sizes, self._zooms))

        # Both axes at once, as (n, 2, samples): the pixel before each sample, and the share of the one after it.
        # They are counted from a pixel at the box's centre, since float16 has no fractions of large numbers.
        centres = boxes.centres(found)[:, :, None] / zoom[:, None, None]
        origins, sizes = np.floor(centres), size[:, :, None]
        offsets = np.arange(max(width, height)) - (np.array([[width], [height]]) - 1) / 2
        if mirrored:
            offsets[0] *= -1
        positions = (centres - origins - 0.5) + offsets * (steps / zoom)[:, None, None]
        positions = positions.clip(-origins, sizes - 1 - origins)
        before = np.minimum(np.floor(positions), sizes - 2 - origins)
        shares = positions - before
        across, down = shares[:, :1, :width], shares[:, 1, :height, None]

        before, stride = (origins + before).astype(np.int32), sizes[:, :1]
        first = start[:, None, None] + before[:, 1, :height, None] * stride + before[:, :1, :width]
        left, right = self._between(first, stride, down), self._between(first + 1, stride, down)
        return left + across * (right - left)

    def _between(self, places: Tensor, stride: Tensor, share: Tensor) -> Tensor:
        upper = take(self._pixels, places)
        return upper + share * (take(self._pixels, places + stride) - upper)
