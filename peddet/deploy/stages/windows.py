"""Segmentation by a window that slides over a pyramid: the linear template, and edge pairs."""

from collections.abc import Iterator, Sequence
from functools import reduce

import cv2
import numpy as np

from peddet import boxes
from peddet.deploy.operators import bilinear, dilated, highest, take, window_means
from peddet.deploy.stages import cells, suppression
from peddet.deploy.tracing import Tensor, op
from peddet.detection.segmentation import windows
from peddet.detection.segmentation.cells import (
    BORDER,
    CELL,
    DIAGONAL,
    DIRECTIONS,
    FALLING,
    INTENSITY,
    MAGNITUDE,
    RISING,
)
from peddet.detection.segmentation.edge_pairs import CLUTTER_WEIGHT, NOISE_FLOOR, EdgePairs
from peddet.detection.segmentation.segmenter import Candidates
from peddet.detection.segmentation.template import (
    CHANNELS,
    CONTRAST_FLOOR,
    FEWEST_WINDOWS,
    HALF_MAGNITUDE,
    SPILL,
    UNIT,
    Template,
)
from peddet.detection.segmentation.windows import BODY_COLUMNS, BODY_ROWS, COLUMNS, PEAKS_PER_CANDIDATE, ROWS, UNSCORED
from peddet.svm import linear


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


def by_template(template: Template, image: Tensor, min_height: float, limit: int) -> Candidates:
    windows = Windows(image, min_height, template.levels_per_octave)
    levels = [normalised(planes) for planes in windows.planes]
    score_maps = [
        np.where(passing(planes, template.gate_share), _respond(features, template.weights), UNSCORED)
        for planes, features in zip(windows.planes, levels, strict=True)
    ]
    places, scores = best_peaks(score_maps, PEAKS_PER_CANDIDATE * limit)
    aligned = boxes.moved(windows.boxes(places), linear.predict(template.alignment, _gather(levels, places)))
    return suppression.distinct(aligned, scores, limit, floor=float(UNSCORED))


def passing(planes: Tensor, share: float) -> Tensor:
    """Which windows hold enough vertical structure."""
    rising, falling = (window_sums(planes[kind, 1:-1, 1:-1], BODY_ROWS, BODY_COLUMNS) for kind in (RISING, FALLING))
    structure = np.minimum(rising, falling)
    share = max(share, FEWEST_WINDOWS / structure.size)
    if share >= 1:
        return structure > 0
    sample = structure[::3, ::4].ravel()
    above_cutoff, _ = highest(sample, len(sample) - int((1 - share) * len(sample)))
    return structure > above_cutoff[-1]


def normalised(planes: Tensor) -> Tensor:
    """(10, rows, columns) features of each cell, relative to the contrast of its 3x3 neighbourhood."""
    intensity, magnitude = planes[INTENSITY, None], _blended(planes[MAGNITUDE, None], SPILL)
    gain = 1 / (_blended(magnitude, 1 / 3) + CONTRAST_FLOOR)
    warmth = (intensity - _blended(intensity, 1 / 3)) * gain
    lengths = np.array([1, DIAGONAL] * (DIRECTIONS // 2))[:, None, None]
    directions = np.sqrt(_blended(planes[:DIRECTIONS], SPILL) * lengths * gain)
    features = np.concatenate(
        [directions, 2 * magnitude / (magnitude + HALF_MAGNITUDE), 2 * warmth / (1 + abs(warmth))]
    )
    return (features * UNIT).astype(np.int32) * (1 / UNIT)


def _blended(planes: Tensor, side: float) -> Tensor:
    """The filter [side, 1 - 2 side, side] both ways, repeating the planes' edges."""
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), mode="edge")
    down = side * (padded[:, :-2] + padded[:, 2:]) + (1 - 2 * side) * padded[:, 1:-1]
    return side * (down[:, :, :-2] + down[:, :, 2:]) + (1 - 2 * side) * down[:, :, 1:-1]


def _respond(features: Tensor, weights: np.ndarray) -> Tensor:
    # One output for each of the window's columns: onnxruntime would spend as long on a single one.
    kernels = weights[:-1].reshape(ROWS, COLUMNS, CHANNELS).transpose(1, 2, 0)[..., None]
    by_column = op("Conv", features[None], kernels)
    count = features.shape[2] - COLUMNS + 1
    return reduce(np.add, (by_column[0, column, :, column : column + count] for column in range(COLUMNS))) + weights[-1]


def _gather(levels: Sequence[Tensor], places: Tensor) -> Tensor:
    """(n, SIZE) cell features of the windows at (n, 3) places."""
    starts = np.cumsum([0, *(features.size for features in levels[:-1])])
    heights, widths = np.array([features.shape[1:] for features in levels]).T
    level, top, left = places[:, :1], places[:, 1:2], places[:, 2:]
    row, column, channel = np.indices((ROWS, COLUMNS, CHANNELS)).reshape(3, -1)
    within = (channel * take(heights, level) + top + row) * take(widths, level) + left + column
    return take(np.concatenate([features.ravel() for features in levels]), take(starts, level) + within)


def by_edge_pairs(segmenter: EdgePairs, image: Tensor, min_height: float, limit: int) -> Candidates:
    windows = Windows(image, min_height)
    places, scores = best_peaks([pair_strength(planes) for planes in windows.planes], PEAKS_PER_CANDIDATE * limit)
    return suppression.distinct(windows.boxes(places), scores, limit, floor=0.0)


def pair_strength(planes: Tensor) -> Tensor:
    half_down, half_across = BODY_ROWS // 2, BODY_COLUMNS // 2
    rising, falling = (window_sums(planes[kind, 1:-1, 1:-1], half_down, half_across) for kind in (RISING, FALLING))
    half_bodies = np.minimum(rising[:, :-half_across], falling[:, half_across:])
    upper, lower = half_bodies[:-half_down], half_bodies[half_down:]

    edges = planes[RISING] + planes[FALLING]
    inside = window_sums(edges[1:-1, 1:-1], BODY_ROWS, BODY_COLUMNS)
    ring = window_sums(edges, ROWS, COLUMNS) - inside
    return np.sqrt(upper * lower) / (ring + CLUTTER_WEIGHT * inside + NOISE_FLOOR)
