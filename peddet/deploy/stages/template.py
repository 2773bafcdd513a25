"""Segmentation by a learned template, with its gate and its contrast features."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from peddet import boxes
from peddet.deploy.operators import highest, take
from peddet.deploy.stages import suppression
from peddet.deploy.stages.windows import Windows, best_peaks, window_sums
from peddet.deploy.tracing import Tensor, op
from peddet.detection.segmentation.cells import DIAGONAL, DIRECTIONS, FALLING, INTENSITY, MAGNITUDE, RISING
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


def propose(template: Template, image: Tensor, min_height: float, limit: int) -> Candidates:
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
