"""Segmentation by a small convolutional network on gradient cells."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from peddet import boxes
from peddet.deploy import operators
from peddet.deploy.operators import bilinear, block_means, dilated, highest, indices_where
from peddet.deploy.stages import cells, suppression
from peddet.deploy.tracing import Tensor, portable, traced
from peddet.detection.segmentation.channels import (
    CELL,
    CONTRASTS,
    COUNT,
    DIRECTIONS,
    GRADIENT_FLOOR,
    GRADIENT_WINDOW,
    HEAT_RANGE,
    HEAT_WINDOW,
    INTENSITY_FLOOR,
    INTENSITY_LIMIT,
    INTENSITY_WINDOW,
    LOG_CONTRAST_GAIN,
    LOG_CONTRAST_OFFSET,
)
from peddet.detection.segmentation.learned import (
    BLOCK,
    COARSE_SHORTEST,
    COMFORTABLE,
    FAINT,
    HEIGHT_SLACK,
    LOG_HEIGHTS,
    LOG_WIDTHS,
    STRIDE,
    TALLEST,
    TYPICAL_HEIGHT,
    LearnedSegmenter,
    scaled_size,
)
from peddet.detection.segmentation.segmenter import Candidates

# That a portable graph decodes. The densest crowds that were tried needed under five for each candidate.
_OUTPUTS_A_CANDIDATE, _MOST_OUTPUTS = 8, 1024
_PEAK_BONUS = 8.0  # log-odds


def propose(segmenter: LearnedSegmenter, image: Tensor, min_height: float, limit: int) -> Candidates:
    outputs, peaks, centres, steps, least_heights = [], [], [], [], []
    least = HEIGHT_SLACK * min_height
    for level, step in _levels(image, min_height, segmenter.scale, segmenter.shortest):
        cells = _network_input(level, segmenter.inputs)
        rows, columns = (side * CELL // STRIDE for side in cells.shape[2:])
        planes = operators.run_network(segmenter.graph, cells, (1, segmenter.outputs, rows, columns))
        outputs.append(planes.reshape(segmenter.outputs, -1))
        if portable():
            peaks.append((planes[:, :1] >= dilated(planes[:, :1], 3)).ravel())
        centres.append(np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5)
        steps.append(np.full(rows * columns, step, float))
        least_heights.append(np.full(rows * columns, least))
        least = 4 * step * COARSE_SHORTEST

    # The outputs of all levels are decoded at once.
    table = np.concatenate(outputs, axis=1)
    if portable():
        likely = _likeliest(table[0], np.concatenate(peaks), segmenter.floor, limit)
    else:
        likely = indices_where(table[0] > segmenter.floor)
    centre, step, least = (traced(np.concatenate(parts))[likely] for parts in (centres, steps, least_heights))
    found, log_odds = _decoded(table.T[likely], centre, step)
    scores = suppression.only(boxes.lengths(found) >= least, log_odds)
    best = suppression.distinct(found, scores, limit, segmenter.floor, segmenter.same_iou)
    return suppression.leading(best, np.maximum(segmenter.faint_places, (best.scores > FAINT).sum(keepdims=True)))


def _likeliest(log_odds: Tensor, is_peak: Tensor, floor: float, limit: int) -> Tensor:
    """A fixed number of outputs to decode. Peaks come first, so that a crowd's many outputs crowd nobody out."""
    rank = np.where(is_peak & (log_odds > floor), log_odds + _PEAK_BONUS, log_odds)
    return highest(rank, min(_OUTPUTS_A_CANDIDATE * limit, _MOST_OUTPUTS))[1]


def _decoded(outputs: Tensor, centres: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """The boxes and log-odds of rows of outputs, which stand at these centres in strides of their levels."""
    log_odds, shifts = outputs[:, 0], outputs[:, 1:3]
    log_width = log_height = outputs[:, 3].clip(*LOG_HEIGHTS)
    if outputs.shape[1] > 4:
        log_width = outputs[:, 4].clip(*LOG_WIDTHS)
    sizes = np.exp(np.stack([log_width, log_height], axis=1)) * (TYPICAL_HEIGHT * np.array([boxes.PERSON_ASPECT, 1]))
    found = boxes.around((centres + shifts) * STRIDE, sizes)
    return found * steps[:, None], log_odds


def _levels(image: Tensor, min_height: float, scale: float, shortest: int) -> Iterator[tuple[Tensor, float]]:
    if min_height < shortest:
        step = 0.5
        level = bilinear(image, 2 * image.shape[1], 2 * len(image))
    else:
        step = 2 ** max(math.floor(math.log2(min_height / COMFORTABLE)), 0)
        level = image if step == 1 else block_means(image, step)
    if scale < 1:
        level = bilinear(level, *scaled_size(level.shape, scale))
        step /= scale
    yield level, step
    while len(level) > TALLEST and level.shape[1] >= 4:
        level = block_means(block_means(level, 2), 2)  # by way of the halvings, which the crops need too
        step *= 4
        yield level, step


def _network_input(level: Tensor, count: int) -> Tensor:
    cells = channels(level, count)
    below, beside = (-side % (BLOCK // CELL) for side in cells.shape[1:])
    if below or beside:
        cells = np.pad(cells, ((0, 0), (0, below), (0, beside)))
    return cells[None]


def channels(image: Tensor, count: int = COUNT) -> Tensor:
    """(count, rows, columns) of a tone-normalised image, whose edges are repeated to fill the last cells."""
    below, beside = (-side % CELL for side in image.shape)
    if below or beside:
        image = np.pad(image, ((0, below), (0, beside)), mode="edge")
    shape = len(image) // CELL, image.shape[1] // CELL

    gradients = cells.direction_sums(np.pad(image, 1, mode="edge"), CELL).reshape(DIRECTIONS, *shape)
    contrast = _local_mean(DIRECTIONS * _mean_plane(gradients), GRADIENT_WINDOW)
    gradients = np.sqrt(gradients * (1 / (contrast + CELL**2 * GRADIENT_FLOOR)))

    intensities = cells.by_cell(block_means(image, 2), 2).reshape(4, *shape)
    brightness = _mean_plane(intensities)
    intensities = intensities - _local_mean(brightness, INTENSITY_WINDOW)
    deviation = _local_mean(_mean_plane(abs(intensities)), INTENSITY_WINDOW)
    intensities = (intensities * (1 / INTENSITY_LIMIT / (deviation + INTENSITY_FLOOR))).clip(-1, 1)
    if count == CONTRASTS:
        return np.concatenate([gradients, intensities])

    heat = brightness.clip(*HEAT_RANGE)
    excess = (heat - _local_mean(heat, HEAT_WINDOW)).clip(-1, 1)
    log_contrast = np.minimum(LOG_CONTRAST_GAIN * np.log(deviation + INTENSITY_FLOOR) + LOG_CONTRAST_OFFSET, 1)
    return np.concatenate([gradients, intensities, np.stack([heat, excess, abs(excess), log_contrast])])


def _mean_plane(planes: Tensor) -> Tensor:
    count = len(planes)
    return (np.full((1, count), 1 / count) @ planes.reshape(count, -1)).reshape(*planes.shape[1:])


def _local_mean(plane: Tensor, window: int) -> Tensor:
    down, across = (cv2.blur(np.eye(side), (1, window), borderType=cv2.BORDER_REPLICATE) for side in plane.shape)
    return down @ plane @ across.T
