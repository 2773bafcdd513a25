"""The papers' descriptor: Canny contour points, counted on a 4x8 grid in 8 angles.

Pixels are whole numbers, which stay exact in float32. Sets of pixels are planes of 0.0 and 1.0.
"""

import math

import numpy as np

from peddet.deploy.operators import dilated
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import Tensor, portable, settled
from peddet.detection.features.contours import (
    ANGLE,
    ANGLES,
    APRON,
    CELL,
    GRID_COLUMNS,
    GRID_ROWS,
    PATCH_SHAPE,
    SIDE,
    SIZE,
    STEP,
    STRONG,
    WEAK,
)
from peddet.detection.features.resampling import Framing

_TAN_22_5 = math.tan(math.pi / 8)
_SMOOTH, _DIFFERENCE = (1, 2, 1), (-1, 0, 1)
_UNIT = 32  # of a gradient, so that its square fits in float16
_USUAL_STEPS = 4  # along a ridge from its strong points. Twice as many brought no more of the library's boxes.


def describe(halvings: Halvings, candidates: Tensor) -> Tensor:
    return described(halvings.patches(Framing.of(candidates), STEP, *PATCH_SHAPE))


def described(patches: Tensor) -> Tensor:
    gx, gy = _gradients(_stretched(patches))
    wide, tall = abs(gx), abs(gy)
    horizontal, vertical = _TAN_22_5 * wide > tall, _TAN_22_5 * tall > wide
    rightward, downward = gx > 0, gy > 0
    power = gx * gx + gy * gy
    ridges = _thinned(power, horizontal, vertical, opposite_signs=rightward ^ downward)
    points = _followed(ridges * (power > (STRONG / _UNIT) ** 2), ridges)

    diagonal, upward, leftward = ~(horizontal | vertical), ~downward, ~rightward
    by_angle = {
        ANGLE[0, 0, 0]: diagonal & upward & leftward,
        ANGLE[0, 0, 1]: diagonal & upward & rightward,
        ANGLE[0, 1, 0]: diagonal & downward & leftward,
        ANGLE[0, 1, 1]: diagonal & downward & rightward,
        ANGLE[1, 0, 0]: horizontal & leftward,
        ANGLE[1, 0, 1]: horizontal & rightward,
        ANGLE[2, 0, 0]: vertical & upward,
        ANGLE[2, 1, 0]: vertical & downward,
    }
    counts = _cell_sums(np.stack([points * by_angle[angle] for angle in range(ANGLES)], axis=1))
    counts = counts.transpose(0, 2, 3, 1).reshape(-1, SIZE)
    return 2 * np.sqrt(counts / np.maximum(counts.max(axis=1, keepdims=True), 1)) - 1


def _stretched(patches: Tensor) -> Tensor:
    low, high = patches.min(axis=(1, 2), keepdims=True), patches.max(axis=(1, 2), keepdims=True)
    gain = 255 / np.maximum(_UNIT * (high - low), _UNIT * 1e-3)
    return np.floor(_UNIT * (patches - low) * gain + 0.5)


def _gradients(grey: Tensor) -> tuple[Tensor, Tensor]:
    """Sobel's of the blurred patches, for each pixel but those of the SIDE columns on either side."""
    _, height, width = grey.shape
    mirrored = np.pad(np.eye(height), ((2, 2), (0, 0)), mode="reflect")
    blurred = _filter(_SMOOTH, height + 4) @ mirrored @ (grey @ (_filter(_SMOOTH, width).T / 16))
    soft = np.floor(blurred + 0.5)
    gx, gy = (
        _filter(down, height + 2) @ (soft @ (_filter(across, width - 2).T / _UNIT))
        for down, across in ((_SMOOTH, _DIFFERENCE), (_DIFFERENCE, _SMOOTH))
    )
    return gx, gy


def _filter(weights: tuple[int, int, int], length: int) -> np.ndarray:
    """The matrix that applies three weights at each place along an axis where they fit."""
    return np.sum([weight * np.eye(length - 2, length, shift) for shift, weight in enumerate(weights)], axis=0)


def _thinned(power: Tensor, horizontal: Tensor, vertical: Tensor, opposite_signs: Tensor) -> Tensor:
    _, height, width = power.shape
    padded = np.pad(power, ((0, 0), (1, 1), (1, 1)))

    def beside(down: int, right: int) -> Tensor:
        return padded[:, 1 + down : 1 + down + height, 1 + right : 1 + right + width]

    diagonal = ~(horizontal | vertical)
    # Of two equal neighbours along an axis, the first is the ridge.
    ridges = (power > (WEAK / _UNIT) ** 2) & (
        horizontal & (power > beside(0, -1)) & (power >= beside(0, 1))
        | vertical & (power > beside(-1, 0)) & (power >= beside(1, 0))
        | diagonal & ~opposite_signs & (power > np.maximum(beside(-1, -1), beside(1, 1)))
        | diagonal & opposite_signs & (power > np.maximum(beside(-1, 1), beside(1, -1)))
    )
    return ridges.astype(np.float32)


def _followed(strong: Tensor, ridges: Tensor) -> Tensor:
    """The points after they have spread along the ridges."""
    _, height, width = ridges.shape
    # Pooling is quickest across channels, whose number must be fixed.
    as_batch = (1, -1, height, width) if portable() else (-1, 1, height, width)
    strong, ridges = strong.reshape(*as_batch), ridges.reshape(*as_batch)
    points = settled(lambda points: dilated(points, 3) * ridges, strong, _USUAL_STEPS, at_most=height * width)
    return points.reshape(-1, height, width)


def _cell_sums(planes: Tensor) -> Tensor:
    """Over the last two axes."""
    height, width = planes.shape[-2:]
    rows = (np.arange(height) - APRON) // CELL == np.arange(GRID_ROWS)[:, None]
    columns = (np.arange(width) - (APRON - SIDE)) // CELL == np.arange(GRID_COLUMNS)[:, None]
    return rows @ planes @ columns.T
