"""Gradient cells: what segmentation sees of one pyramid level."""

import numpy as np

from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES, Vector

CELL = 3  # px
BORDER = 2  # cells repeated around a level, so that windows can reach its edge
DIRECTIONS = 8  # where brightness rises to: right, right-down, down, ... right-up
INTENSITY, MAGNITUDE, RISING, FALLING = range(8, 12)  # the planes after the directions

DIAGONAL = 2**0.5  # the length of a step
_Vectors = tuple[Vector, ...]


@compiled
def gradient_planes(level: np.ndarray) -> np.ndarray:
    """(12, rows, columns) sums over cells: eight directions, intensity, magnitude, rising and falling edges.

    Each gradient is split between its nearest axis and its nearest diagonal, with no arctangent. Cell
    (BORDER, BORDER) starts at pixel (1, 1), the first that has a central difference.
    """
    rows, columns = (level.shape[0] - 2) // CELL, (level.shape[1] - 2) // CELL
    planes = np.empty((FALLING + 2, rows + 2 * BORDER, columns + 2 * BORDER), np.float32)[:-1]  # one spare plane
    for row in range(rows):
        for column in range(0, columns, LANES):
            sums = _cell_sums(level, CELL * row, CELL * column)
            for plane in range(len(sums)):
                simd.store(planes, (plane, row + BORDER, column + BORDER), sums[plane])
        for plane in range(len(planes)):
            for step in range(BORDER):
                planes[plane, row + BORDER, step] = planes[plane, row + BORDER, BORDER]
                planes[plane, row + BORDER, columns + BORDER + step] = planes[plane, row + BORDER, columns + BORDER - 1]
    for plane in range(len(planes)):
        for column in range(0, planes.shape[2], LANES):
            for step in range(BORDER):
                simd.store(planes, (plane, step, column), simd.load(planes, (plane, BORDER, column)))
                last = simd.load(planes, (plane, rows + BORDER - 1, column))
                simd.store(planes, (plane, rows + BORDER + step, column), last)
    return planes


@inlined
def _cell_sums(level: np.ndarray, y: int, x: int) -> _Vectors:
    p0, p1, p2 = _five_across(level, y, x), _five_across(level, y + 1, x), _five_across(level, y + 2, x)
    p3, p4 = _five_across(level, y + 3, x), _five_across(level, y + 4, x)
    sums = _sum_of(_row_parts(p0, p1, p2), _row_parts(p1, p2, p3), _row_parts(p2, p3, p4))
    right, down, left, up, right_down, left_down, left_up, right_up, intensity = sums
    # What the diagonals leave of a gradient lies along an axis.
    east, west = max(right - right_down - right_up, 0), max(left - left_down - left_up, 0)
    south, north = max(down - right_down - left_down, 0), max(up - right_up - left_up, 0)
    magnitude = east + south + west + north + DIAGONAL * (right_down + left_down + left_up + right_up)
    return east, right_down, south, left_down, west, left_up, north, right_up, intensity, magnitude, right, left


@inlined
def _five_across(level: np.ndarray, y: int, x: int) -> _Vectors:
    """Of one row, each cell's three pixels and their neighbour on either side. A lane is a cell."""
    first, second = _three_across(level, y, x), _three_across(level, y, x + 2)
    return first[0], first[1], first[2], second[1], second[2]


@inlined
def _three_across(level: np.ndarray, y: int, x: int) -> _Vectors:
    thirds = simd.load(level, (y, x)), simd.load(level, (y, x + LANES)), simd.load(level, (y, x + 2 * LANES))
    return simd.deinterleave(thirds)


@inlined
def _row_parts(above: _Vectors, here: _Vectors, below: _Vectors) -> _Vectors:
    return _sum_of(
        _parts(here[1], here[2] - here[0], below[1] - above[1]),
        _parts(here[2], here[3] - here[1], below[2] - above[2]),
        _parts(here[3], here[4] - here[2], below[3] - above[3]),
    )


@inlined
def _parts(intensity: Vector, gx: Vector, gy: Vector) -> _Vectors:
    right, down = max(gx, 0), max(gy, 0)
    left, up = right - gx, down - gy
    return right, down, left, up, min(right, down), min(left, down), min(left, up), min(right, up), intensity


@inlined
def _sum_of(a: _Vectors, b: _Vectors, c: _Vectors) -> _Vectors:
    return simd.added(simd.added(a, b), c)


@inlined
def window_sums(planes: np.ndarray, plane: int, height: int, width: int) -> np.ndarray:
    """The sum under every window that fits, by the window's first cell. Each row has spare values after those."""
    _, rows, columns = planes.shape
    tall, sums = np.zeros(columns + LANES, np.float32), np.empty((rows - height + 1, columns + LANES), np.float32)
    for row in range(rows - height + 1):
        for x in range(0, columns, LANES):
            total = simd.load_unchecked(planes, (plane, row, x))
            for down in range(1, height):
                total += simd.load_unchecked(planes, (plane, row + down, x))
            simd.store(tall, (x,), total)
        for x in range(0, columns - width + 1, LANES):
            total = simd.load_unchecked(tall, (x,))
            for across in range(1, width):
                total += simd.load_unchecked(tall, (x + across,))
            simd.store(sums, (row, x), total)
    return sums
