"""Gradient cells: what segmentation sees of one pyramid level."""

import numpy as np

from peddet.jit import compiled

CELL = 3  # px
BORDER = 2  # cells repeated around a level, so that windows can reach its edge
DIRECTIONS = 8  # where brightness rises to: right, right-down, down, ... right-up
INTENSITY = 8  # the plane after the directions
CHANNELS = 10
UNIT = np.float32(1024)  # a feature of 1 as an integer; no feature's size passes 3
SPILL = np.float32(0.15)  # of a cell's gradients to each neighbour, so that a small shift changes little
CONTRAST_FLOOR = np.float32(0.3)  # keeps noise in flat regions from being amplified into structure
HALF_MAGNITUDE = np.float32(1.5)  # the cell magnitude that reads as half of full strength

_LENGTHS = (np.float32(1), np.float32(2**0.5))  # of a unit step along an axis, and along a diagonal
_TILE = 64 * CELL


@compiled
def _positive(value: float) -> float:
    return value if value > 0 else np.float32(0)  # type: ignore[return-value]


@compiled
def _directions(gx: float, gy: float) -> tuple[float, ...]:
    """Split a gradient between its nearest axis and nearest diagonal, with no arctangent."""
    return (
        _positive(gx - abs(gy)),
        _positive(min(gx, gy)),
        _positive(gy - abs(gx)),
        _positive(min(-gx, gy)),
        _positive(-gx - abs(gy)),
        _positive(min(-gx, -gy)),
        _positive(-gy - abs(gx)),
        _positive(min(gx, -gy)),
    )


@compiled
def gradient_planes(level: np.ndarray) -> np.ndarray:
    """(9, rows, columns) sums over cells: eight gradient directions, then intensity.

    Cell (BORDER, BORDER) starts at pixel (1, 1), the first that has a central difference.
    """
    rows, columns = (level.shape[0] - 2) // CELL, (level.shape[1] - 2) // CELL
    planes = np.empty((DIRECTIONS + 1, rows + 2 * BORDER, columns + 2 * BORDER), np.float32)
    # With a constant stride LLVM can prove that the stores do not overlap, and vectorises: 5x faster.
    strip = np.empty((DIRECTIONS + 1) * _TILE, np.float32)
    for row in range(rows):
        for first in range(0, columns, _TILE // CELL):
            count = min(_TILE // CELL, columns - first)
            y, left = CELL * row, CELL * first
            p0, p1, p2 = level[y, left:], level[y + 1, left:], level[y + 2, left:]
            p3, p4 = level[y + 3, left:], level[y + 4, left:]
            for x in range(CELL * count):
                top = _directions(p1[x + 2] - p1[x], p2[x + 1] - p0[x + 1])
                middle = _directions(p2[x + 2] - p2[x], p3[x + 1] - p1[x + 1])
                bottom = _directions(p3[x + 2] - p3[x], p4[x + 1] - p2[x + 1])
                for plane in range(DIRECTIONS):
                    strip[plane * _TILE + x] = top[plane] + middle[plane] + bottom[plane]
                strip[INTENSITY * _TILE + x] = p1[x + 1] + p2[x + 1] + p3[x + 1]
            for plane in range(DIRECTIONS + 1):
                sums, out = strip[plane * _TILE :], planes[plane, row + BORDER, first + BORDER :]
                for cell in range(count):
                    out[cell] = sums[CELL * cell] + sums[CELL * cell + 1] + sums[CELL * cell + 2]
    for plane in range(DIRECTIONS + 1):
        _repeat_edges(planes[plane], BORDER)
    return planes


@compiled
def _repeat_edges(plane: np.ndarray, border: int) -> None:
    rows, columns = plane.shape
    for step in range(border):
        for row in range(border, rows - border):
            plane[row, step] = plane[row, border]
            plane[row, columns - 1 - step] = plane[row, columns - 1 - border]
    for step in range(border):
        for column in range(columns):
            plane[step, column] = plane[border, column]
            plane[rows - 1 - step, column] = plane[rows - 1 - border, column]


@compiled
def horizontal_edges(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's summed rising and summed falling horizontal gradient."""
    return planes[7] + planes[0] + planes[1], planes[3] + planes[4] + planes[5]


# The loops below run over a whole plane as one line: its rows are too short to fill vector registers well.


@compiled
def window_sums(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """The sum under every window that fits, indexed by the window's first cell."""
    rows, columns = len(plane) - height + 1, plane.shape[1]
    tall, sums = np.zeros(rows * columns + width, np.float32), np.zeros(rows * columns, np.float32)
    for down in range(height):
        _add(tall[: len(sums)], plane.ravel()[down * columns :], np.float32(1))
    for across in range(width):
        _add(sums, tall[across:], np.float32(1))
    return sums.reshape(rows, columns)[:, : columns - width + 1]


@compiled
def normalised(planes: np.ndarray) -> np.ndarray:
    """(rows + 1, columns, 10) int16 features of each cell, relative to the contrast of its 3x3 neighbourhood.

    The channels are the eight directions, the gradient's magnitude, and warmth above the neighbours, in
    steps of 1 / UNIT. The last row is zeros, so that a reader can fetch whole vectors past the end.
    """
    _, rows, columns = planes.shape
    count = rows * columns
    one, two, third = np.float32(1), np.float32(2), np.float32(1 / 3)
    first, second, gain = np.zeros(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    # Two channels travel in one 32-bit word, which halves the work of interleaving them.
    pairs = np.empty((CHANNELS // 2, count), np.int32)

    for plane in range(DIRECTIONS):
        _add(first, planes[plane].ravel(), _LENGTHS[plane % 2])
    magnitude, surroundings, intensity = second, first, planes[INTENSITY].ravel()
    _blend(first, columns, SPILL, magnitude)
    _blend(magnitude, columns, third, gain)
    _blend(intensity, columns, third, surroundings)
    for k in range(count):
        gain[k] = one / (gain[k] + CONTRAST_FLOOR)
        warmth = (intensity[k] - surroundings[k]) * gain[k]
        pairs[4, k] = _pair(two * magnitude[k] / (magnitude[k] + HALF_MAGNITUDE), two * warmth / (one + abs(warmth)))
    for pair in range(DIRECTIONS // 2):
        _blend(planes[2 * pair].ravel(), columns, SPILL, first)
        _blend(planes[2 * pair + 1].ravel(), columns, SPILL, second)
        for k in range(count):
            pairs[pair, k] = _pair(np.sqrt(first[k] * gain[k]), np.sqrt(second[k] * _LENGTHS[1] * gain[k]))

    features = np.empty((count + columns) * len(pairs), np.int32)
    for k in range(count):
        for pair in range(CHANNELS // 2):
            features[k * (CHANNELS // 2) + pair] = pairs[pair, k]
    features[count * len(pairs) :] = 0
    return features.view(np.int16).reshape(rows + 1, columns, CHANNELS)


@compiled
def _pair(low: np.float32, high: np.float32) -> np.int32:
    return np.int32(np.int32(low * UNIT) | np.int32(high * UNIT) << 16)


@compiled
def _blend(plane: np.ndarray, columns: int, side: np.float32, out: np.ndarray) -> None:
    """Filter a flattened plane with [side, 1 - 2 side, side] both ways, repeating its edges."""
    tall, last = np.empty_like(plane), len(plane) - columns
    _mix(plane, plane, plane[columns:], side, tall[:columns])
    _mix(plane, plane[columns:], plane[2 * columns :], side, tall[columns:last])
    _mix(plane[last - columns :], plane[last:], plane[last:], side, tall[last:])
    _mix(tall, tall[1:], tall[2:], side, out[1:-1])
    for first in range(0, len(plane), columns):
        end = first + columns - 1
        out[first] = tall[first] + side * (tall[first + 1] - tall[first])
        out[end] = tall[end] + side * (tall[end - 1] - tall[end])


@compiled
def _mix(before: np.ndarray, here: np.ndarray, after: np.ndarray, side: np.float32, out: np.ndarray) -> None:
    middle = np.float32(1) - side - side
    for k in range(len(out)):
        out[k] = side * (before[k] + after[k]) + middle * here[k]


@compiled
def _add(total: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for k in range(len(total)):
        total[k] += weight * values[k]
