"""The template's features: each cell's gradients, set against the contrast around it."""

import numpy as np

from peddet import simd
from peddet.detection.cells import DIAGONAL, DIRECTIONS, INTENSITY, MAGNITUDE
from peddet.jit import compiled, inlined
from peddet.simd import LANES, Vector

CHANNELS = 10
UNIT = 1024  # a feature of 1 as an integer; no feature's size passes 3
SPILL = 0.15  # of a cell's gradients to each neighbour, so that a small shift changes little
CONTRAST_FLOOR = 0.3  # keeps noise in flat regions from being amplified into structure
HALF_MAGNITUDE = 1.5  # the cell magnitude that reads as half of full strength


@compiled
def normalised(planes: np.ndarray) -> np.ndarray:
    """(rows + 1, columns, 10) int16 features of each cell, relative to the contrast of its 3x3 neighbourhood.

    The channels are the eight directions, the gradient's magnitude, and warmth above the neighbours, in
    steps of 1 / UNIT. The last row is zeros, so that a reader can fetch whole vectors past the end.
    """
    _, rows, columns = planes.shape
    # Both have room to peek past their ends.
    lines = np.empty((MAGNITUDE + 1, columns + 2 + LANES), np.float32)
    magnitudes = np.empty((2, rows, columns), np.float32)
    for row in range(rows):
        _blend_down(planes, MAGNITUDE, row, SPILL, lines, MAGNITUDE)
        for x in range(0, columns, LANES):
            simd.store(magnitudes, (0, row, x), _blend_across(lines, MAGNITUDE, x, SPILL))

    features = np.empty((rows + 1, columns * CHANNELS // 2), np.float32)  # two channels in each value's bits
    for row in range(rows):
        for plane in range(INTENSITY + 1):
            _blend_down(planes, plane, row, SPILL if plane < DIRECTIONS else 1 / 3, lines, plane)
        _blend_down(magnitudes, 0, row, 1 / 3, lines, MAGNITUDE)
        for x in range(0, columns, LANES):
            gain = 1 / (_blend_across(lines, MAGNITUDE, x, 1 / 3) + CONTRAST_FLOOR)
            warmth = (simd.peek(planes, (INTENSITY, row, x)) - _blend_across(lines, INTENSITY, x, 1 / 3)) * gain
            magnitude = simd.peek(magnitudes, (0, row, x))
            last = simd.paired(
                2 * UNIT * magnitude / (magnitude + HALF_MAGNITUDE), 2 * UNIT * warmth / (1 + abs(warmth))
            )
            east, south = _directions(lines, 0, x, gain), _directions(lines, 2, x, gain)
            west, north = _directions(lines, 4, x, gain), _directions(lines, 6, x, gain)
            by_cell = simd.interleaved((east, south, west, north, last))
            for k in range(len(by_cell)):
                simd.store(features, (row, len(by_cell) * x + k * LANES), by_cell[k])
    for x in range(features.shape[1]):
        features[rows, x] = 0
    return features.view(np.int16).reshape(rows + 1, columns, CHANNELS)


@inlined
def _directions(lines: np.ndarray, axis: int, x: int, gain: Vector) -> Vector:
    """The features of an axis and of the diagonal after it."""
    along, beside = _blend_across(lines, axis, x, SPILL), _blend_across(lines, axis + 1, x, SPILL)
    return simd.paired(np.sqrt(along * (UNIT**2 * gain)), np.sqrt(beside * (UNIT**2 * DIAGONAL * gain)))


@inlined
def _blend_down(planes: np.ndarray, plane: int, row: int, side: float, lines: np.ndarray, line: int) -> None:
    """Filter a row with [side, 1 - 2 side, side] down its plane into a line, repeating all edges."""
    _, rows, columns = planes.shape
    above, below = max(row - 1, 0), min(row + 1, rows - 1)
    for x in range(0, columns, LANES):
        sides = simd.peek(planes, (plane, above, x)) + simd.peek(planes, (plane, below, x))
        simd.store(lines, (line, x + 1), side * sides + (1 - 2 * side) * simd.peek(planes, (plane, row, x)))
    lines[line, 0], lines[line, columns + 1] = lines[line, 1], lines[line, columns]


@inlined
def _blend_across(lines: np.ndarray, line: int, x: int, side: float) -> Vector:
    sides = simd.peek(lines, (line, x)) + simd.peek(lines, (line, x + 2))
    return side * sides + (1 - 2 * side) * simd.peek(lines, (line, x + 1))
