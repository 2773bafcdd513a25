"""Patches of one size around boxes of any size."""

from collections.abc import Iterator

import numpy as np

from peddet import boxes
from peddet.detection import pyramid
from peddet.jit import compiled


def by_octave(
    image: np.ndarray, found: np.ndarray, steps: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Each octave that some patches are best read from: it, all centres and steps in its pixels, and which."""
    octaves, centres = pyramid.octaves(image), boxes.centres(found)
    octave_of = np.log2(steps * 1.2).astype(np.int64).clip(0, len(octaves) - 1)
    for octave in np.unique(octave_of):
        yield octaves[octave], centres / 2**octave, steps / 2**octave, np.flatnonzero(octave_of == octave)


@compiled
def fill(patch: np.ndarray, image: np.ndarray, centre: np.ndarray, step: float) -> None:
    """Bilinear samples `step` pixels apart, repeating the image's edges."""
    left, right, across = _taps(centre[0], step, patch.shape[1], image.shape[1])
    above, below, down = _taps(centre[1], step, patch.shape[0], image.shape[0])
    for y in range(patch.shape[0]):
        upper, lower = image[above[y]], image[below[y]]
        for x in range(patch.shape[1]):
            a = upper[left[x]] + down[y] * (lower[left[x]] - upper[left[x]])
            b = upper[right[x]] + down[y] * (lower[right[x]] - upper[right[x]])
            patch[y, x] = a + across[x] * (b - a)


@compiled
def _taps(centre: float, step: float, count: int, limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two pixels on either side of each sample along one axis, and the second one's weight."""
    first, second, weight = (np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.float32))
    for k in range(count):
        position = min(max(centre + (k - (count - 1) / 2) * step - 0.5, 0), limit - 1)
        first[k] = int(position)
        second[k] = min(int(position) + 1, limit - 1)
        weight[k] = position - int(position)
    return first, second, weight
