"""Patches of one size around boxes of any size."""

import numpy as np

from peddet.deploy.operators import block_means, take
from peddet.deploy.tracing import Tensor, traced
from peddet.detection.features.resampling import SMALLEST_HALVED, Framing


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

    def patches(self, framing: Framing, step: float, height: int, width: int, mirrored: bool = False) -> Tensor:
        """(n, height, width) samples, which are this share of the framing's spans apart."""
        steps = framing.spans * step
        reaches = 2 * self._zooms / 1.2
        level = np.minimum((steps.mean(axis=1, keepdims=True) >= reaches).sum(axis=1), len(reaches) - 1).astype(
            np.int32
        )
        start, size, zoom = (traced(table)[level] for table in (self._starts, self._sizes, self._zooms))

        # Both axes of a patch at once, as (n, 2, samples): the pixel before each sample, and the next one's share.
        # They are counted from a pixel at the box's centre, since float16 has no fractions of large numbers.
        centres = framing.to_image(framing.centres)[:, :, None] / zoom[:, None, None]
        origins, sizes = np.floor(centres), framing.to_image(size.astype(np.float32))[:, :, None]
        offsets = np.arange(max(width, height)) - (np.array([[width], [height]]) - 1) / 2
        if mirrored:
            offsets[0] *= -1
        positions = (centres - origins - 0.5) + offsets * (steps / zoom[:, None])[:, :, None]
        positions = positions.clip(-origins, sizes - 1 - origins)
        before = np.minimum(np.floor(positions), sizes - 2 - origins)
        shares = positions - before
        across, down = shares[:, :1, :width], shares[:, 1, :height, None]

        # How far it is among the pixels to a patch's next column, and to its next row.
        row_length = size[:, :1, None]
        turned = framing.turned.astype(np.int32)[:, None, None]
        next_column = 1 + turned * (row_length - 1)
        next_row = 1 + row_length - next_column

        before = (origins + before).astype(np.int32)
        first = start[:, None, None] + before[:, 1, :height, None] * next_row + before[:, :1, :width] * next_column
        left, right = self._between(first, next_row, down), self._between(first + next_column, next_row, down)
        return left + across * (right - left)

    def _between(self, places: Tensor, stride: Tensor, share: Tensor) -> Tensor:
        upper = take(self._pixels, places)
        return upper + share * (take(self._pixels, places + stride) - upper)
