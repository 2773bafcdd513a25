"""The papers' descriptor: Canny contour points, counted on a 4x8 grid in 8 angles.

Pixels are whole numbers, which stay exact in float32.
"""

import math
from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.deploy.operators import dilated, take
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import Tensor, op, repeat
from peddet.detection.features.canny import SIDE, STRONG, WEAK
from peddet.detection.features.contours import ANGLE, ANGLES, APRON, CELL, GRID_COLUMNS, GRID_ROWS, MARGIN, SIZE

_HEIGHT, _WIDTH = GRID_ROWS * CELL, GRID_COLUMNS * CELL
_TAN_22_5 = math.tan(math.pi / 8)
_STEPS_A_ROUND = 4  # of following the ridges, between two looks at whether anything was gained


@dataclass(frozen=True, eq=False)
class Contours:
    """Flags for each pixel but those of the `canny.SIDE` columns on either side. The points are 0.0 or 1.0."""

    points: Tensor
    horizontal: Tensor
    vertical: Tensor
    rightward: Tensor
    downward: Tensor


def describe(halvings: Halvings, candidates: Tensor) -> Tensor:
    steps = boxes.heights(candidates) * (MARGIN / _HEIGHT)
    return described(halvings.patches(candidates, steps, _HEIGHT + 2 * APRON, _WIDTH + 2 * APRON))


def described(patches: Tensor) -> Tensor:
    counts = _count_angles(_contours(patches))
    return 2 * np.sqrt(counts / np.maximum(counts.max(axis=1, keepdims=True), 1)) - 1


def _count_angles(found: Contours) -> Tensor:
    kind = 8 * found.vertical + 4 * found.horizontal + 2 * found.downward + found.rightward
    rows, columns = np.indices((_HEIGHT, _WIDTH)).reshape(2, -1) // CELL
    places = (rows * GRID_COLUMNS + columns) * ANGLES + take(ANGLE.astype(np.int32), _in_grid(kind))
    points = _in_grid(found.points)
    return op("ScatterElements", 0 * points[:, :SIZE], places, points, axis=1, reduction="add")


def _in_grid(planes: Tensor) -> Tensor:
    left = APRON - SIDE
    return planes[:, APRON : APRON + _HEIGHT, left : left + _WIDTH].reshape(-1, _HEIGHT * _WIDTH)


def _contours(patches: Tensor) -> Contours:
    grey = np.pad(_stretched(patches), ((0, 0), (2, 2), (0, 0)), mode="reflect")
    soft = np.floor(_smooth_across(_smooth_down(grey)) * (1 / 16) + 0.5)
    gx = _smooth_down(soft[:, :, 2:] - soft[:, :, :-2])
    gy = _smooth_across(soft[:, 2:] - soft[:, :-2])
    power = gx * gx + gy * gy

    wide, tall = abs(gx), abs(gy)
    horizontal, vertical = _TAN_22_5 * wide > tall, _TAN_22_5 * tall > wide
    rightward, downward = gx > 0, gy > 0
    ridges = _thinned(power, horizontal, vertical, opposite_signs=rightward ^ downward)
    strong = ridges & (power > STRONG**2)
    points = _followed(strong.astype(np.float32)[:, None], ridges.astype(np.float32)[:, None])
    return Contours(points[:, 0], horizontal, vertical, rightward, downward)


def _stretched(patches: Tensor) -> Tensor:
    low, high = patches.min(axis=(1, 2), keepdims=True), patches.max(axis=(1, 2), keepdims=True)
    return np.floor((patches - low) * (255 / np.maximum(high - low, 1e-3)) + 0.5)


def _smooth_down(pixels: Tensor) -> Tensor:
    pairs = pixels[:, :-1] + pixels[:, 1:]
    return pairs[:, :-1] + pairs[:, 1:]


def _smooth_across(pixels: Tensor) -> Tensor:
    pairs = pixels[:, :, :-1] + pixels[:, :, 1:]
    return pairs[:, :, :-1] + pairs[:, :, 1:]


def _thinned(power: Tensor, horizontal: Tensor, vertical: Tensor, opposite_signs: Tensor) -> Tensor:
    _, height, width = power.shape
    padded = np.pad(power, ((0, 0), (1, 1), (1, 1)))

    def beside(down: int, right: int) -> Tensor:
        return padded[:, 1 + down : 1 + down + height, 1 + right : 1 + right + width]

    diagonal = ~(horizontal | vertical)
    # Of two equal neighbours along an axis, the first is the ridge.
    return (power > WEAK**2) & (
        horizontal & (power > np.maximum(beside(0, -1), beside(0, 1) - 1))
        | vertical & (power > np.maximum(beside(-1, 0), beside(1, 0) - 1))
        | diagonal & ~opposite_signs & (power > np.maximum(beside(-1, -1), beside(1, 1)))
        | diagonal & opposite_signs & (power > np.maximum(beside(-1, 1), beside(1, -1)))
    )


def _followed(strong: Tensor, ridges: Tensor) -> Tensor:
    """The points after they have spread along the ridges as far as they can."""

    def spread(points: Tensor) -> tuple[Tensor, Tensor]:
        for _ in range(_STEPS_A_ROUND):
            before = points
            points = dilated(points, 3) * ridges
        return (points - before).any(), points

    return repeat(spread, strong, at_most=math.prod(ridges.shape[1:]))[0]
