"""The pyramid of windows that the template and the edge pairs score, and which of them stand out."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from peddet import boxes
from peddet.deploy.operators import bilinear, dilated, highest, take, window_means
from peddet.deploy.stages import cells
from peddet.deploy.tracing import Tensor
from peddet.detection.segmentation import windows
from peddet.detection.segmentation.cells import BORDER, CELL
from peddet.detection.segmentation.windows import COLUMNS, ROWS, UNSCORED


class Windows:
    def __init__(self, image: Tensor, min_height: float, per_octave: int = windows.LEVELS_PER_OCTAVE) -> None:
        sizes = windows.level_sizes(image.shape, min_height, per_octave)
        self.planes = [cells.gradient_planes(level) for level in _levels(image, sizes, per_octave)]
        self._zoom = np.divide(image.shape[::-1], sizes)

    def boxes(self, places: Tensor) -> Tensor:
        zoom = np.stack([take(along, places[:, 0]) for along in self._zoom.T], axis=1)
        first_cells = np.stack([places[:, 2], places[:, 1]], axis=1)
        centres = (first_cells + np.array([COLUMNS, ROWS]) / 2 - BORDER) * CELL + 1
        return boxes.upright(centres * zoom, windows.PERSON_HEIGHT * zoom[:, 1])


def window_sums(plane: Tensor, height: int, width: int) -> Tensor:
    return window_means(plane, height, width) * (height * width)


def best_peaks(score_maps: Sequence[Tensor], count: int) -> tuple[Tensor, Tensor]:
    """The (n, 3) places and the scores of the highest local maxima of all levels, filled up with UNSCORED."""
    peaks = [np.where(scores >= dilated(scores, 3), scores, UNSCORED).ravel() for scores in score_maps]
    scores, indices = highest(np.concatenate(peaks), count)
    starts = np.cumsum([0, *map(len, peaks[:-1])])
    level = (indices[:, None] >= starts).sum(axis=1).astype(np.int64) - 1
    within = indices - take(starts, level)
    columns = take(np.array([scores.shape[1] for scores in score_maps]), level)
    row = within // columns
    return np.stack([level, row, within - row * columns], axis=1), scores


def _levels(image: Tensor, sizes: Sequence[tuple[int, int]], per_octave: int) -> Iterator[Tensor]:
    parents = [image] * (per_octave // 2)
    for width, height in sizes:
        parent = parents.pop(0)
        if len(parent) > 2 * height:
            level = _area_weights(len(parent), height) @ parent @ _area_weights(parent.shape[1], width).T
        else:
            level = bilinear(parent, width, height)
        parents.append(level if height < len(image) else image)
        yield level


def _area_weights(before: int, after: int) -> np.ndarray:
    """(after, before): OpenCV's shrinking of one axis, as a matrix."""
    return cv2.resize(np.eye(before, dtype=np.float32), (before, after), interpolation=cv2.INTER_AREA)
