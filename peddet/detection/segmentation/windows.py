"""A frame at many scales, and the windows that segmentation scores on it: where they lie, and which stand out.

A window is a body of 4x8 cells and a ring of context. Its place is (level, row, column) of its first cell.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import cv2
import numpy as np

from peddet import boxes
from peddet.compute import simd
from peddet.compute.jit import compiled
from peddet.compute.simd import LANES
from peddet.detection.features import resampling
from peddet.detection.segmentation import cells

PERSON_HEIGHT = 24  # px, on every level
LEVELS_PER_OCTAVE = 4  # unless a segmenter has its own number
LEVELS_RANGE = (2, 8)


def level_sizes(shape: tuple[int, ...], min_height: float, per_octave: int) -> list[tuple[int, int]]:
    """Each level's width and height, from the one where a person of `min_height` px is PERSON_HEIGHT tall."""
    height, width = shape
    sizes = []
    scale = PERSON_HEIGHT / min_height
    while height * scale >= PERSON_HEIGHT and width * scale >= PERSON_HEIGHT / 2:
        sizes.append((round(width * scale), round(height * scale)))
        scale /= 2 ** (1 / per_octave)
    return sizes


def pyramid_levels(image: np.ndarray, sizes: Iterable[tuple[int, int]], per_octave: int) -> Iterator[np.ndarray]:
    # Each level comes from one up to half an octave before it: near enough not to alias, nor to pile up blur.
    parents = [image] * (per_octave // 2)
    for width, height in sizes:
        parent = parents.pop(0)
        if len(parent) > 2 * height:
            level = cv2.resize(parent, (width, height), interpolation=cv2.INTER_AREA)
        else:
            level = resampling.resized(parent, width, height)
        parents.append(level if height < len(image) else image)
        yield level


BODY_ROWS, BODY_COLUMNS = 8, 4
ROWS, COLUMNS = BODY_ROWS + 2, BODY_COLUMNS + 2
UNSCORED = np.float32(-1e9)

PEAKS_PER_CANDIDATE = 4  # a person raises peaks on several levels, of which one is kept

_FIRST_CENTRE = (np.array([COLUMNS, ROWS]) / 2 - cells.BORDER) * cells.CELL + 1  # x, y on a level


class Windows:
    def __init__(self, image: np.ndarray, min_height: float, per_octave: int = LEVELS_PER_OCTAVE) -> None:
        self._image = image
        self._per_octave = per_octave
        self._sizes, self._zoom = _layout(image.shape, min_height, per_octave)

    def planes(self) -> Iterator[np.ndarray]:
        """Each level's gradient planes, made as they are asked for, while the level is still in cache."""
        return map(cells.gradient_planes, pyramid_levels(self._image, self._sizes, self._per_octave))

    def boxes(self, places: np.ndarray) -> np.ndarray:
        zoom = self._zoom[places[:, 0]]
        centres = places[:, [2, 1]] * cells.CELL + _FIRST_CENTRE
        return boxes.upright(centres * zoom, PERSON_HEIGHT * zoom[:, 1])

    def nearest(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places nearest to boxes, and the indices of those boxes that have a window at all."""
        if not self._sizes:
            return np.empty((0, 3), np.int64), np.empty(0, np.int64)
        misfit = abs(np.log2(boxes.heights(targets)[:, None] / (PERSON_HEIGHT * self._zoom[:, 1])))
        level = misfit.argmin(axis=1)
        cell = np.rint((boxes.centres(targets) / self._zoom[level] - _FIRST_CENTRE) / cells.CELL).astype(np.int64)
        last = (np.array(self._sizes)[level] - 2) // cells.CELL + 2 * cells.BORDER - (COLUMNS, ROWS)
        fits = (misfit.min(axis=1) < 0.6 / self._per_octave) & ((cell >= 0) & (cell <= last)).all(axis=1)
        return np.column_stack([level, cell[:, ::-1]])[fits], np.flatnonzero(fits)


@lru_cache(maxsize=8)
def _layout(shape: tuple[int, ...], min_height: float, per_octave: int) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Each level's size, and the frame's pixels to one of its own."""
    sizes = level_sizes(shape, min_height, per_octave)
    return sizes, np.divide(shape[::-1], np.reshape(sizes, (-1, 2)))


def best_peaks(score_maps: Iterable[np.ndarray], count: int, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The places and scores of the highest local maxima above `floor`, of all levels, in order of level."""
    found = [_peaks(scores, level, floor) for level, scores in enumerate(score_maps)]
    table = np.concatenate(found) if found else np.empty((0, 4), np.float32)
    if len(table) > count:
        table = table[np.sort(np.argpartition(-table[:, 3], count)[:count])]
    return table[:, :3].astype(np.int64), table[:, 3]


@compiled
def _peaks(scores: np.ndarray, level: int, floor: float) -> np.ndarray:
    rows, columns = scores.shape
    table, count = np.empty((scores.size, 4), np.float32), 0
    tall = np.full(columns + 2 + LANES, UNSCORED)
    for row in range(rows):
        for x in range(0, columns, LANES):
            beside = max(simd.load(scores, (max(row - 1, 0), x)), simd.load(scores, (min(row + 1, rows - 1), x)))
            simd.store(tall, (x + 1,), max(beside, simd.load(scores, (row, x))))
        tall[columns + 1] = UNSCORED
        for x in range(0, columns, LANES):
            highest = max(
                max(simd.load_unchecked(tall, (x,)), simd.load_unchecked(tall, (x + 1,))),
                simd.load_unchecked(tall, (x + 2,)),
            )
            here, in_row = simd.load(scores, (row, x)), (1 << min(columns - x, LANES)) - 1
            peaks = simd.above(here, floor) & ~simd.above(highest, here) & in_row
            while peaks:
                column = x + simd.lowest_bit(peaks)
                peaks &= peaks - 1
                table[count, 0], table[count, 1], table[count, 2] = level, row, column
                table[count, 3] = scores[row, column]
                count += 1
    return table[:count].copy()
